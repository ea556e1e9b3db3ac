// The few hundred variables that one round optimises, and the inner solver.
#pragma once

#include "kernel/gram.hpp"
#include "simd/smo.hpp"
#include "smo/problem.hpp"

namespace fastsvm {

// A variable as the inner solver needs it, in terms of z.
struct Member {
  Index id;      // layer * positions + position; -1 for padding
  Index sample;  // its row of the Gram matrix
  double value, lower, upper, gradient, diagonal;
  std::int8_t sign, group;

  bool free() const { return lower < value && value < upper; }
};

struct InnerResult {
  Index steps = 0;
  double decrease = 0;        // of the objective
  double largest_kernel = 0;  // on the diagonal
};

class InnerSolver {
 public:
  // Without `constrained`, the groups' sums are not kept.
  InnerSolver(Gram& gram, bool constrained, Team& team)
      : gram_(gram), constrained_(constrained), team_(team) {}

  // Improves the members' values until their violation is within `tolerance`. They must be sorted
  // by group.
  InnerResult solve(std::vector<Member>& members, Precision, double tolerance, Index most_steps);

 private:
  template <class T>
  InnerResult solve_in(std::vector<Member>&, RowBlock<T>& q, double tolerance, Index most_steps);

  Gram& gram_;
  const bool constrained_;
  Team& team_;
  RowBlock<float> single_block_;
  RowBlock<double> double_block_;
};

}  // namespace fastsvm
