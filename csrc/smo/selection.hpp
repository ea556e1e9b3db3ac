// From a survey of the violators to the next working set.
#pragma once

#include "smo/holder.hpp"

namespace fastsvm {

// The violation of the KKT conditions, and the multipliers that halve it.
struct Gap {
  Gap(const Survey& survey, int groups, bool constrained);

  double violation = 0;
  double margin;  // ρ of a ν problem
  Multipliers multipliers{};
};

struct LastRound {
  Index settled = 0;  // support vectors gained on a bound, where they cost no further work
  double visits = 1;  // steps that a variable took part in, on average, if it moved at all
};

// How large the next working set should be.
struct Plan {
  Plan(Index active_variables, Index free_variables, int groups, const LastRound& last);

  Index members;
  Index candidates;  // to survey, for each group and side
  bool everything;   // all active variables fit
};

class Selection {
 public:
  // The worst violators, and then members of the last working set, so that rounds do not undo each
  // other: the newest first, and free ones before those on a bound.
  std::vector<Index> choose(const Survey& survey, Index size);

  void remember(const std::vector<Member>& members);

 private:
  std::vector<std::pair<Index, bool>> last_;  // ids, and whether each is free
  std::vector<std::int32_t> entered_;  // by id: the last round in which it was a worst violator
  std::int32_t round_ = 0;
};

}  // namespace fastsvm
