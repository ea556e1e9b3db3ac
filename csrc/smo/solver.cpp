// The outer loop: choose a working set, optimise it, update the gradient, and know when to stop.
#include "smo/solver.hpp"

#include <optional>

#include "smo/shard.hpp"
#include "smo/tune.hpp"

namespace fastsvm {
namespace {

// The violation of the KKT conditions, and the multipliers that halve it.
struct Gap {
  Gap(const Survey& survey, int groups, bool constrained) {
    for (int g = 0; g < groups; ++g) {
      const auto worst = [&](Side side) {
        const auto& candidates = survey.worst[g][side];
        return std::min(candidates.empty() ? kInfinity : candidates[0].key,
                        constrained ? kInfinity : 0);
      };
      const double low = worst(kRising), high = -worst(kFalling);
      violation = std::max(violation, high - low);
      const bool has_low = low<kInfinity, has_high = high> - kInfinity;
      multipliers[g] = has_low && has_high ? (low + high) / 2 : has_low ? low : has_high ? high : 0;
    }
    margin = groups == 2 ? (multipliers[0] - multipliers[1]) / 2 : multipliers[0];
  }

  double violation = 0, margin;
  Multipliers multipliers{};
};

class Solver {
 public:
  Solver(Gram& gram, const Problem& problem, const Stopping& stopping, Team& team, Monitor& monitor)
      : gram_(gram),
        stopping_(stopping),
        team_(team),
        monitor_(monitor),
        constrained_(problem.group != nullptr),
        anchored_(problem.anchor != nullptr),
        patience_(30'000'000 + 3000 * std::ssize(problem.samples)),
        precision_(gram.first_precision()),
        shard_(gram, problem, precision_, team),
        inner_(gram, constrained_, team) {
    solution_.objective = shard_.objective();
  }

  Solution run() {
    std::optional<Status> status;
    while (!(status = advance())) team_.check();
    solution_.status = *status;
    if (shard_.depth() == 0 && !screens()) solution_.objective = shard_.objective();
    if (!constrained_) solution_.multipliers = {};
    return std::move(solution_);
  }

 private:
  // Looks at the active variables and does the next thing, or says why to stop.
  std::optional<Status> advance() {
    const Index size = working_set_size();
    const bool everything = shard_.active_variables() <= size;
    const Survey survey = shard_.survey(everything ? size : newcomers() / (2 * shard_.groups()));
    if (!survey.finite) return overflowed();
    const Gap gap(survey, shard_.groups(), constrained_);
    const double scale = stopping_.margin_relative ? std::min(1.0, std::abs(gap.margin)) : 1;
    const double tolerance = stopping_.tol * scale, target = reachable(tolerance);
    report(gap, scale);

    if (solution_.objective <= stopping_.objective_floor) {
      if (fresh_) return Status::objective_floor;
      return use_float64();
    }
    if (gap.violation <= target) {
      if (shard_.depth() == 1 && screens()) {
        shard_.restore_doubtful(gap.multipliers);
        return restored();
      }
      if (shard_.restore()) return restored();
      if (gap.violation > tolerance) return give_up();
      if (!needs_certificate(tolerance) || !shard_.recheck(gap.multipliers, tolerance / 2)) {
        return Status::optimal;
      }
      rechecked_ = true;
      return {};
    }
    gaps_.resize(shard_.depth());
    if (!gaps_.empty() && gap.violation < TUNE(THETA, 0) * gaps_.back() &&
        gap.violation > TUNE(NEAR, 10) * target && shard_.restore())
      return restored();
    // The certificate failed. Resuming refines the answer, unless rounding undoes it every time.
    if (std::exchange(rechecked_, false) && ++failed_certificates_ % 5 == 0) return give_up();

    const bool out_of_steps = stopping_.max_iter >= 0 && solution_.iterations >= stopping_.max_iter;
    if (out_of_steps || solution_.iterations >= patience_) {
      if (shard_.restore()) return {};
      return out_of_steps ? Status::iteration_limit : Status::stalled;
    }
    if (monitor_.out_of_time() && solution_.iterations > 0) return Status::time_limit;
    return round(survey, gap, target, size);
  }

