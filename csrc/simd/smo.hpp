// Sequential minimal optimisation on a working set whose kernel block is in memory.
#pragma once

#include <type_traits>

#include "base/types.hpp"

namespace fastsvm::simd {

// Groups start and end at multiples of this: the most lanes of any level.
inline constexpr Index kGroupPadding = 16;

// A subproblem has at most this many variables.
inline constexpr std::int32_t kPlaces = 1 << 12;

// A mask over the bits of a T. It keeps the leading 20, and lets through a variable's place in the
// next 12. The largest of many masked numbers then says where it came from.
template <class T>
using Tag = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;

template <class T>
constexpr Tag<T> tag_of(Index place) {
  return static_cast<Tag<T>>(place - kPlaces) << (8 * sizeof(T) - 32);
}

// minimise ½ zᵀQz + cᵀz within bounds, keeping each group's sum.
template <class T>
struct Subproblem {
  int groups;
  Index starts[3];    // group g is [starts[g], starts[g + 1])
  const T* const* q;  // rows of Q
  const T* diagonal;
  T least_curvature;  // stands in where a pair's own is smaller, or negative
  T* gradient;
  Tag<T>* rise_tag;  // the variable's tag if it can rise, and otherwise 0
  Tag<T>* fall_tag;  // the same if it can fall
  double* value;
  const double *lower, *upper;

  bool free(Index k) const { return lower[k] < value[k] && value[k] < upper[k]; }
  void set_tags(Index k) const {
    rise_tag[k] = value[k] < upper[k] ? tag_of<T>(k) : 0;
    fall_tag[k] = value[k] > lower[k] ? tag_of<T>(k) : 0;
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
