// The one problem that every kernel formulation comes down to:
//
//     minimise  ½ βᵀKβ + ½ Σ diagonal_i β_i² + linearᵀβ    with  lower <= β <= upper,
//
// keeping Σ sign_i β_i over each group at its starting value. The solver works in z = sign × β, so
// that a step always raises one variable and lowers another. With g the gradient in z, the point is
// optimal when in each group no variable that can fall has a higher g than one that can rise.
#pragma once

#include <array>
#include <vector>

#include "base/monitor.hpp"

namespace fastsvm {

// A sample has one variable in each layer, and its coefficient in Kβ is their sum. Variable
// (layer, position) is at layer * stride + position in the arrays over variables.
struct Problem {
  Indices samples;  // each position's row of the data
  int layers = 1;
  Index stride = 0;
  const double *linear = nullptr, *lower = nullptr, *upper = nullptr;
  double* beta = nullptr;              // a feasible start, and then the answer
  const std::int8_t* group = nullptr;  // 0 or 1; null for no equality constraint
  const std::int8_t* sign = nullptr;   // null for +1
  const double* diagonal = nullptr;    // null for 0
  const double* anchor = nullptr;      // by position: coefficients for which `fitted` is known
  double* fitted = nullptr;            // by position: K × anchor (or zeros), and then Kβ
};

struct Stopping {
  double tol = 1e-3;
  Index max_iter = -1;
  bool shrinking = true;
  bool certify = true;  // confirm the optimum in float64
  bool history = false;
  bool fitted = true;            // Kβ is wanted even where it is clear that no variable violates
  bool margin_relative = false;  // multiply tol by min(1, ρ)
  double objective_floor = -kInfinity;
};

using Multipliers = std::array<double, 2>;

struct Solution {
  Status status = Status::optimal;
  Multipliers multipliers{};
  double violation = 0, objective = 0;
  Index iterations = 0;
  std::vector<std::array<double, 3>> history;  // iterations, violation, objective
};

}  // namespace fastsvm
