#include "linear/rows.hpp"

#include <cmath>
#include <numeric>
#include <stdexcept>

#include "base/accurate_sum.hpp"

namespace fastsvm::linear {
namespace {

// Below this share of non-zeros, compressed rows take under a third of the memory and less time.
constexpr double kSparseShare = 0.2;

template <class View>
Index count_nonzeros(const View& x, Index i) {
  Index found = 0;
  x.for_row(i, [&](Index, auto value) { found += value != 0; });
  return found;
}

template <class View>
bool mostly_zero(const View& x) {
  const Index step = ceil_div(x.rows, 256);
  double found = 0, seen = 0;
  for (Index i = 0; i < x.rows; i += step, seen += x.columns) found += count_nonzeros(x, i);
  return found < kSparseShare * seen;
}

}  // namespace

RowMajor::RowMajor(const Matrix& x, Team& team) : matrix_(x) {
  x.visit([&]<class View>(const View& view) {
    if constexpr (!View::sparse) {
      if (x.columns >= 4 * kBundle && mostly_zero(view)) compress(view, team);
      if (!matrix_.sparse() && x.column_stride != 1) straighten(view, team);
    }
  });
}

template <class View>
void RowMajor::compress(const View& x, Team& team) {
  using V = typename View::Value;
  std::vector<Index> starts(x.rows + 1);
  team.for_ranges(x.rows, 0.4 * x.columns, [&](Index first, Index last) {
    for (Index i = first; i < last; ++i) starts[i + 1] = count_nonzeros(x, i);
  });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  const Index stored = starts.back();
  if (std::max(stored, x.columns) > std::numeric_limits<std::int32_t>::max()) return;
  values_ = Buffer<char>(stored * sizeof(V));
  indices_ = Buffer<std::int32_t>(stored);
  offsets_ = Buffer<std::int32_t>(x.rows + 1);
  for (Index i = 0; i <= x.rows; ++i) offsets_[i] = static_cast<std::int32_t>(starts[i]);
  V* values = reinterpret_cast<V*>(values_.data());
  team.for_ranges(x.rows, 0.6 * x.columns, [&](Index first, Index last) {
    for (Index i = first; i < last; ++i) {
      // Every entry is written, and only a non-zero is kept: there is no branch to mispredict.
      for (Index j = 0, k = starts[i], end = starts[i + 1]; k < end; ++j) {
        const V value = values[k] = x.at(i, j);
        indices_[k] = static_cast<std::int32_t>(j);
        k += value != 0;
      }
    }
  });
  matrix_.values = values;
  matrix_.indices = indices_.data();
  matrix_.offsets = offsets_.data();
}

template <class View>
void RowMajor::straighten(const View& x, Team& team) {
  using V = typename View::Value;
  constexpr Index kBand = 16;  // rows copied together, so that a column's cache line is read once
  values_ = Buffer<char>(x.rows * x.columns * sizeof(V));
  V* values = reinterpret_cast<V*>(values_.data());
  team.for_ranges(ceil_div(x.rows, kBand), 1.0 + kBand * x.columns, [&](Index first, Index last) {
    for (Index top = first * kBand; top < last * kBand; top += kBand) {
      const Index bottom = std::min(top + kBand, x.rows);
      for (Index j = 0; j < x.columns; ++j) {
        for (Index i = top; i < bottom; ++i) values[i * x.columns + j] = x.at(i, j);
      }
    }
  });
  matrix_.values = values;
  matrix_.row_stride = x.columns;
  matrix_.column_stride = 1;
}

Rows::Rows(const simd::RowView& view)
    : view_(view),
      ops_(&linear::ops().rows[view.x.single][view.x.sparse() ? 1 + view.x.wide : 0]),
      entries_(1 + static_cast<double>(view.x.stored()) / std::max<Index>(view.x.rows, 1)) {}

void Rows::multiply(Team& team, Picks picks, const double* w, double* out) const {
  const Index count = picks.last - picks.first, step = 1 + static_cast<Index>(1e4 / cost());
  for_stretches(team, ceil_div(count, step), count * cost(), [&](Index k) {
    const Index first = picks.first + k * step;
    ops_->dots(view_, {picks.list, first, std::min(first + step, picks.last)}, w, out + k * step);
  });
}

void Rows::multiply_many(Team& team, Index vectors, const double* w, double* out) const {
  const Index band = 1 + static_cast<Index>(std::max(8192.0, 8.0 * width()) / entries_);
  team.for_ranges(ceil_div(count(), band) * vectors, std::min(band, count()) * cost() + 1,
                  [&](Index task, Index end) {
                    for (; task < end; ++task) {
                      const Index k = task % vectors, first = task / vectors * band;
                      ops_->dots(view_, {nullptr, first, std::min(first + band, count())},
                                 w + k * width(), out + k * count() + first);
                    }
                  });
}

void Rows::accumulate(Team& team, Picks picks, const double* coef, double* w) const {
  constexpr Index kBatch = 512;
  const Index count = picks.last - picks.first;
  Index hits = 1, probes = 1;
  for (Index k = 0; k < count; k += 1 + count / 256, ++probes) hits += coef[k] != 0;
  const double each = 0.7 + 1.5 * cost() * hits / probes;
  sum_ranges(team, count, each, w, width(), [&](Index k, Index last, double* sum) {
    Index list[kBatch];
    double scale[kBatch];
    while (k < last) {
      Index found = 0;
      for (; k < last && found < kBatch; ++k) {
        list[found] = picks.list ? picks.list[picks.first + k] : picks.first + k;
        scale[found] = coef[k];
        found += coef[k] != 0;
      }
      ops_->add(view_, {list, 0, found}, scale, sum);
    }
  });
}

void Rows::combine(const double* coef, double* w) const {
  double mass = 0;
  for (Index i = 0; i < count(); ++i) mass += std::abs(coef[i]);
  sum_weights({w, static_cast<std::size_t>(width())}, mass, [&](auto&& term) {
    for (Index i = 0; i < count(); ++i) {
      if (coef[i] != 0) for_row(i, [&](Index j, double a) { term(j, coef[i], a); });
    }
  });
}

Vector Rows::norms(Team& team) const {
  Vector result(count());
  team.for_ranges(count(), cost(), [&](Index first, Index last) {
    ops_->norms(view_, {nullptr, first, last}, result.data() + first);
  });
  if (!std::isfinite(std::accumulate(result.begin(), result.end(), 0.0))) {
    throw std::overflow_error("the squares of X are not finite");
  }
  return result;
}

}  // namespace fastsvm::linear
