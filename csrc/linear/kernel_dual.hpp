// The dual of a kernel formulation with the linear kernel, solved through an explicit w.
#pragma once

#include "linear/problem.hpp"

namespace fastsvm::linear {

// `problem` comes with its targets and box, and solution.beta with a feasible start, which fixes
// each group's total. The diagonal is empty or positive. The answer is feasible whatever the
// status.
void solve_kernel_dual(simd::RowView view, const Vector& diagonal, Problem& problem,
                       const Goal& goal, Context context, Solution& solution);

}  // namespace fastsvm::linear
