// The L1-penalised problem through its dual, for few rows and many correlated columns.
//
// With u = β/√c, the dual is to minimise ½‖u - √c·t‖² subject to |Σᵢ √cᵢuᵢaᵢⱼ| ≤ 1 for each column
// j and to each β's sign. That is a Problem with one row for each constraint, whose own dual
// variables are w (Li, Sun and Toh 2018). Its Newton matrix has the size of the number of rows.
#pragma once

#include "linear/problem.hpp"

namespace fastsvm::linear {

// Replaces solution.w with a near optimum. The loss must be the squared hinge.
void lasso_by_dual(const Rows& rows, const Problem& problem, const Goal& goal, Context context,
                   Solution& solution);

}  // namespace fastsvm::linear
