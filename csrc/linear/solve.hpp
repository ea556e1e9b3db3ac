// Chooses a solver from the shape of the data, and runs a batch of problems.
#pragma once

#include "linear/problem.hpp"

namespace fastsvm::linear {

// Problems are made when their turn comes and handed back when solved, so that many classes do not
// hold many copies of the arrays over rows.
struct Batch {
  Index count;
  bool smooth;
  bool l1;  // the penalty is ‖w‖₁
  std::function<Problem(Index)> problem;
  std::function<Solution(Index)> start;
  std::function<void(Index, const Solution&)> finish;
};

// Problems over the same rows, whose intercept, if any, is penalised.
void solve(const Rows& rows, const Batch& batch, const Goal& goal, Context context);

// The passes of coordinate descent to try before Newton's method; 0 if they are too few to be worth
// trying. `pass` and `newton` are the nanoseconds of one pass and of all Newton's steps.
double descent_budget(double pass, double newton, const Goal& goal);
double descent_budget(const Rows& rows, bool smooth, const Goal& goal);

}  // namespace fastsvm::linear
