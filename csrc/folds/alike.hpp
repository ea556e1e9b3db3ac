#pragma once

#include "smo/solver.hpp"

namespace fastsvm {

// `solve`, except that small problems on the same samples, such as the folds of a pair of classes,
// share one kernel block if they need no certificate.
std::vector<Solution> solve_alike(Gram& gram, std::vector<Problem> problems,
                                  const Stopping& stopping, Team& team, Monitor& monitor);

}  // namespace fastsvm
