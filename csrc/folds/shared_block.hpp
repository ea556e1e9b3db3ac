// The kernel matrix of a few samples, on which several problems are solved by SMO alone.
//
// Folds differ only in their bounds. Where they are small, computing the block and setting up the
// general solver for each would cost more than all their steps.
#pragma once

#include "kernel/gram.hpp"
#include "smo/problem.hpp"

namespace fastsvm {

template <class T>
class SharedBlock {
 public:
  SharedBlock(Gram& gram, Indices samples, Team& team);

  // The largest magnitude on the diagonal. Infinite if the kernel overflowed.
  double largest_kernel() const { return largest_kernel_; }

  // For an anchored problem on these samples, with one layer, at most one group, and no signs or
  // diagonal. Whatever the status, `fitted` ends as Kβ. Several threads may call.
  Solution solve(const Problem& problem, double tol, Index most_steps) const;

 private:
  // fitted += K × (to - from)
  void add_change(const double* from, const double* to, double* fitted) const;

  // The samples are followed by the slack of `InnerSolver` and by padding, all with zeros in `q_`.
  const Index count_, size_;
  RowBlock<T> q_;
  Buffer<T> diagonal_;
  double largest_kernel_ = 0;
};

// Calls f with the block of these samples, in the Gram matrix's first precision.
template <class F>
auto with_shared_block(Gram& gram, Indices samples, Team& team, F&& f) {
  if (gram.first_precision() == Precision::single)
    return f(SharedBlock<float>(gram, samples, team));
  return f(SharedBlock<double>(gram, samples, team));
}

}  // namespace fastsvm
