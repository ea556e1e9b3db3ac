#include "probability/folds.hpp"

#include "simd/dispatch.hpp"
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

// The rows are followed by an unbounded slack, which stands in for the constraint if there is no
// intercept, and by padding. Neither has kernel values.
template <class T>
class Folds {
 public:
  Folds(Gram& gram, const std::vector<FoldRow>& rows, const FoldRules& rules, Team& team)
      : rows_(rows),
        rules_(rules),
        count_(std::ssize(rows)),
        size_(round_up(count_ + 1, simd::kGroupPadding)),
        diagonal_(size_) {
    std::vector<Index> samples(size_, rows.back().sample);
    std::ranges::transform(rows, samples.begin(), &FoldRow::sample);
    gram.block<T>(samples, q_, team);
    double squared_norm = 0;
    for (Index k = 0; k < size_; ++k) {
      std::fill(q_[k] + (k < count_ ? count_ : 0), q_[k] + size_, T{0});
      diagonal_[k] = q_[k][k];
      largest_kernel_ = std::max(largest_kernel_, std::abs(diagonal_[k]));
      if (k >= count_ || rows[k].coef == 0) continue;
      support_.push_back(k);
      squared_norm += rows[k].coef * rows[k].coef;
    }
    noise_ = std::numeric_limits<T>::epsilon() * std::sqrt(squared_norm) * largest_kernel_;
    std::ranges::sort(support_, std::greater(),
                      [&](Index k) { return std::pair(rows[k].label * rows[k].score, k); });
  }

  bool accurate() const { return noise_ < rules_.tol / 30; }

  // Writes the scores of the fold's rows, unless it is left without a model.
  bool solve(Index fold, double* scores) const {
    Buffer<T> rounded(3 * size_);
    Buffer<double> exact(3 * size_, 0.0);
    double *value = &exact[0], *lower = &exact[size_], *upper = &exact[2 * size_];
    for (Index k = 0; k < count_; ++k) {
      if (rows_[k].fold == fold) continue;
      value[k] = rows_[k].coef;
      (rows_[k].label > 0 ? upper : lower)[k] = rows_[k].label * rows_[k].cap;
    }
    if (rules_.intercept) {
      balance(value);
    } else {
      lower[count_] = -kInfinity, upper[count_] = kInfinity;
    }
    simd::Subproblem<T> p{};
    p.groups = 1, p.starts[1] = size_;
    p.q = q_.rows(), p.diagonal = diagonal_.data(), p.gradient = &rounded[0];
    p.rise_barrier = &rounded[size_], p.fall_barrier = &rounded[2 * size_];
    p.value = value, p.lower = lower, p.upper = upper;
    p.least_curvature = std::max(largest_kernel_ * std::numeric_limits<T>::epsilon(),
                                 std::sqrt(std::numeric_limits<T>::min()));
    start(p);

    Index allowed = kStepsOfRow * size_;
    if (rules_.max_iter >= 0) allowed = std::min(allowed, rules_.max_iter);
    if (simd::ops<simd::SmoOps<T>>().run(p, rules_.tol, allowed).steps >= allowed) return false;
    const bool has_model = std::any_of(value, value + count_, [](double v) { return v != 0; });
    if (rules_.intercept && !has_model) return true;
    const double shift = rules_.intercept ? multiplier(p) : 0;
    for (Index k = 0; k < count_; ++k) {
      if (rows_[k].fold != fold) continue;
      scores[k] = p.gradient[k] + rows_[k].label - shift;
      if (!std::isfinite(scores[k])) return false;
    }
    return true;
  }

 private:
  // Restores Σβ = 0 by shrinking the heavier class's support vectors, widest margin first.
  void balance(double* value) const {
    double excess = 0;
    for (Index k : support_) excess += value[k];
    for (Index k : support_) {
      if (value[k] * excess <= 0) continue;
      const bool whole = std::abs(value[k]) <= std::abs(excess) * (1 + 1e-9);
      const double cut = whole ? value[k] : excess;
      value[k] -= cut, excess -= cut;
    }
  }

  // The gradient is the score less the label. The full model's intercept stays in it.
  void start(const simd::Subproblem<T>& p) const {
    std::vector<simd::Entry<T>> terms;
    for (Index k : support_) {
      const T change = static_cast<T>(p.value[k] - rows_[k].coef);
      if (change != 0) terms.push_back({static_cast<std::int32_t>(k), change});
    }
    Buffer<double> sums(size_, 0.0);
    for (Index k = 0; k < count_; ++k) sums[k] = rows_[k].score - rows_[k].label;
    for (Index first = 0; first < std::ssize(terms); first += kChunk) {
      const Index count = std::min(kChunk, std::ssize(terms) - first);
      simd::ops<simd::TileOps<T>>().accumulate(p.q, &terms[first], count, size_, sums.data());
    }
    for (Index k = 0; k < size_; ++k) p.gradient[k] = static_cast<T>(sums[k]), p.set_barriers(k);
  }

  // The middle of the gap between the variables that can rise and those that can fall.
  double multiplier(const simd::Subproblem<T>& p) const {
    T lowest = std::numeric_limits<T>::infinity(), highest = -lowest;
    for (Index k = 0; k < count_; ++k) {
      lowest = std::min(lowest, p.gradient[k] + p.rise_barrier[k]);
      highest = std::max(highest, p.gradient[k] - p.fall_barrier[k]);
    }
    return (double{lowest} + highest) / 2;
  }

  const std::vector<FoldRow>& rows_;
  const FoldRules& rules_;
  const Index count_, size_;
  RowBlock<T> q_;
  Buffer<T> diagonal_;
  std::vector<Index> support_;
  T largest_kernel_ = 0;
  double noise_ = 0;  // of a score, from rounding
};

template <class T>
bool score_in(Gram& gram, std::vector<FoldRow>& rows, const FoldRules& rules, Team& team) {
  const Folds<T> folds(gram, rows, rules, team);
  if (!folds.accurate()) return false;
  std::vector<double> scores(rows.size());
  std::ranges::transform(rows, scores.begin(), &FoldRow::score);
  std::atomic<bool> solved{true};
  team.for_each(rules.folds, 0.5 * rows.size() * rows.size(), [&](Index fold) {
    if (solved && !folds.solve(fold, scores.data())) solved = false;
  });
  for (std::size_t k = 0; k < rows.size(); ++k) rows[k].score = scores[k];
  return solved;
}

}  // namespace

bool score_folds(Gram& gram, std::vector<FoldRow>& rows, const FoldRules& rules, Team& team,
                 Monitor& monitor) {
  const Precision precision = gram.first_precision();
  const Index size = std::ssize(rows);
  const double block = gram.product_cost(precision) * size * size / 2;
  const bool pays = block <= kOverheadOfRow * size + kOverheadOfProblem;
  const bool linear = gram.spec().kind == KernelSpec::Kind::linear;
  const Index largest = linear ? kLargestLinear : kLargestWorkingSet;
  if (size == 0 || size > largest || !pays || monitor.out_of_time()) return false;
  return precision == Precision::single ? score_in<float>(gram, rows, rules, team)
                                        : score_in<double>(gram, rows, rules, team);
}

}  // namespace fastsvm
