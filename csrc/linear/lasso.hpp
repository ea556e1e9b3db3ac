// A smooth loss with the penalty ‖w‖₁, by a proximal Newton method (Yuan, Ho and Lin 2012).
//
// Each step minimises the penalty plus the loss's quadratic model over a working set of columns.
// Coordinate descent finds the signs; a linear solve with those signs finishes, however correlated
// the columns are.
#pragma once

#include "linear/problem.hpp"

namespace fastsvm::linear {

// Continues from solution.w.
void lasso(const Rows& rows, const Problem& problem, const Goal& goal, Context context,
           Solution& solution);

}  // namespace fastsvm::linear
