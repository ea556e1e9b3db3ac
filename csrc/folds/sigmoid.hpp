// Platt scaling.
#pragma once

#include <array>
#include <span>

namespace fastsvm {

// The a and b that make 1 / (1 + exp(a × score + b)) the most likely P(label > 0). The targets are
// the classes' posterior means under a uniform prior.
std::array<double, 2> fit_sigmoid(std::span<const double> scores, const double* labels,
                                  const double* weights);

}  // namespace fastsvm
