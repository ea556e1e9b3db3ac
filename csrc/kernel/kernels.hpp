#pragma once

#include <optional>

#include "kernel/encoding.hpp"
#include "kernel/kernel.hpp"

namespace fastsvm {

// A kernel function made ready for one data set, in both precisions.
class Kernels {
 public:
  Kernels(KernelSpec spec, Rows typical);

  // Kernel<float> exists only where has_single().
  template <class T>
  const Kernel<T>& in() const {
    if constexpr (sizeof(T) == 4) {
      return *single_;
    } else {
      return *double_;
    }
  }
  bool has_single() const { return single_ != nullptr; }
  bool linear() const { return spec.kind == KernelSpec::Kind::linear; }

  const KernelSpec spec;

 private:
  std::optional<Encoding> encoding_;
  std::unique_ptr<Kernel<float>> single_;
  std::unique_ptr<Kernel<double>> double_;
};

// A built-in kernel on packed features.
template <class T>
std::unique_ptr<Kernel<T>> make_packed_kernel(const Encoding& encoding);

// A kernel whose values the user supplies: precomputed, callable or compiled.
std::unique_ptr<Kernel<double>> make_supplied_kernel(const KernelSpec& spec, Index columns);

}  // namespace fastsvm
