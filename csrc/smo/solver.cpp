// The outer loop: choose a working set, optimise it, update the gradient, and know when to stop.
#include "smo/solver.hpp"

#include <optional>

#include "smo/selection.hpp"
#include "smo/shard.hpp"

namespace fastsvm {
namespace {

// The inner solver goes this far below the target, so that what follows seldom undoes it.
constexpr double kOvershoot = 0.75;

// A working set that lacks other violators is solved only until its violation has fallen to this
// fraction: less if it lacks active ones, more if only positions that are set aside.
constexpr double kPartialReduction = 0.08, kWholeReduction = 0.03;

// Nanoseconds, as estimated, after which a round ends and limits are looked at.
constexpr double kLongestRound = 2e7;

// Looks at the violation, in a row and near the noise, that may find it no lower.
constexpr int kIdleLooks = 50;

class Solver {
 public:
  Solver(Holder& holder, const KernelSpec& kernel, const Problem& problem, const Stopping& stopping,
         Team& team, Monitor& monitor)
      : stopping_(stopping),
        team_(team),
        monitor_(monitor),
        constrained_(problem.group != nullptr),
        anchored_(problem.anchor != nullptr),
        screens_(!stopping.fitted && stopping.certify && kernel.exponential()),
        patience_(10'000'000 + 10'000 * std::ssize(problem.samples)),
        precision_(holder.precision()),
        shard_(holder),
        inner_(constrained_, team) {
    solution_.objective = shard_.objective();
  }

  Solution run() {
    std::optional<Status> status;
    while (!(status = advance())) team_.check();
    solution_.status = *status;
    if (shard_.depth() == 0 && !screened_) solution_.objective = shard_.objective();
    if (!constrained_) solution_.multipliers = {};
    return std::move(solution_);
  }

 private:
  // Looks at the active variables and does the next thing, or says why to stop.
  std::optional<Status> advance() {
    const Survey survey = shard_.survey(plan().candidates);
    if (!survey.finite) return overflowed();
    const Gap gap(survey, shard_.groups(), constrained_);
    const double scale = stopping_.margin_relative ? std::min(1.0, std::abs(gap.margin)) : 1;
    const double tolerance = stopping_.tol * scale, target = reachable(tolerance);
    report(gap, scale);

    if (solution_.objective <= stopping_.objective_floor) {
      return fresh_ ? Status::objective_floor : use_float64();
    }
    if (gap.violation <= target) return conclude(gap, tolerance);

    // If the certificate failed, resuming refines the answer, unless rounding always undoes it.
    if (std::exchange(rechecked_, false) && ++failed_certificates_ % 5 == 0) return give_up();
    if (is_stuck(gap.violation)) return give_up();
    const bool out_of_steps = steps_left() <= 0;
    if (out_of_steps || solution_.iterations >= patience_) {
      if (shard_.restore()) return {};
      return out_of_steps ? Status::iteration_limit : Status::stalled;
    }
    if (monitor_.out_of_time() && solution_.iterations > 0) return Status::time_limit;
    if (shard_.restore_if_due(gap.violation, target)) return {};
    if (stopping_.shrinking && shard_.shrink_if_due(survey, gap.violation)) return {};
    return round(survey, gap.violation, target);
  }

  // The active variables are optimal. It remains to show that the others are, and in float64.
  std::optional<Status> conclude(const Gap& gap, double tolerance) {
    if (shard_.depth() == 1 && screens_) {
      shard_.restore_doubtful(gap.multipliers, shard_.drift());
      screened_ = true;
      return {};
    }
    if (shard_.restore()) return {};
    if (gap.violation > tolerance) return give_up();
    rechecked_ = needs_certificate(tolerance) && shard_.recheck(gap.multipliers, tolerance / 2);
    return rechecked_ ? std::nullopt : std::optional(Status::optimal);
  }

  std::optional<Status> round(const Survey& survey, double violation, double target) {
    const Plan sizes = plan();
    std::vector<Member> members = shard_.members(selection_.choose(survey, sizes.members));

    const double digits = precision_ == Precision::single ? 0x1p-20 : 0x1p-49;
    const double reduction =
        !sizes.everything ? kPartialReduction : (shard_.depth() > 0 ? kWholeReduction : digits);
    const double allowance = shard_.depth() > 0 ? shard_.allowance(0) : kInfinity;
    const InnerGoal goal{std::max(kOvershoot * target, reduction * violation), steps_left(),
                         std::min(allowance, kLongestRound),
                         solution_.objective - stopping_.objective_floor};
    const InnerResult result =
        inner_.solve(shard_.gram(), members, precision_, goal, sizes.everything);
    if (result.largest_kernel == kInfinity) return overflowed();
    largest_kernel_ = std::max(largest_kernel_, result.largest_kernel);
    solution_.iterations += result.steps;
    solution_.objective -= result.decrease;
    if (result.moved == 0) return give_up();

    const Index before = bounded();
    shard_.move(members, result);
    last_round_ = {std::max<Index>(0, bounded() - before), 2.0 * result.steps / result.moved};
    selection_.remember(members);
    fresh_ = false;
    return {};
  }

  Index bounded() const { return shard_.support() - shard_.free(); }
  Plan plan() const {
    return Plan(shard_.active_variables(), shard_.free(), shard_.groups(), last_round_);
  }

  Index steps_left() const {
    return stopping_.max_iter >= 0 ? stopping_.max_iter - solution_.iterations : patience_;
  }

  // Kβ is a sum of terms that cancel, so it cannot be known much closer than this.
  double noise() const {
    const double rounding = precision_ == Precision::single ? 0x1p-24 : 0x1p-53;
    return rounding * shard_.coefficient_norm() * largest_kernel_;
  }

  // Near the noise, steps can be too short for β or Kβ to register, and then repeat for ever.
  bool is_stuck(double violation) {
    if (precision_ == Precision::single) return false;
    const bool restored = shard_.depth() < std::exchange(last_depth_, shard_.depth());
    if (restored) least_violation_ = violation;
    if (violation > 100 * noise() || violation < 0.9 * least_violation_) {
      least_violation_ = violation, idle_looks_ = 0;
    }
    return ++idle_looks_ % kIdleLooks == 0;
  }

  // The certificate can refine a float answer to well below its noise, but not without limit.
  double reachable(double tolerance) const {
    if (precision_ == Precision::full) return std::max(tolerance, noise() / 16);
    return noise() > 30 * tolerance ? 4 * noise() : tolerance;
  }

  bool needs_certificate(double tolerance) const {
    const bool rough = precision_ == Precision::single || anchored_ || screened_;
    return stopping_.certify && (rough || noise() * 1e5 > tolerance);
  }

  std::optional<Status> use_float64() {
    precision_ = Precision::full;
    shard_.refresh();
    solution_.objective = shard_.objective();
    fresh_ = true;
    return {};
  }

  // No progress is possible in this precision, among the active variables.
  std::optional<Status> give_up() {
    if (precision_ == Precision::single) return use_float64();
    if (shard_.depth() == 0) return Status::stalled;
    while (shard_.restore()) continue;
    return ++stalls_ < 4 ? std::nullopt : std::optional(Status::stalled);
  }

  std::optional<Status> overflowed() {
    if (precision_ == Precision::full) throw_overflow();
    return use_float64();
  }

  void report(const Gap& gap, double scale) {
    solution_.multipliers = gap.multipliers;
    solution_.violation = gap.violation > 0 ? gap.violation / scale : 0;
    monitor_.violation.store(solution_.violation, std::memory_order_relaxed);
    monitor_.support.store(shard_.support(), std::memory_order_relaxed);
    if (!stopping_.history) return;
    const double iterations = static_cast<double>(solution_.iterations);
    auto& history = solution_.history;
    if (!history.empty() && history.back()[0] == iterations) history.pop_back();
    history.push_back({iterations, solution_.violation, solution_.objective});
  }

  const Stopping& stopping_;
  Team& team_;
  Monitor& monitor_;
  const bool constrained_, anchored_;
  const bool screens_;    // positions that provably do not violate may be left stale
  const Index patience_;  // steps after which a problem counts as stalled
  Precision precision_;
  Holder& shard_;
  Selection selection_;
  InnerSolver inner_;
  Solution solution_;
  LastRound last_round_;

  double largest_kernel_ = 0;
  bool screened_ = false;               // some positions have been left stale
  bool fresh_ = false;                  // Kβ has been recomputed in float64 since the last move
  bool rechecked_ = false;              // the last thing done was a recheck
  double least_violation_ = kInfinity;  // since the last restore
  Index last_depth_ = 0;
  int failed_certificates_ = 0, stalls_ = 0, idle_looks_ = 0;
};

}  // namespace

Solution solve(Holder& holder, const KernelSpec& kernel, const Problem& problem,
               const Stopping& stopping, Team& team, Monitor& monitor) {
  return Solver(holder, kernel, problem, stopping, team, monitor).run();
}

std::vector<Solution> solve(Gram& gram, const std::vector<Problem>& problems,
                            const Stopping& stopping, Team& team, Monitor& monitor) {
  // Largest first, so that the last problems to finish are short ones.
  std::vector<Index> order = first_indices(std::ssize(problems));
  std::ranges::stable_sort(order, std::greater(),
                           [&](Index k) { return problems[k].samples.size(); });
  double nanoseconds = 0;
  for (const Problem& problem : problems) nanoseconds += 500.0 * problem.samples.size();

  gram.prepare(team);
  std::vector<Solution> solutions(problems.size());
  team.for_each(std::ssize(problems), nanoseconds, [&](Index k) {
    const Problem& problem = problems[order[k]];
    Shard shard(gram, problem, team);
    solutions[order[k]] = solve(shard, gram.spec(), problem, stopping, team, monitor);
    ++monitor.solved;
  });
  return solutions;
}

}  // namespace fastsvm