  std::optional<Status> round(const Survey& survey, const Gap& gap, double target, Index size) {
    std::vector<Index> ids = choose(survey, size);
    if (stopping_.shrinking && unshrunk_work_ > TUNE(SHRINKWORK, 1e5)) {
      unshrunk_work_ = 0;
      while (shard_.shrink(TUNE(LEAST, 256), ids) && TUNE(AGAIN, 0)) {
      }
      gaps_.resize(shard_.depth(), gap.violation);
    }
    const bool everything = shard_.active_variables() <= size;
    if (everything) ids = choose(shard_.survey(size), size);
    members_ = shard_.members(std::move(ids));

    // A working set that lacks the other violators is not worth solving closely.
    const double inner_tolerance = std::max(
        TUNE(FLOOR, 0.7) * target,
        (everything ? shard_.depth() > 0 ? TUNE(WHOLE, 0) : 0 : TUNE(INNER, 0.2)) * gap.violation);
    const Index most_steps =
        stopping_.max_iter >= 0 ? stopping_.max_iter - solution_.iterations : patience_;
    const double digits = precision_ == Precision::single ? 0x1p-20 : 0x1p-49;
    const InnerGoal goal{std::max(inner_tolerance, digits * gap.violation), most_steps,
                         std::min(shard_.allowance(), 2e7),
                         solution_.objective - stopping_.objective_floor};
    const std::vector<Member> before = members_;
    const InnerResult result = inner_.solve(members_, precision_, goal);
    if (result.largest_kernel == kInfinity) return overflowed();
    largest_kernel_ = std::max(largest_kernel_, result.largest_kernel);
    solution_.iterations += result.steps;
    if (TUNE(PROXY, 0))
      gram_.add(((result.nanoseconds + 100.0 * members_.size() + 2e4) * TUNE(SERIAL, 1.6) +
                 3.0 * shard_.active_variables()) /
                (1.5 * gram_.product_cost(precision_)));
    solution_.objective -= result.decrease;

    const Index moved = shard_.move(members_);
    if (TUNE(TRACE, 0))
      std::fprintf(stderr, "d%ld active %ld q %zu moved %ld steps %ld sv %ld gap %.4g obj %.8g\n",
                   shard_.depth(), shard_.active_variables(), members_.size(), moved, result.steps,
                   shard_.support(), gap.violation, solution_.objective);
    if (moved == 0) return give_up();
    fresh_ = false;
    const double q = static_cast<double>(members_.size());
    const double work =
        (q * q + 1.0 * moved * shard_.active_variables()) * gram_.product_cost(precision_) +
        result.nanoseconds + 100 * q;
    unshrunk_work_ += work;
    Index to_bounds = 0;
    for (std::size_t k = 0; k < members_.size(); ++k)
      to_bounds += !members_[k].free() && members_[k].value != before[k].value;
    if (shard_.restore_overdue(work, to_bounds)) return restored();
    return {};
  }

  std::optional<Status> restored() {
    gaps_.resize(shard_.depth());
    unshrunk_work_ = kInfinity;
    return {};
  }

  Index newcomers() const {
    return std::min(TUNE(QMAX, 1536) / 2, TUNE(QA, 256) + TUNE(QB, 0.4) * shard_.free());
  }
  Index working_set_size() const {
    const Index size = std::min(TUNE(QMAX, 1536), TUNE(QC, 1.5) * newcomers() + shard_.free());
    return shard_.active_variables() <= std::min(TUNE(QMAX, 1536), TUNE(QD, 1.5) * size)
               ? std::max(size, shard_.active_variables())
               : size;
  }

