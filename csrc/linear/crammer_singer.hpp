// Crammer and Singer's multi-class machine:
//
//   minimise ½ Σₘ ‖wₘ‖² + Σᵢ cᵢ (r[yᵢ] - minₘ r[m]),   r[m] = [m = yᵢ] - aᵢ·wₘ.
//
// Row i has one β for each class. They sum to 0, with β[m] ≤ cᵢ[m = yᵢ], and wₘ = Σᵢ βᵢ[m] aᵢ. The
// solvers are those of a Problem, with a projection onto that set in place of the clip to a box.
#pragma once

#include "linear/problem.hpp"

namespace fastsvm::linear {

struct Multiclass {
  Index classes;
  Indices labels;
  std::span<const double> costs;
};

// solution.w is (classes, columns) and solution.beta is (classes, rows).
void crammer_singer(const Rows& rows, const Multiclass& problem, const Goal& goal, Context context,
                    Solution& solution);

}  // namespace fastsvm::linear
