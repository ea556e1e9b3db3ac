// Sequential minimal optimisation on a working set whose kernel block is in memory.
#pragma once

#include "base/types.hpp"

namespace fastsvm::simd {

// Groups start and end at multiples of this: the most lanes of any level.
inline constexpr Index kGroupPadding = 16;

// minimise ½ zᵀQz + cᵀz within bounds, keeping each group's sum.
template <class T>
struct Subproblem {
  int groups;
  Index starts[3];    // group g is [starts[g], starts[g + 1])
  const T* const* q;  // rows of Q
  const T* diagonal;
  T least_curvature;  // stands in where a pair's own is smaller, or negative
  T* gradient;
  T* rise_barrier;  // 0 where z can rise and infinity elsewhere
  T* fall_barrier;  // the same where it can fall
  double* value;
  const double *lower, *upper;

  bool free(Index k) const { return lower[k] < value[k] && value[k] < upper[k]; }
  void set_barriers(Index k) const {
    constexpr T infinity = std::numeric_limits<T>::infinity();
    rise_barrier[k] = value[k] < upper[k] ? 0 : infinity;
    fall_barrier[k] = value[k] > lower[k] ? 0 : infinity;
  }
};

struct SmoResult {
  Index steps;
  double decrease;  // of the objective
};

template <class T>
struct SmoOps {
  // Steps until no pair violates the KKT conditions by more than `tolerance`.
  SmoResult (*run)(const Subproblem<T>&, double tolerance, Index most_steps);
};

}  // namespace fastsvm::simd
