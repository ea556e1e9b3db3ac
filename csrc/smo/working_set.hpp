// The few hundred variables that one round optimises, and the inner solver.
#pragma once

#include "kernel/gram.hpp"
#include "simd/smo.hpp"
#include "smo/problem.hpp"

namespace fastsvm {

// A block of this many rows of float takes 25 MB, about a third-level cache.
inline constexpr Index kLargestWorkingSet = 2500;

// A variable as the inner solver needs it, in terms of z.
struct Member {
  Index id;      // layer * positions + position; -1 for padding
  Index sample;  // its row of the Gram matrix
  double value, lower, upper, gradient, diagonal;
  std::int8_t sign, group;

  bool free() const { return lower < value && value < upper; }
};

// The inner solver stops at the first of these that it reaches.
struct InnerGoal {
  double tolerance;
  Index steps;
  double nanoseconds;  // as estimated, so that the answer does not depend on a clock
  double decrease;     // of the objective
};

struct InnerResult {
  Index steps = 0, moved = 0;
  double nanoseconds = 0, decrease = 0;
  double largest_kernel = 0;           // on the diagonal; infinite if the kernel overflowed
  std::vector<double> fitted_changes;  // of Kβ at each member, if asked for
};

class InnerSolver {
 public:
  // Without `constrained`, the groups' sums are not kept.
  InnerSolver(bool constrained, Team& team) : constrained_(constrained), team_(team) {}

  // Improves the values of the members, which must be sorted by group.
  InnerResult solve(Gram&, std::vector<Member>& members, Precision, const InnerGoal&,
                    bool want_fitted);

 private:
  template <class T>
  InnerResult solve_in(Gram&, std::vector<Member>&, RowBlock<T>& q, const InnerGoal&,
                       bool want_fitted);
  template <class T>
  void optimise(const simd::Subproblem<T>&, const InnerGoal&, InnerResult&);

  const bool constrained_;
  Team& team_;
  RowBlock<float> single_block_;
  RowBlock<double> double_block_;
  double newton_share_ = 1, newton_credit_ = 0;
};

}  // namespace fastsvm
