#pragma once

#include "smo/holder.hpp"

namespace fastsvm {

// Solves problems over one data set, several at a time. No answer depends on the number of threads.
std::vector<Solution> solve(Gram& gram, const std::vector<Problem>& problems,
                            const Stopping& stopping, Team& team, Monitor& monitor);

// Solves one problem, whose rows the holder has.
Solution solve(Holder& holder, const KernelSpec& kernel, const Problem& problem,
               const Stopping& stopping, Team& team, Monitor& monitor);

}  // namespace fastsvm
