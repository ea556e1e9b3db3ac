#pragma once

#include <functional>

#include "kernel/targets.hpp"

namespace fastsvm {

// A vector with room for SIMD loads past its end.
struct Padded : std::vector<double> {
  explicit Padded(Index size) : vector(size + kRowPadding, 0.0) {}
};

// out[0, width) += Σ weights[k] × rows[k][column, column + width), for k in [first, last)
void add_rows(const double* const* rows, const double* weights, Index first, Index last,
              double sign, Index column, Index width, double* out);

// M = RᵀR, with R upper triangular.
class Cholesky {
 public:
  // fill(i, row) writes row[i, size) of M. Returns whether M is positive definite.
  bool factor(Index size, const std::function<void(Index, double*)>& fill, Team& team);

  void solve_transposed(Padded& b) const;  // b = R⁻ᵀb
  void solve(Padded& b) const;             // b = R⁻¹b

 private:
  Index size_ = 0;
  RowBlock<double> r_;  // R, mirrored below the diagonal so that both solves run along rows
};

}  // namespace fastsvm
