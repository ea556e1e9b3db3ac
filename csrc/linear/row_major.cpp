#include "linear/row_major.hpp"

#include <numeric>
#include <vector>

namespace fastsvm::linear {
namespace {

// Below this share of non-zeros, compressed rows take under a third of the memory and less time.
constexpr double kSparseShare = 0.2;
constexpr Index kFewestColumns = 32;  // shorter rows stay dense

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
      if (x.columns >= kFewestColumns && mostly_zero(view)) compress(view, team);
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

}  // namespace fastsvm::linear
