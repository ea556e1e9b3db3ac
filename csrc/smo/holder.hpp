// Whoever holds a problem's rows: their variables, their values of Kβ, and which are active. That
// is one Shard, or a cluster of them.
//
// This is all that the outer loop knows of the data. Shrinking puts positions that are unlikely to
// move into a stack of levels, where their Kβ goes stale. Restoring a level brings it up to date
// from the net change in β since it was made, however many rounds that took.
#pragma once

#include "smo/working_set.hpp"

namespace fastsvm {

enum Side { kRising, kFalling };

struct Candidate {
  double key;  // the gradient, negated on the falling side: lower is a worse violator
  Index id;
};

struct Survey {
  // For each group and side, about the worst violators; the very worst is first.
  std::vector<Candidate> worst[2][2];
  bool finite = true;
};

// Keeps the `count` worst candidates, with the very worst first.
void keep_worst(std::vector<Candidate>& candidates, Index count);

// |Δw|² = Δβᵀ K Δβ since the last level was made, and a bound on its rounding error.
struct Drift {
  double squared = 0, rounding = 0;
};

class Holder {
 public:
  virtual ~Holder() = default;

  virtual Precision precision() const = 0;
  virtual int groups() const = 0;
  virtual Index active_positions() const = 0;
  virtual Index active_variables() const = 0;
  virtual Index support() const = 0;
  virtual Index free() const = 0;
  virtual double coefficient_norm() const = 0;
  virtual Index depth() const = 0;

  // Up to `count` active variables for each group and side.
  virtual Survey survey(Index count) = 0;

  // Those of the variables that are active, sorted by group. Their samples are rows of gram().
  virtual std::vector<Member> members(std::vector<Index> ids) = 0;
  virtual Gram& gram() = 0;

  // Takes the members' new values, and updates Kβ of the active positions.
  virtual void move(const std::vector<Member>& members, const InnerResult& result) = 0;

  // These two say whether they changed which positions are active.
  bool shrink_if_due(const Survey& survey, double violation);
  bool restore_if_due(double violation, double target);

  // About how many variables shrink() would leave active; all of them if it is not time to look.
  virtual double plan_shrinking() = 0;
  // Makes the planned level, unless it turns out to be of no use.
  virtual bool shrink(const Survey& survey, double violation) = 0;
  // Restores the last level, if there is one.
  virtual bool restore() = 0;
  // Restores the only level, but leaves stale the positions that provably still do not violate.
  virtual void restore_doubtful(const Multipliers& multipliers, Drift drift) = 0;
  virtual Drift drift() = 0;
  // Nanoseconds of work, as estimated, until a level is due. Level 0 is the largest.
  virtual double allowance(Index level) const = 0;
  // The violation when the last level was made.
  virtual double level_violation() const = 0;

  // Recomputes Kβ in float64 wherever its rounding error could put a gradient further than
  // `allowed` on the wrong side of its group's multiplier. Returns whether it recomputed any.
  virtual bool recheck(const Multipliers& multipliers, double allowed) = 0;

  // Restores everything, recomputes all Kβ in float64, and stays in float64.
  virtual void refresh() = 0;

  // Needs no level to be set aside.
  virtual double objective() = 0;
};

}  // namespace fastsvm
