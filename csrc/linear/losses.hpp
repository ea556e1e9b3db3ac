// The usual losses, each as a Problem.
#pragma once

#include "linear/problem.hpp"

namespace fastsvm::linear {

// Σ cost(i)·max(0, |target(i) - f| - ε), or the same with squares. If `one_sided`, a target is ±1
// and only an f that falls short of it costs: the hinge.
template <class Target, class Cost>
Problem weighted_loss(Index rows, Target&& target, Cost&& cost, bool one_sided, bool squared,
                      double epsilon) {
  Problem problem(rows);
  problem.smooth = squared;
  problem.epsilon = epsilon;
  for (Index i = 0; i < rows; ++i) {
    const double t = problem.target[i] = target(i), c = cost(i);
    const double reach = squared && c > 0 ? kInfinity : c, sides[] = {reach, 0};
    problem.weight[i] = squared ? 2 * c : c;
    problem.lower[i] = -sides[one_sided & (t > 0)];
    problem.upper[i] = sides[one_sided & (t < 0)];
  }
  return problem;
}

}  // namespace fastsvm::linear
