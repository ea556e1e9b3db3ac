#include "linear/descent.hpp"

#include <numeric>

#include "linear/random.hpp"

namespace fastsvm::linear {
namespace {

using simd::Sweep;

// As in successive over-relaxation, any factor below 2 still gains, and a modest one gains most.
constexpr double kOverRelaxation = 1.3;

using Tallies = std::array<simd::Tally, kBundle>;

class Descent {
 public:
  Descent(const Rows& rows, const Vector& norms, std::span<const Problem> problems,
          const Goal& goal, Context context, std::span<Solution> solutions)
      : rows_(rows),
        problems_(problems),
        goal_(goal),
        context_(context),
        solutions_(solutions),
        n_(rows.count()),
        count_(std::ssize(problems)),
        lanes_(count_ > 1 ? kBundle : 1),
        cells_(n_ * Sweep::kFields * lanes_, 0.0),
        w_(rows.width() * lanes_, 0.0),
        order_(n_),
        sweep_{cells_.data(),      norms.data(), w_.data(),       problems[0].epsilon,
               problems[0].smooth, kInfinity,    kOverRelaxation, true},
        visit_(count_ > 1 ? rows.ops().bundle_sweep : rows.ops().sweep),
        piece_(rows.between_checks()) {}

  void run(double budget) {
    load();
    Random random(goal_.seed);
    Patience patience(budget, goal_.tol);
    Solution& first = solutions_[0];
    double passes = 0, checked = kInfinity, passes_at_check = 0;
    for (bool over = context_.exhausted(goal_, first); !over;) {
      random.shuffle(order_.data(), active_);
      passes += (active_ + 20.0) / (n_ + 20.0);
      const double estimate = pass();
      first.iterations = static_cast<Index>(std::ceil(passes));
      first.error = estimate;
      over = context_.exhausted(goal_, first);
      // Rows that left may have to return, so all are checked whenever much has changed.
      const bool due = estimate <= goal_.tol || (active_ < n_ / 2 && estimate < checked / 100) ||
                       passes > passes_at_check + 10;
      if (over || due) {
        checked = check();
        passes += 0.25;
        passes_at_check = passes;
        if (checked <= goal_.tol) break;
      }
      if (!over && patience.lost(passes, due ? checked : estimate)) {
        if (!due && count_ > 1) check();  // the others are judged by where they are now
        first.status = Status::stalled;
        first.error = kInfinity;  // no more than an estimate
        break;
      }
    }
    unload();
  }

 private:
  double& cell(Index i, Sweep::Field field, Index k) {
    return cells_[(i * Sweep::kFields + field) * lanes_ + k];
  }

  void load() {
    for (Index i = 0; i < n_; ++i) {
      bool moved = false;
      for (Index k = 0; k < count_; ++k) {
        const Problem& problem = problems_[k];
        cell(i, Sweep::kTarget, k) = problem.target[i];
        cell(i, Sweep::kLower, k) = problem.lower[i];
        cell(i, Sweep::kUpper, k) = problem.upper[i];
        cell(i, Sweep::kWeight, k) = problem.weight[i];
        if (solutions_[k].beta.empty()) continue;
        moved |= (cell(i, Sweep::kBeta, k) = solutions_[k].beta[i]) != 0;
      }
      const auto add = count_ > 1 ? rows_.ops().bundle_add : rows_.ops().add;
      if (moved) add(rows_.view(), {nullptr, i, i + 1}, &cell(i, Sweep::kBeta, 0), w_.data());
    }
    if (problems_[0].free_intercepts) std::fill(w_.begin() + rows_.features(), w_.end(), 0.0);
    std::iota(order_.begin(), order_.end(), 0);
    active_ = n_;
    if (!solutions_[0].beta.empty()) check();
  }

  void unload() {
    const Status status = solutions_[0].status;
    for (Index k = 0; k < count_; ++k) {
      Solution& solution = solutions_[k];
      solution.w.resize(rows_.width());
      solution.beta.resize(n_);
      solution.iterations = solutions_[0].iterations;
      solution.status = solution.error <= goal_.tol ? Status::optimal : status;
      for (Index i = 0; i < n_; ++i) solution.beta[i] = cell(i, Sweep::kBeta, k);
    }
    for (Index j = 0; j < rows_.width(); ++j) {
      for (Index k = 0; k < count_; ++k) solutions_[k].w[j] = w_[j * lanes_ + k];
    }
  }

