#include "kernel/kernels.hpp"

namespace fastsvm {

Kernels::Kernels(KernelSpec function, Rows typical) : spec(std::move(function)) {
  if (!spec.built_in()) {
    double_ = make_supplied_kernel(spec, typical.matrix->columns);
    return;
  }
  const Encoding& encoding = encoding_.emplace(spec, typical);
  double_ = make_packed_kernel<double>(encoding);

  // Float has about seven digits. An exponential kernel spends them on coordinates, of size
  // sqrt(bias); a polynomial on values, which must cancel down to a margin of 1. The linear kernel
  // mostly works through w, where float would save nothing.
  const double size = encoding.typical_bias + std::abs(spec.exponential() ? 0 : spec.coef0);
  const bool fits = spec.exponential() ? size < 1e6 : std::pow(size, encoding.degree) < 1e5;
  if (fits && !linear()) single_ = make_packed_kernel<float>(encoding);
}

}  // namespace fastsvm
