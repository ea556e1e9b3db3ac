// Whoever holds a problem's rows: their variables, their values of Kβ, and which are active.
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

class Shard {
 public:
  Shard(Gram& gram, const Problem& problem, Precision precision, Team& team);

  int groups() const { return groups_; }
  Index active_variables() const { return std::ssize(active_) * problem_.layers; }
  Index support() const { return support_; }
  Index free() const { return free_; }
  double coefficient_norm() const { return std::sqrt(std::max(0.0, squared_norm_)); }
  Index depth() const { return std::ssize(levels_); }

  // Up to `count` active variables for each group and side.
  Survey survey(Index count) const;

  // Those of the variables that are active, sorted by group.
  std::vector<Member> members(std::vector<Index> ids) const;

  // Takes the members' new values, and updates Kβ of the active positions.
  void move(const std::vector<Member>& members, const InnerResult& result);

  // These two say whether they changed which positions are active.
  bool shrink_if_due(const Survey& survey, double violation);
  bool restore_if_due(double violation, double target);

  // Restores the last level, if there is one.
  bool restore();
  // Restores the only level, but leaves stale the positions that provably still do not violate.
  void restore_doubtful(const Multipliers& multipliers);
  // Nanoseconds of work, as estimated, until the largest level is due.
  double allowance() const;

  // Recomputes Kβ in float64 wherever its rounding error could put a gradient further than
  // `allowed` on the wrong side of its group's multiplier. Returns whether it recomputed any.
  bool recheck(const Multipliers& multipliers, double allowed);

  // Restores everything, recomputes all Kβ in float64, and stays in float64.
  void refresh();

  // Needs no level to be set aside.
  double objective() const;

 private:
  struct Variable {
    double offset;  // the gradient is sign × Kβ + offset
    std::int8_t sign, group;
    bool rises, falls;
  };
  struct Level {
    std::vector<Index> positions;
    // When it was made: the state of the positions that stayed active, and the violation.
    std::vector<double> coefficients, fitted;
    double violation = 0;
    // Since then: the variables that moved onto a bound, and nanoseconds of work.
    Index moved_to_bounds = 0;
    double spent = 0;
  };
  // Orders the bound variables of one side from the worst violator on, with ties broken at random.
  using Rank = std::pair<double, std::uint64_t>;

  Index at(Index id) const { return id / size_ * problem_.stride + id % size_; }
  double gradient(Index id, Index position) const {
    return variables_[id].sign * problem_.fitted[position] + variables_[id].offset;
  }
  void update(Index id);
  double coefficient(Index position) const;
  void activate(const std::vector<Index>& positions);
  void set_active(std::vector<Index> positions);
  Rank rank(Index id, Index position) const;
  double choose_limits(Rank (&limits)[2][2]);
  double allowance(const Level& level) const;
  bool before(Index a, Index b) const;
  std::vector<Index> samples_of(const std::vector<Index>& positions) const;
  void add_product(const std::vector<Index>& positions, const std::vector<Index>& sources,
                   const std::vector<double>& coef, Precision, Product* kept = nullptr);
  void probe(const Multipliers& multipliers, double allowed);
  double recompute(const std::vector<Index>& positions);
  double slack(Index position, const Multipliers& multipliers) const;

  Gram& gram_;
  const Problem problem_;
  Team& team_;
  const Index size_;
  Precision precision_;
  int groups_ = 1;
  std::vector<Variable> variables_;
  std::vector<double> coefficients_;  // by position
  Index support_ = 0, free_ = 0;
  double squared_norm_ = 0;

  std::vector<Index> active_;  // in the order of before()
  std::vector<char> is_active_;
  std::unique_ptr<Product> product_;  // of the active positions
  std::vector<Level> levels_;
  double since_shrinking_ = 0;  // nanoseconds of work
  Index draws_ = 0;

  std::vector<float> error_;  // by position: a bound on the error of Kβ at the last recheck
  bool moved_since_recheck_ = true;
};

}  // namespace fastsvm
