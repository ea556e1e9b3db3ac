// Every row's residual, and the β with which its loss responds. See simd::Response.
#pragma once

#include "linear/problem.hpp"

namespace fastsvm::linear {

class Responses {
 public:
  // The residuals are those of w. Nothing else is set until move().
  Responses(const Rows& rows, const Problem& problem, const Vector& w, Team& team)
      : rows_(rows), problem_(problem), team_(team) {
    if (dot(w, w) != 0) rows.multiply(team, rows.all(), w.data(), residual.data());
    for (Index i = 0; i < rows.count(); ++i) residual[i] = problem.target[i] - residual[i];
  }

  void aim(const Vector& direction) {
    rows_.multiply(team_, rows_.all(), direction.data(), along_.data());
  }

  // What the losses add to the objective's derivatives after a step t in that direction.
  simd::Slope slope(double t, double kappa) const {
    simd::Slope total;
    for (const simd::Slope& part : over_chunks(0.7, [&](Index first, Index last) {
           return ops().slope(view(kappa), first, last, t, along_.data());
         })) {
      total.first += part.first;
      total.second += part.second;
    }
    return total;
  }

  // Takes that step.
  simd::Tally move(double t, double kappa) {
    simd::Tally total;
    for (const simd::Tally& part : over_chunks(1.5, [&](Index first, Index last) {
           return ops().respond(view(kappa), first, last, t, along_.data(), change.data(),
                                curvature.data());
         })) {
      total += part;
    }
    return total;
  }

 private:
  simd::Response view(double kappa) const {
    return {const_cast<double*>(residual.data()),
            problem_.smooth ? nullptr : anchor.data(),
            problem_.weight.data(),
            problem_.lower.data(),
            problem_.upper.data(),
            const_cast<double*>(beta.data()),
            kappa,
            problem_.epsilon};
  }

  template <class F>
  auto over_chunks(double nanoseconds_each, F&& task) const
      -> std::vector<decltype(task(Index{}, Index{}))> {
    constexpr Index kChunk = 2048;
    const Index size = beta.size();
    std::vector<decltype(task(size, size))> results(ceil_div(size, kChunk));
    team_.for_each(std::ssize(results), size * nanoseconds_each, [&](Index k) {
      results[k] = task(k * kChunk, std::min((k + 1) * kChunk, size));
    });
    return results;
  }

  const Rows& rows_;
  const Problem& problem_;
  Team& team_;
  Buffer<double> along_ = Problem::padded(rows_.count());  // A·direction

 public:
  Buffer<double> residual = Problem::padded(rows_.count());
  Buffer<double> anchor = Problem::padded(problem_.smooth ? 0 : rows_.count());
  Buffer<double> beta = Problem::padded(rows_.count());
  Buffer<double> change = Problem::padded(rows_.count());     // of β, in the last move
  Buffer<double> curvature = Problem::padded(rows_.count());  // c where β is free, else 0
};

}  // namespace fastsvm::linear