  // Steps on every active row. Returns the error as the rows saw it, each before its own step.
  double pass() {
    Tallies tallies{};
    Index kept = 0;
    for (Index first = 0; first < active_; first += piece_) {
      context_.team.check();
      if (context_.monitor.out_of_time()) return kInfinity;
      Index* piece = order_.data() + first;
      const Index stay =
          visit_(rows_.view(), sweep_, piece, std::min(piece_, active_ - first), tallies.data());
      if (kept < first) std::copy_n(piece, stay, order_.data() + kept);
      kept += stay;
    }
    active_ = kept;
    if (problems_[0].free_intercepts) move_multipliers();
    double worst = 0;
    for (Index k = 0; k < count_; ++k) {
      dual_[k] += tallies[k].progress;
      worst = std::max(worst, error(tallies[k], dual_[k] + tallies[k].gap));
    }
    set_slack(tallies);
    return worst;
  }

  // An intercept's weight is its multiplier plus bias·(Σ sign·β - total).
  void move_multipliers() {
    infeasibility_ = 0;
    for (Index g = 0; g < rows_.view().intercepts; ++g) {
      double& weight = w_[rows_.features() + g];
      const double excess = weight - multipliers_[g];
      multipliers_[g] = weight;
      weight += excess;
      infeasibility_ += std::abs(excess * rows_.view().bias);
    }
  }

  void set_slack(const Tallies& tallies) {
    sweep_.slack = 0;
    for (const simd::Tally& tally : tallies) {
      sweep_.slack = std::max(sweep_.slack, 0.3 * tally.violation + 1e-300);
    }
  }

  double error(const simd::Tally& tally, double primal) const {
    if (!goal_.by_violation) return relative_gap(tally.gap, primal);
    return (tally.violation + infeasibility_) * goal_.tol /
           goal_.allowed_violation(rows_, w_.data());
  }

  // Measures every problem's true error, on all threads, and picks the active rows anew.
  double check() {
    Sweep measure = sweep_;
    measure.update = false;
    std::iota(order_.begin(), order_.end(), 0);
    const Index pieces = ceil_div(n_, piece_);
    std::vector<Tallies> parts(pieces);
    std::vector<Index> stay(pieces);
    context_.team.for_each(pieces, [&](Index p) {
      stay[p] = visit_(rows_.view(), measure, order_.data() + p * piece_,
                       std::min(piece_, n_ - p * piece_), parts[p].data());
    });
    Tallies tallies{};
    active_ = 0;
    for (Index p = 0; p < pieces; ++p) {
      const Index* piece = order_.data() + p * piece_;
      if (active_ < p * piece_) std::copy_n(piece, stay[p], order_.data() + active_);
      active_ += stay[p];
      for (Index k = 0; k < count_; ++k) tallies[k] += parts[p][k];
    }
    std::array<double, kBundle> squares{};
    for (Index j = 0; j < w_.size(); j += lanes_) {
      for (Index k = 0; k < lanes_; ++k) squares[k] += w_[j + k] * w_[j + k];
    }
    double worst = 0;
    for (Index k = 0; k < count_; ++k) {
      const double primal = squares[k] / 2 + tallies[k].loss;
      dual_[k] = primal - tallies[k].gap;
      worst = std::max(worst, solutions_[k].error = error(tallies[k], primal));
    }
    set_slack(tallies);
    return worst;
  }

  const Rows& rows_;
  const std::span<const Problem> problems_;
  const Goal& goal_;
  const Context context_;
  const std::span<Solution> solutions_;
  const Index n_, count_, lanes_;
  Buffer<double> cells_, w_;
  std::vector<Index> order_;  // the active rows come first
  Index active_ = 0;
  Sweep sweep_;
  const decltype(simd::RowOps::sweep) visit_;
  const Index piece_;  // rows visited between two looks at the clock
  std::array<double, kBundle> dual_{};
  std::array<double, 2> multipliers_{};
  double infeasibility_ = 0;
};

}  // namespace

void descend(const Rows& rows, const Vector& norms, std::span<const Problem> problems,
             const Goal& goal, double budget, Context context, std::span<Solution> solutions) {
  Descent(rows, norms, problems, goal, context, solutions).run(budget);
}

}  // namespace fastsvm::linear
