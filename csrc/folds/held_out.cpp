#include "folds/held_out.hpp"

#include "folds/shared_block.hpp"
#include "smo/working_set.hpp"

namespace fastsvm {
namespace {

// The block has values that the general solver would not compute. That pays while they cost less
// than its overhead, in nanoseconds for each row and for each problem.
constexpr double kOverheadOfRow = 1500, kOverheadOfProblem = 3e5;
// The linear kernel's general solver needs no kernel values, so it wins sooner.
constexpr Index kLargestLinear = 600;

// SMO alone is slow on an ill-conditioned problem, so it gets this many steps for each row.
constexpr Index kStepsOfRow = 10;

// The full model's intercept stays in Kβ throughout, where it only moves the multiplier.
class Folds {
 public:
  Folds(const std::vector<FoldRow>& rows, const FoldRules& rules)
      : rows_(rows), rules_(rules), group_(rows.size()) {
    for (const FoldRow& row : rows) {
      if (row.coef != 0) support_.push_back(std::ssize(samples));
      samples.push_back(row.sample);
      coef_.push_back(row.coef);
      linear_.push_back(-row.label);
      scores.push_back(row.score);
      squared_norm += row.coef * row.coef;
    }
    std::ranges::sort(support_, std::greater(),
                      [&](Index k) { return std::pair(rows[k].label * rows[k].score, k); });
  }

  // Writes the scores of the fold's rows, unless it is left without a model.
  template <class T>
  bool solve(const SharedBlock<T>& block, Index fold) {
    const Index size = std::ssize(rows_);
    std::vector<double> beta(size), lower(size), upper(size), fitted(size);
    for (Index k = 0; k < size; ++k) {
      fitted[k] = rows_[k].score;
      if (rows_[k].fold == fold) continue;
      beta[k] = rows_[k].coef;
      (rows_[k].label > 0 ? upper : lower)[k] = rows_[k].label * rows_[k].cap;
    }
    if (rules_.intercept) balance(beta);
    Problem p{samples, 1, size, linear_.data(), lower.data(), upper.data(), beta.data()};
    p.group = rules_.intercept ? group_.data() : nullptr;
    p.anchor = coef_.data(), p.fitted = fitted.data();
    const Index steps = kStepsOfRow * (size + 16);
    const Solution solution =
        block.solve(p, rules_.tol, rules_.max_iter < 0 ? steps : std::min(steps, rules_.max_iter));
    if (solution.status != Status::optimal) return false;
    if (rules_.intercept && std::ranges::count(beta, 0.0) == size) return true;
    for (Index k = 0; k < size; ++k) {
      if (rows_[k].fold == fold) scores[k] = fitted[k] - solution.multipliers[0];
    }
    return true;
  }

  std::vector<Index> samples;
  std::vector<double> scores;
  double squared_norm = 0;

 private:
  // Restores Σβ = 0 by shrinking the heavier class's support vectors, widest margin first.
  void balance(std::vector<double>& beta) const {
    double excess = 0;
    for (Index k : support_) excess += beta[k];
    for (Index k : support_) {
      if (beta[k] * excess <= 0) continue;
      const double cut = std::abs(beta[k]) <= std::abs(excess) * (1 + 1e-9) ? beta[k] : excess;
      beta[k] -= cut, excess -= cut;
    }
  }

  const std::vector<FoldRow>& rows_;
  const FoldRules& rules_;
  const std::vector<std::int8_t> group_;
  std::vector<double> coef_, linear_;
  std::vector<Index> support_;
};

}  // namespace

bool score_folds(Gram& gram, std::vector<FoldRow>& rows, const FoldRules& rules, Team& team,
                 Monitor& monitor) {
  const Precision precision = gram.first_precision();
  const Index size = std::ssize(rows);
  const double block_cost = gram.product_cost(precision) * size * size / 2;
  const bool pays = block_cost <= kOverheadOfRow * size + kOverheadOfProblem;
  const bool linear = gram.spec().kind == KernelSpec::Kind::linear;
  const Index largest = linear ? kLargestLinear : kLargestWorkingSet;
  if (size == 0 || size > largest || !pays || monitor.out_of_time()) return false;

  Folds folds(rows, rules);
  std::atomic<bool> solved{false};
  with_shared_block(gram, folds.samples, team, [&]<class T>(const SharedBlock<T>& block) {
    const double terms = std::sqrt(folds.squared_norm) * block.largest_kernel();
    solved = std::numeric_limits<T>::epsilon() * terms < rules.tol / 30;
    team.for_each(rules.folds, 0.5 * size * size, [&](Index fold) {
      if (solved && !folds.solve(block, fold)) solved = false;
    });
  });
  for (Index k = 0; k < size; ++k) rows[k].score = folds.scores[k];
  return solved;
}

}  // namespace fastsvm
