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
  simd::Slope slope(double t, double kappa) {
    return over_chunks(0.7, [&](Index first, Index last) {
      return ops().slope(view(kappa), first, last, t, along_.data());
    });
  }

  // Takes that step.
  simd::Tally move(double t, double kappa) {
    const simd::Tally total = over_chunks(1.5, [&](Index first, Index last) {
      double is_free[kChunk];
      const simd::Tally part =
          ops().respond(view(kappa), first, last, t, along_.data(), change.data(), is_free);
      list_free(first, last, is_free);
      return part;
    });
    free.clear();
    changes = 0;
    for (Index k = 0; k < std::ssize(chunks_); ++k) {
      for (Index p = k * kChunk; p < k * kChunk + chunks_[k].free; ++p)
        free.push_back(k * kChunk + listed_[p]);
      changes += chunks_[k].changes;
    }
    return total;
  }

 private:
  static constexpr Index kChunk = 2048;  // rows
  struct Chunk {
    Index free = 0, changes = 0;
  };

  void list_free(Index first, Index last, const double* is_free) {
    Chunk& chunk = chunks_[first / kChunk];
    std::int16_t* list = &listed_[first];
    Index stayed = 0, found = 0;
    for (Index p = 0; p < chunk.free; ++p) stayed += is_free[list[p]] > 0;
    for (Index i = 0; i < last - first; ++i) {
      list[found] = static_cast<std::int16_t>(i);
      found += is_free[i] > 0;
    }
    chunk = {found, chunk.free + found - 2 * stayed};
  }

  simd::Response view(double kappa) {
    return {residual.data(),
            problem_.smooth ? nullptr : anchor.data(),
            problem_.weight.data(),
            problem_.lower.data(),
            problem_.upper.data(),
            beta.data(),
            kappa,
            problem_.epsilon};
  }

  // Sums task(first, last) over the chunks in their order, so that threads do not change the bits.
  template <class F, class Sum = std::invoke_result_t<F, Index, Index>>
  Sum over_chunks(double nanoseconds_each, F&& task) const {
    const Index size = beta.size();
    std::vector<Sum> parts(chunks_.size());
    for_stretches(team_, std::ssize(parts), size * nanoseconds_each,
                  [&](Index k) { parts[k] = task(k * kChunk, std::min((k + 1) * kChunk, size)); });
    Sum total;
    for (const Sum& part : parts) total += part;
    return total;
  }

  const Rows& rows_;
  const Problem& problem_;
  Team& team_;
  Buffer<double> along_ = Problem::padded(rows_.count());  // A·direction
  std::vector<Chunk> chunks_ = std::vector<Chunk>(ceil_div(along_.size(), kChunk));
  Buffer<std::int16_t> listed_{along_.size()};  // each chunk's free rows, from its start

 public:
  Buffer<double> residual = Problem::padded(rows_.count());
  Buffer<double> anchor = Problem::padded(problem_.smooth ? 0 : rows_.count());
  Buffer<double> beta = Problem::padded(rows_.count());
  Buffer<double> change = Problem::padded(rows_.count());  // of β, in the last move
  std::vector<Index> free;  // the rows whose β is strictly inside its box, and off the kink
  Index changes = 0;        // how many of them came or went in the last move
};

}  // namespace fastsvm::linear
