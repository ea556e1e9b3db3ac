// Newton steps on the free variables of a subproblem.
//
// SMO needs a number of steps that grows with the condition number, which large C and unscaled
// features make enormous. Newton's method does not care. It walks to the minimum over the free
// variables, fixing each one that meets a bound on the way; SMO then frees the violators again.
#pragma once

#include "base/team.hpp"
#include "simd/smo.hpp"

namespace fastsvm {

// Rough nanoseconds for the factorisation, and for each step after it.
inline double newton_setup_cost(double free) { return 2000 + free * free * (4 + free / 80); }
inline double newton_step_cost(double free) { return 300 + free * (20 + free / 4); }

struct NewtonResult {
  double decrease = 0;  // of the objective
  Index steps = 0;
};

template <class T>
NewtonResult newton_on_free(const simd::Subproblem<T>& problem, Index most_steps, Team& team);

}  // namespace fastsvm
