// Rows of a problem that are in this process's memory.
#pragma once

#include "smo/holder.hpp"

namespace fastsvm {

// What a shard that holds only a part of a problem is told about the whole.
struct Whole {
  double scale = 1;  // its positions for each one here
  // The terms of Kβ that the next call needs, from all shards: the changes since the anchor (to
  // construct), the last round or the last level, or (to recheck or refresh) all of β.
  Rows rows{};
  const double* coef = nullptr;
};

class Shard final : public Holder {
 public:
  Shard(Gram& gram, const Problem& problem, Team& team, const Whole* whole = nullptr);

  Precision precision() const override { return precision_; }
  int groups() const override { return groups_; }
  Index active_positions() const override { return std::ssize(active_); }
  Index active_variables() const override { return std::ssize(active_) * problem_.layers; }
  Index support() const override { return support_; }
  Index free() const override { return free_; }
  double coefficient_norm() const override { return std::sqrt(std::max(0.0, squared_norm_)); }
  Index depth() const override { return std::ssize(levels_); }

  Survey survey(Index count) override;
  std::vector<Member> members(std::vector<Index> ids) override;
  Gram& gram() override { return gram_; }
  void move(const std::vector<Member>& members, const InnerResult& result) override;

  double plan_shrinking() override;
  // A part always makes a level, if only an empty one, so that all parts have the same depth.
  bool shrink(const Survey& survey, double violation) override;
  bool restore() override;
  void restore_doubtful(const Multipliers& multipliers, Drift drift) override;
  Drift drift() override;
  double allowance(Index level) const override;
  double level_violation() const override { return levels_.back().violation; }

  bool recheck(const Multipliers& multipliers, double allowed) override;
  void refresh() override;
  double objective() override;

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
  Index terms(const std::vector<Index>& sources) const {
    return whole_ ? whole_->rows.size() : std::ssize(sources);
  }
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
  const Whole* const whole_;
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
  bool cold_;              // β started at 0, and no level has been planned yet
  bool sampling_ = false;  // the planned level ranks the variables at random
  Rank limits_[2][2];      // as planned

  std::vector<float> error_;  // by position: a bound on the error of Kβ at the last recheck
  bool moved_since_recheck_ = true;
};

}  // namespace fastsvm
