// The matrix A whose rows a linear problem fits, and its products with vectors.
#pragma once

#include <vector>

#include "base/buffer.hpp"
#include "base/team.hpp"
#include "simd/dispatch.hpp"
#include "simd/linear.hpp"

namespace fastsvm::linear {

using simd::kBundle;
using simd::Picks;
using Vector = std::vector<double>;

inline const simd::LinearOps& ops() { return simd::ops<simd::LinearOps>(); }

inline double dot(const Vector& x, const Vector& y) {
  return ops().dot(x.data(), y.data(), std::ssize(x));
}

// y += a·x
inline void axpy(double a, const Vector& x, Vector& y) {
  ops().axpy(a, x.data(), y.data(), std::ssize(x));
}

inline Picks picks(const std::vector<Index>& list) { return {list.data(), 0, std::ssize(list)}; }

// A view, cheap to copy. Sums are split by cost alone, so threads do not change their bits.
class Rows {
 public:
  explicit Rows(const simd::RowView& view);

  const simd::RowView& view() const { return view_; }
  const simd::RowOps& ops() const { return *ops_; }
  Index count() const { return view_.count; }
  Index features() const { return view_.x.columns; }
  Index width() const { return view_.x.columns + view_.intercepts; }
  bool sparse() const { return view_.x.sparse(); }
  Picks all() const { return {nullptr, 0, count()}; }

  // Stored entries in an average row, and the nanoseconds that a product with it takes.
  double entries() const { return entries_; }
  double cost() const { return 3 + entries_ * (sparse() ? 0.5 : 0.25); }
  // Rows to visit between two looks at the clock.
  Index between_checks() const { return 1 + static_cast<Index>(2e5 / cost()); }

  double dot(Index i, const double* w) const {
    double result;
    ops_->dots(view_, {nullptr, i, i + 1}, w, &result);
    return result;
  }
  void add(Index i, double coef, double* w) const {
    ops_->add(view_, {nullptr, i, i + 1}, &coef, w);
  }

  // out[k] = a·w for the k-th pick.
  void multiply(Team& team, Picks picks, const double* w, double* out) const;
  // The same for all rows and several vectors, end to end: out is (vectors, rows). A is read from
  // memory once, unless the vectors are the larger.
  void multiply_many(Team& team, Index vectors, const double* w, double* out) const;
  // w += Σ coef[k]·a. Rows with a zero coefficient are not read.
  void accumulate(Team& team, Picks picks, const double* coef, double* w) const;
  // w = Σ coefᵢ·aᵢ over all rows, on one thread, with extra precision if the values are large.
  void combine(const double* coef, double* w) const;
  // Each ‖a‖². Throws std::overflow_error if their sum is not finite.
  Vector norms(Team& team) const;

  // Calls entry(column, value) for the stored entries of row i, in column order.
  template <class F>
  void for_row(Index i, F&& entry) const {
    view_.x.visit([&](const auto& x) { x.for_row(view_.samples ? view_.samples[i] : i, entry); });
    if (view_.intercepts == 0) return;
    entry(features() + (view_.group ? view_.group[i] : 0),
          view_.sign ? view_.sign[i] * view_.bias : view_.bias);
  }

 private:
  simd::RowView view_;
  const simd::RowOps* ops_;
  double entries_;
};

// Team::for_each for the passes that a solver repeats. A short one is cut into one stretch for each
// thread, so that a core mostly meets the rows that are still in its cache.
template <class F>
void for_stretches(Team& team, Index count, double nanoseconds, F&& task) {
  const Index threads = team.size();
  const Index stretches = nanoseconds > 2e6 * threads ? count : std::min(count, threads);
  team.for_each(stretches, nanoseconds, [&](Index s) {
    for (Index k = count * s / stretches; k < count * (s + 1) / stretches; ++k) task(k);
  });
}

// Adds task(first, last, sum) over ranges of [0, count) into `total`, which has `size` doubles.
// Each range beyond the first needs a sum of its own, so there are only as many as pay for that.
template <class F>
void sum_ranges(Team& team, Index count, double nanoseconds_each, double* total, Index size,
                F&& task) {
  constexpr double kMostDoubles = 1 << 23;
  const double work = count * nanoseconds_each;
  const double affordable = std::min({work / (2e4 + 8.0 * size), 1 + kMostDoubles / size, 64.0});
  Index parts = 1;
  while (2 * parts <= affordable) parts *= 2;
  if (parts == 1) return task(Index{0}, count, total);
  const Index stride = round_up(size, kBundle);
  Buffer<double> sums((parts - 1) * stride);
  for_stretches(team, parts, work, [&](Index p) {
    double* sum = p == 0 ? total : sums.data() + (p - 1) * stride;
    if (p > 0) std::fill_n(sum, size, 0.0);
    task(count * p / parts, count * (p + 1) / parts, sum);
  });
  team.for_ranges(size, 0.3 * parts, [&](Index first, Index last) {
    for (Index p = 0; p + 1 < parts; ++p) {
      const double* sum = sums.data() + p * stride;
      for (Index j = first; j < last; ++j) total[j] += sum[j];
    }
  });
}

}  // namespace fastsvm::linear