  // The worst violators, and then members of the last working set, so that rounds do not undo each
  // other: its free variables first, the newest first.
  std::vector<Index> choose(const Survey& survey, Index size) {
    ++rounds_;
    std::vector<Index> ids;
    ids.reserve(size);
    const auto take = [&](Index id) {
      if (id >= std::ssize(chosen_in_))
        chosen_in_.resize(2 * id + 1), entered_in_.resize(2 * id + 1);
      const Index last = std::exchange(chosen_in_[id], rounds_);
      if (last != rounds_) ids.push_back(id);
    };
    for (const auto& sides : survey.worst) {
      for (const auto& candidates : sides) {
        for (const Candidate& c : candidates) take(c.id), entered_in_[c.id] = rounds_;
      }
    }
    std::vector<std::pair<Index, Index>> old;
    for (const Member& m : members_) {
      if (chosen_in_[m.id] == rounds_) continue;
      const Index age = rounds_ - entered_in_[m.id];
      old.emplace_back(m.free() ? age : TUNE(BOUNDAGE, 1000) * age, m.id);
    }
    const Index room = std::clamp<Index>(size - std::ssize(ids), 0, std::ssize(old));
    std::ranges::nth_element(old, old.begin() + room);
    for (Index k = 0; k < room; ++k) take(old[k].second);
    return ids;
  }

  // Kβ is a sum of terms of about this size, so it cannot be known much closer than this.
  double noise(Precision precision) const {
    return (precision == Precision::single ? 0x1p-24 : 0x1p-53) * shard_.coefficient_norm() *
           largest_kernel_;
  }
  // The certificate can refine a float answer to well below its noise, but not without limit.
  double reachable(double tolerance) const {
    const double floor = noise(precision_);
    if (precision_ == Precision::full) return std::max(tolerance, floor);
    return floor > 30 * tolerance ? 4 * floor : tolerance;
  }

  bool screens() const {
    return !stopping_.fitted && stopping_.certify && gram_.spec().exponential();
  }
  bool needs_certificate(double tolerance) const {
    if (!stopping_.certify) return false;
    if (precision_ == Precision::single || anchored_ || screens()) return true;
    return noise(Precision::full) * 1e5 > tolerance;
  }

  std::optional<Status> use_float64() {
    precision_ = Precision::full;
    shard_.refresh();
    solution_.objective = shard_.objective();
    fresh_ = true;
    return {};
  }

  // No progress is possible in this precision.
  std::optional<Status> give_up() {
    if (precision_ == Precision::single) return use_float64();
    if (shard_.restore()) {
      while (shard_.restore()) {
      }
      if (++stalls_ < 4) return {};
    }
    return Status::stalled;
  }

  std::optional<Status> overflowed() {
    if (precision_ == Precision::single) return use_float64();
    throw_overflow();
  }

  void report(const Gap& gap, double scale) {
    solution_.multipliers = gap.multipliers;
    solution_.violation = gap.violation > 0 ? gap.violation / scale : 0;
    monitor_.violation = solution_.violation;
    monitor_.support = shard_.support();
    if (!stopping_.history) return;
    const double iterations = static_cast<double>(solution_.iterations);
    auto& history = solution_.history;
    if (!history.empty() && history.back()[0] == iterations) history.pop_back();
    history.push_back({iterations, solution_.violation, solution_.objective});
  }

  Gram& gram_;
  const Stopping& stopping_;
  Team& team_;
  Monitor& monitor_;
  const bool constrained_, anchored_;
  const Index patience_;  // steps after which a problem counts as stalled
  Precision precision_;
  Shard shard_;
  InnerSolver inner_;
  Solution solution_;

  std::vector<Member> members_;                       // the last working set
  std::vector<std::int32_t> chosen_in_, entered_in_;  // by variable, as round numbers
  std::int32_t rounds_ = 0;
  double unshrunk_work_ = TUNE(FIRST, 0);  // nanoseconds since the last attempt to shrink
  double largest_kernel_ = 0;
  bool fresh_ = false;  // Kβ has been recomputed in float64 since the last move
  bool rechecked_ = false;
  std::vector<double> gaps_;
  int failed_certificates_ = 0, stalls_ = 0;
};

}  // namespace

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
    solutions[order[k]] = Solver(gram, problems[order[k]], stopping, team, monitor).run();
    ++monitor.solved;
  });
  return solutions;
}

}  // namespace fastsvm
