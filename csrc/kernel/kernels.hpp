#pragma once

#include <optional>
#include <tuple>

#include "kernel/grid.hpp"
#include "kernel/kernel.hpp"

namespace fastsvm {

// A kernel function made ready for one data set, in both precisions.
class Kernels {
 public:
  // Sources will be among `sources`; targets can be any rows.
  Kernels(KernelSpec spec, Rows sources, Team& team);

  // The quickest kernel in a precision. That for float exists only where has_single().
  template <class T>
  const Kernel<T>& in() const {
    const auto& [general, on_grid] = std::get<Choices<T>>(kernels_);
    return on_grid ? *on_grid : *general;
  }
  // A kernel that takes any rows as sources, too.
  template <class T = double>
  const Kernel<T>& general() const {
    return *std::get<Choices<T>>(kernels_).general;
  }
  bool has_single() const { return std::get<Choices<float>>(kernels_).general != nullptr; }
  Index stored_bytes() const { return grid_ ? grid_->bytes() : 0; }
  bool linear() const { return spec.kind == KernelSpec::Kind::linear; }

  const KernelSpec spec;

 private:
  template <class T>
  struct Choices {
    std::unique_ptr<Kernel<T>> general, on_grid;
  };
  template <class T>
  void make();

  std::optional<Encoding> encoding_;
  std::unique_ptr<Grid> grid_;
  std::tuple<Choices<float>, Choices<double>> kernels_;
};

// A built-in kernel on packed features.
template <class T>
std::unique_ptr<Kernel<T>> make_packed_kernel(const Encoding& encoding);

// A kernel whose values the user supplies: precomputed, callable or compiled.
std::unique_ptr<Kernel<double>> make_supplied_kernel(const KernelSpec& spec, Index columns);

}  // namespace fastsvm
