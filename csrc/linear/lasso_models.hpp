// For lasso.cpp: two forms of the loss's Hessian H over the working set.
//
// The caller keeps an image of its step s. push(j, δ) updates it for sⱼ += δ, and pull(j) reads
// (Hs)ⱼ from it. solve(support, b, s) solves Hs = b on the listed columns.
#pragma once

#include <cmath>

#include "linear/hessian.hpp"

namespace fastsvm::linear {

// Collinear columns make H singular. With this share added to its diagonal, the step runs along the
// flat direction until a weight reaches zero.
inline constexpr double kRidge = 1e-13;

// H itself, over all columns.
class GramModel {
 public:
  GramModel(const Symmetric& gram, Team& team) : gram_(gram), team_(team), size_(gram.size()) {}

  Index image_size() const { return size_; }
  double diagonal(Index j) const { return gram_.at(j, j); }
  double pull(Index j, const Vector& image) const { return image[j]; }
  void push(Index j, double step, Vector& image) const {
    for (Index k = 0; k < j; ++k) image[k] += step * gram_.row(k)[j];
    ops().axpy(step, gram_.row(j) + j, image.data() + j, size_ - j);
  }

  void solve(const std::vector<Index>& support, const Vector& b, Vector& s) {
    const Index size = std::ssize(support);
    factor_.factor(team_, size, [&](Index p, double* row) {
      for (Index q = p; q < size; ++q) row[q] = gram_.at(support[p], support[q]);
      row[p] *= 1 + kRidge;
    });
    s = b;
    factor_.solve(s.data());
  }

 private:
  const Symmetric& gram_;
  Team& team_;
  const Index size_;
  Symmetric factor_;
};

// H = BᵀB, where B is a copy, by column, of the free rows' entries in the working set, times √c.
class ColumnModel {
 public:
  ColumnModel(const Rows& rows, const std::vector<Index>& free, const double* weights,
              const std::vector<Index>& columns, Team& team)
      : team_(team),
        height_(std::ssize(free)),
        dense_(!rows.sparse()),
        starts_(columns.size() + 1) {
    const Index size = std::ssize(columns), parts = dense_ ? 1 : std::min<Index>(team.size(), 8);
    // Entries outside the working set go to a spare column, which spares a branch.
    std::vector<Index> slot(rows.width(), size);
    for (Index p = 0; p < size; ++p) slot[columns[p]] = p;
    std::vector next(parts, std::vector<Index>(size + 1, dense_ ? height_ : 0));
    const auto for_entries = [&](auto&& entry) {
      team.for_each(parts, 4 * height_ * rows.cost(), [&](Index part) {
        Index* place = next[part].data();
        for (Index k = height_ * part / parts; k < height_ * (part + 1) / parts; ++k) {
          const double root = std::sqrt(weights[free[k]]);
          rows.for_row(free[k], [&](Index j, double a) { entry(place, slot[j], k, root * a); });
        }
      });
    };
    if (!dense_) for_entries([](Index* place, Index p, Index, double) { ++place[p]; });
    Index stored = 0;
    for (Index p = 0; p < size; starts_[++p] = stored) {
      for (auto& place : next) stored += std::exchange(place[p], stored);
    }
    // Each thread's spare entry has a cache line of its own.
    for (auto& place : next) place[size] = stored += kBundle;
    values_ = Buffer<double>(stored + 1);
    places_ = Buffer<Index>(dense_ ? 0 : stored + 1);
    for_entries([&](Index* place, Index p, Index k, double value) {
      values_[place[p]] = value;
      if (!dense_) places_[place[p]] = k;
      place[p] += p < size;
    });
    for (Index p = 0; p < size; ++p) {
      const double* column = values_.data() + starts_[p];
      diagonal_.push_back(ops().dot(column, column, starts_[p + 1] - starts_[p]));
    }
  }

  Index image_size() const { return height_; }
  double diagonal(Index p) const { return diagonal_[p]; }

  double pull(Index p, const Vector& image) const {
    if (dense_) return ops().dot(values_.data() + starts_[p], image.data(), height_);
    double even = 0, odd = 0;
    Index k = starts_[p];
    for (; k + 1 < starts_[p + 1]; k += 2) {
      even += values_[k] * image[places_[k]];
      odd += values_[k + 1] * image[places_[k + 1]];
    }
    return even + odd + (k < starts_[p + 1] ? values_[k] * image[places_[k]] : 0);
  }

  void push(Index p, double step, Vector& image) const {
    if (dense_) return ops().axpy(step, values_.data() + starts_[p], image.data(), height_);
    for (Index k = starts_[p]; k < starts_[p + 1]; ++k) image[places_[k]] += step * values_[k];
  }

  void solve(const std::vector<Index>& support, const Vector& b, Vector& s) const {
    const Index size = std::ssize(support);
    if (size <= 256) {  // forming the matrix costs as much as size / 4 iterations
      Symmetric factor;
      factor.factor(team_, size, [&](Index p, double* row) {
        Vector image(height_);
        push(support[p], 1, image);
        for (Index q = p; q < size; ++q) row[q] = pull(support[q], image);
        row[p] *= 1 + kRidge;
      });
      return factor.solve((s = b).data());
    }
    const Operator times = [&](const Vector& v, Vector& out) {
      team_.check();
      Vector image(height_);
      for (Index p = 0; p < size; ++p) push(support[p], v[p], image);
      for (Index p = 0; p < size; ++p) {
        out[p] = pull(support[p], image) + 1e-10 * diagonal_[support[p]] * v[p];
      }
    };
    const Operator scale = [&](const Vector& v, Vector& out) {
      for (Index p = 0; p < size; ++p) out[p] = v[p] / diagonal_[support[p]];
    };
    const double limit = std::max(30.0, 1e6 / static_cast<double>(values_.size()));
    conjugate_gradients(times, scale, b, 1e-3, [&](Index done) { return done < limit; }, s);
  }

 private:
  Team& team_;
  const Index height_;
  const bool dense_;
  std::vector<Index> starts_;
  Buffer<double> values_;
  Buffer<Index> places_;
  Vector diagonal_;
};

}  // namespace fastsvm::linear
