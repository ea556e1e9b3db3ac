// What every extension module needs: views of Python's arrays, and a call without the GIL.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <stdexcept>
#include <string>

#include "base/matrix.hpp"
#include "base/monitor.hpp"

namespace fastsvm {

namespace py = pybind11;

// An argument that is converted to a C-ordered array of T if it is not one.
template <class T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast>;

inline void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

template <class T>
std::span<const T> as_span(const Array<T>& array) {
  return {array.data(), static_cast<std::size_t>(array.size())};
}

// A copy of a contiguous range, as a 1-D array.
template <class Range>
auto to_array(const Range& items) {
  return py::array_t<typename Range::value_type>(std::ssize(items), items.data());
}

template <class Range>
void require_below(const Range& numbers, Index bound, const char* message) {
  require(std::ranges::all_of(numbers, [&](Index k) { return 0 <= k && k < bound; }), message);
}

inline void require_rows(Indices rows, Index count) {
  require_below(rows, count, "a row number is out of range");
}

// Problem k of a batch has the positions from offsets[k] to offsets[k + 1].
inline void require_offsets(Indices offsets, Index positions) {
  require(!offsets.empty() && offsets.front() == 0 && offsets.back() == positions &&
              std::ranges::is_sorted(offsets),
          "offsets must rise from 0 to the number of samples");
}

namespace detail {

template <class T>
bool holds(const py::array& array) {
  return py::isinstance<py::array_t<T>>(array) &&
         reinterpret_cast<std::uintptr_t>(array.data()) % sizeof(T) == 0;
}

inline void view_values(const py::array& values, Matrix& matrix) {
  matrix.single = holds<float>(values);
  require(matrix.single || holds<double>(values), "values must be aligned float32 or float64");
  matrix.values = values.data();
}

template <class View>
bool well_formed(const View& x, Index stored) {
  if constexpr (View::sparse) {
    if (x.offsets[0] != 0) return false;
    for (Index i = 0; i < x.rows; ++i) {
      const Index first = x.offsets[i], last = x.offsets[i + 1];
      if (last < first || last > stored) return false;
      if (last == first) continue;
      bool ordered = x.indices[first] >= 0 && x.indices[last - 1] < x.columns;
      for (Index k = first + 1; k < last; ++k) ordered &= x.indices[k - 1] < x.indices[k];
      if (!ordered) return false;
    }
  }
  return true;
}

}  // namespace detail

// Views a 2-D array, or anything with the attributes of a canonical CSR matrix, without a copy.
// The structure is checked here, so that no input can make the core read out of bounds.
inline Matrix as_matrix(py::handle object) {
  Matrix matrix;
  matrix.handle = object.ptr();
  if (py::isinstance<py::array>(object)) {
    const auto array = py::reinterpret_borrow<py::array>(object);
    require(array.ndim() == 2, "a matrix must have two dimensions");
    detail::view_values(array, matrix);
    const Index item = array.itemsize();
    require(array.strides(0) % item == 0 && array.strides(1) % item == 0, "misaligned matrix");
    matrix.rows = array.shape(0);
    matrix.columns = array.shape(1);
    matrix.row_stride = array.strides(0) / item;
    matrix.column_stride = array.strides(1) / item;
    return matrix;
  }
  const auto part = [&](const char* name) {
    const py::object attribute = object.attr(name);
    require(py::isinstance<py::array>(attribute), "a sparse matrix must be made of arrays");
    const py::array array = attribute;
    require(array.ndim() == 1 && (array.flags() & py::array::c_style),
            "a sparse matrix must be made of contiguous arrays");
    return array;
  };
  const py::array values = part("data"), indices = part("indices"), offsets = part("indptr");
  const py::tuple shape = object.attr("shape");
  matrix.rows = shape[0].cast<Index>();
  matrix.columns = shape[1].cast<Index>();
  detail::view_values(values, matrix);
  matrix.wide = detail::holds<std::int64_t>(indices) && detail::holds<std::int64_t>(offsets);
  require(
      matrix.wide || (detail::holds<std::int32_t>(indices) && detail::holds<std::int32_t>(offsets)),
      "sparse indices and offsets must both be int32 or both be int64");
  matrix.indices = indices.data();
  matrix.offsets = offsets.data();
  const Index stored = std::min(values.size(), indices.size());
  require(matrix.rows >= 0 && matrix.columns >= 0 && offsets.size() - 1 == matrix.rows &&
              matrix.visit([&](const auto& x) { return detail::well_formed(x, stored); }),
          "the sparse matrix is damaged: its indices are out of range or out of order");
  return matrix;
}

// Runs work(team, monitor) without the GIL, as a fastsvm._control.Control asks. Ctrl-C, or an
// exception from the progress callback, cancels the team and reaches the caller.
template <class F>
auto run_released(py::handle control, F&& work) {
  const py::object progress = control.attr("progress");
  const int threads = control.attr("threads").cast<int>();
  Monitor monitor(control.attr("seconds").cast<double>());
  py::gil_scoped_release released;
  Team team(threads, [&] {
    py::gil_scoped_acquire held;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    if (progress.is_none()) return;
    progress(monitor.solved.load(), monitor.violation.load(), monitor.support.load());
  });
  return work(team, monitor);
}

}  // namespace fastsvm
