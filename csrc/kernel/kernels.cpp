#include "kernel/kernels.hpp"

namespace fastsvm {

template <class T>
void Kernels::make() {
  auto& [general, on_grid] = std::get<Choices<T>>(kernels_);
  general = make_packed_kernel<T>(*encoding_);
  if (grid_ && grid_->negligible<T>(grid_->distance))
    on_grid = make_grid_kernel(*encoding_, *grid_, *general);
}

Kernels::Kernels(KernelSpec function, Rows sources, Team& team) : spec(std::move(function)) {
  if (!spec.built_in()) {
    std::get<Choices<double>>(kernels_).general =
        make_supplied_kernel(spec, sources.matrix->columns);
    return;
  }
  const Encoding& encoding = encoding_.emplace(spec, sources);
  if (!linear() && !spec.any_sources) grid_ = Grid::find(encoding, sources, team);
  make<double>();

  // Float has about seven digits. An exponential kernel spends them on coordinates, of size
  // sqrt(bias); a polynomial on values, which must cancel down to a margin of 1. The linear kernel
  // mostly works through w, where float would save nothing.
  const double size = encoding.typical_bias + std::abs(spec.exponential() ? 0 : spec.coef0);
  const bool fits = spec.exponential() ? size < 1e6 : std::pow(size, encoding.degree) < 1e5;
  if (fits && !linear()) make<float>();
}

}  // namespace fastsvm
