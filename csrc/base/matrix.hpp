// A view of the caller's samples, in the types and layout that they came in.
#pragma once

#include "base/types.hpp"

namespace fastsvm {

template <class V>
struct DenseView {
  using Value = V;
  static constexpr bool sparse = false;
  const V* values;
  Index rows, columns, row_stride, column_stride;  // strides count elements

  const V* row(Index i) const { return values + i * row_stride; }
  V at(Index i, Index j) const { return row(i)[j * column_stride]; }

  // Calls entry(column, value) for every stored entry of row i, in column order.
  template <class F>
  void for_row(Index i, F&& entry) const {
    const V* x = row(i);
    if (column_stride == 1) {
      for (Index j = 0; j < columns; ++j) entry(j, x[j]);
    } else {
      for (Index j = 0; j < columns; ++j) entry(j, x[j * column_stride]);
    }
  }
};

// Compressed rows, with each row's columns increasing.
template <class V, class I>
struct SparseView {
  using Value = V;
  static constexpr bool sparse = true;
  const V* values;
  const I* indices;
  const I* offsets;
  Index rows, columns;

  template <class F>
  void for_row(Index i, F&& entry) const {
    for (Index k = offsets[i], end = offsets[i + 1]; k < end; ++k) {
      entry(Index{indices[k]}, values[k]);
    }
  }
};

struct Matrix {
  Index rows = 0, columns = 0;
  const void* values = nullptr;
  bool single = false;                      // float32 values, not float64
  Index row_stride = 0, column_stride = 0;  // dense only
  const void* indices = nullptr;            // sparse only
  const void* offsets = nullptr;            // sparse only
  bool wide = false;                        // 64-bit indices and offsets
  void* handle = nullptr;                   // the caller's object, for kernels that call back

  static Matrix dense(const double* values, Index rows, Index columns) {
    return {rows, columns, values, false, columns, 1};
  }

  bool sparse() const { return offsets != nullptr; }

  // Calls f with the DenseView or SparseView of the true types.
  template <class F>
  decltype(auto) visit(F&& f) const {
    return single ? visit_as<float>(f) : visit_as<double>(f);
  }

  // The entries stored in all rows.
  Index stored() const {
    if (!sparse()) return rows * columns;
    return wide ? static_cast<const std::int64_t*>(offsets)[rows]
                : static_cast<const std::int32_t*>(offsets)[rows];
  }

 private:
  template <class V, class F>
  decltype(auto) visit_as(F& f) const {
    const V* v = static_cast<const V*>(values);
    if (!sparse()) return f(DenseView<V>{v, rows, columns, row_stride, column_stride});
    return wide ? f(sparse_view<std::int64_t>(v)) : f(sparse_view<std::int32_t>(v));
  }

  template <class I, class V>
  SparseView<V, I> sparse_view(const V* v) const {
    return {v, static_cast<const I*>(indices), static_cast<const I*>(offsets), rows, columns};
  }
};

}  // namespace fastsvm
