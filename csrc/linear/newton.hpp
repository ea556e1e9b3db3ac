// Newton's method for a Problem. linear/rounds.hpp describes it.
#pragma once

#include "linear/problem.hpp"

namespace fastsvm::linear {

// Continues from solution.w, with solution.beta as the first anchor.
void newton(const Rows& rows, const Problem& problem, const Goal& goal, Context context,
            Solution& solution);

// About how many nanoseconds that takes, if every step factors a matrix.
double newton_cost(const Rows& rows, bool smooth);

}  // namespace fastsvm::linear
