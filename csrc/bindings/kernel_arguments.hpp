// Kernels and their samples, as Python passes them to fastsvm._core and fastsvm._cluster.
#pragma once

#include <map>

#include "bindings/convert.hpp"
#include "kernel/gram.hpp"

namespace fastsvm {

// The result borrows `kernel.function`, so the caller keeps `kernel` alive.
inline KernelSpec as_kernel(py::handle kernel) {
  using Kind = KernelSpec::Kind;
  static const std::map<std::string, Kind> kinds{{"linear", Kind::linear},
                                                 {"poly", Kind::poly},
                                                 {"rbf", Kind::rbf},
                                                 {"sigmoid", Kind::sigmoid},
                                                 {"laplacian", Kind::laplacian},
                                                 {"chi2", Kind::chi2},
                                                 {"precomputed", Kind::precomputed},
                                                 {"callable", Kind::callable},
                                                 {"compiled", Kind::compiled}};
  const auto kind = kinds.find(kernel.attr("name").cast<std::string>());
  require(kind != kinds.end(), "unknown kernel");
  KernelSpec spec{kind->second};
  if (spec.built_in()) {
    spec.gamma = kernel.attr("gamma").cast<double>();
    spec.coef0 = kernel.attr("coef0").cast<double>();
    spec.degree = kernel.attr("degree").cast<int>();
    require(spec.gamma >= 0 && spec.degree >= 0, "gamma and degree must not be negative");
  } else if (spec.kind == Kind::compiled) {
    const py::tuple function = kernel.attr("function");
    spec.pointwise =
        reinterpret_cast<KernelSpec::Pointwise>(function[0].cast<py::capsule>().get_pointer());
    const auto parameters = function[1].cast<Array<double>>();
    spec.parameters.assign(parameters.data(), parameters.data() + parameters.size());
  } else if (spec.kind == Kind::callable) {
    spec.block = [kernel](Rows targets, Rows sources, double* out) {
      py::gil_scoped_acquire held;
      const auto samples = [](Rows r) {
        return py::handle(static_cast<PyObject*>(r.matrix->handle));
      };
      const Array<double> block = kernel.attr("function")(
          samples(targets), to_array(targets.index), samples(sources), to_array(sources.index));
      require(
          block.ndim() == 2 && block.shape(0) == targets.size() && block.shape(1) == sources.size(),
          "a kernel callable must return one row for each sample of its first argument and "
          "one column for each sample of its second");
      std::copy_n(block.data(), block.size(), out);
    };
  }
  return spec;
}

// A callable kernel's samples are anything with a length; other kernels need a matrix.
inline Matrix as_samples(const KernelSpec& spec, py::handle samples) {
  if (spec.kind != KernelSpec::Kind::callable) {
    const Matrix matrix = as_matrix(samples);
    require(spec.kind != KernelSpec::Kind::precomputed || !matrix.sparse(),
            "a precomputed kernel must be dense");
    return matrix;
  }
  Matrix opaque;
  opaque.rows = py::hasattr(samples, "shape") ? samples.attr("shape")[py::int_(0)].cast<Index>()
                                              : static_cast<Index>(py::len(samples));
  opaque.handle = samples.ptr();
  return opaque;
}

// The given row numbers, or all of them for None.
inline std::vector<Index> as_rows(py::handle rows, Index count) {
  if (rows.is_none()) return first_indices(count);
  const auto array = rows.cast<Array<Index>>();
  require_rows(as_span(array), count);
  return {array.data(), array.data() + array.size()};
}

// A Python callable runs on the calling thread only: it needs the GIL, and may not be thread-safe.
template <class F>
auto run_kernel(const KernelSpec& spec, py::handle control, F&& work) {
  if (spec.kind != KernelSpec::Kind::callable) return run_released(control, work);
  return run_released(control.attr("_replace")(py::arg("threads") = 1), work);
}

}  // namespace fastsvm
