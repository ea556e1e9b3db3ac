#include "smo/working_set.hpp"

#include "simd/dispatch.hpp"
#include "smo/newton.hpp"

namespace fastsvm {
namespace {

constexpr Index kMostSlots = kLargestWorkingSet + 3 * simd::kGroupPadding;
static_assert(kMostSlots <= simd::kPlaces);

constexpr Index kPadding = -1, kSlack = -2;

// The members with each group padded to whole vectors by variables that cannot move.
//
// A problem without constraints gains an unbounded slack variable that the objective ignores, and
// one constraint. A step with the slack is then a step in a single variable, and pairs remain too.
std::vector<Member> lay_out(const std::vector<Member>& members, bool constrained, Index* starts,
                            int& groups) {
  std::vector<Member> slots;
  slots.reserve(members.size() + 3 * simd::kGroupPadding);
  groups = 0;
  starts[0] = 0;
  for (std::size_t k = 0; k < members.size(); ++k) {
    slots.push_back(members[k]);
    if (k + 1 < members.size() && members[k + 1].group == members[k].group) continue;
    const Index sample = members[k].sample;
    const std::int8_t group = members[k].group;
    if (!constrained) slots.push_back({kSlack, sample, 0, -kInfinity, kInfinity, 0, 0, 0, group});
    slots.resize(round_up(std::ssize(slots), simd::kGroupPadding),
                 {kPadding, sample, 0, 0, 0, members[k].gradient, 0, 1, group});
    starts[++groups] = std::ssize(slots);
  }
  return slots;
}

// Turns K into Q = diag(sign) K diag(sign) + diag(diagonal). The slack's sign is 0.
template <class T>
void apply_signs(const std::vector<Member>& slots, RowBlock<T>& q) {
  const Index size = std::ssize(slots);
  std::vector<T> signs(size);
  std::ranges::transform(slots, signs.begin(), &Member::sign);
  const bool flips = std::ranges::count(signs, -1) > 0;
  const Index slack = std::ranges::find(signs, 0) - signs.begin();
  for (Index s = 0; s < size; ++s) {
    T* row = q[s];
    if (flips || s == slack) {
      for (Index t = 0; t < size; ++t) row[t] *= signs[s] * signs[t];
    }
    if (slack < size) row[slack] = 0;
    row[s] += static_cast<T>(slots[s].diagonal);
  }
}

// How Kβ has changed at each member, from the block. Empty if a diagonal term is mixed into it.
template <class T>
std::vector<double> fitted_changes(const std::vector<Member>& slots, const simd::Subproblem<T>& p) {
  const Index size = std::ssize(slots);
  std::vector<simd::Entry<T>> terms;
  for (std::int32_t k = 0; k < size; ++k) {
    if (slots[k].diagonal != 0) return {};
    if (p.value[k] != slots[k].value)
      terms.push_back({k, static_cast<T>(p.value[k] - slots[k].value)});
  }
  std::vector<double> sums(size), changes;
  for (Index first = 0; first < std::ssize(terms); first += kChunk) {
    const Index count = std::min(kChunk, std::ssize(terms) - first);
    simd::ops<simd::TileOps<T>>().accumulate(p.q, &terms[first], count, size, sums.data());
  }
  for (Index k = 0; k < size; ++k) {
    if (slots[k].id >= 0) changes.push_back(slots[k].sign * sums[k]);
  }
  return changes;
}

template <class T>
double count_free(const simd::Subproblem<T>& p) {
  double free = 0;
  for (Index k = 0; k < p.starts[p.groups]; ++k) free += p.free(k);
  return free;
}

// Nanoseconds for a factorisation, and for steps that fix a tenth of the free variables.
double newton_price(double free) {
  return newton_setup_cost(free) + 0.1 * free * newton_step_cost(free);
}

}  // namespace

InnerResult InnerSolver::solve(Gram& gram, std::vector<Member>& members, Precision precision,
                               const InnerGoal& goal, bool want_fitted) {
  if (precision == Precision::single && gram.first_precision() == Precision::single) {
    return solve_in(gram, members, single_block_, goal, want_fitted);
  }
  return solve_in(gram, members, double_block_, goal, want_fitted);
}

template <class T>
InnerResult InnerSolver::solve_in(Gram& gram, std::vector<Member>& members, RowBlock<T>& q,
                                  const InnerGoal& goal, bool want_fitted) {
  simd::Subproblem<T> p{};
  const std::vector<Member> slots = lay_out(members, constrained_, p.starts, p.groups);
  const Index size = std::ssize(slots);
  std::vector<Index> samples(size);
  std::ranges::transform(slots, samples.begin(), &Member::sample);
  // Working sets grow round by round, and each new allocation would be touched afresh. Room for the
  // largest is touched only as it is used.
  if (size > kMostSlots / 4) q.reshape(kMostSlots, kMostSlots);
  gram.block<T>(samples, q, team_);
  apply_signs(slots, q);

  Buffer<T> rounded(2 * size);
  Buffer<simd::Tag<T>> tags(2 * size);
  Buffer<double> exact(3 * size);
  T* diagonal = &rounded[0];
  double *lower = &exact[size], *upper = &exact[2 * size];
  p.q = q.rows(), p.diagonal = diagonal, p.gradient = &rounded[size];
  p.rise_tag = &tags[0], p.fall_tag = &tags[size];
  p.value = &exact[0], p.lower = lower, p.upper = upper;

  // Only differences of gradients within a group matter. Measuring them from near the multiplier
  // leaves T's digits for the violation.
  Multipliers origin{};
  for (int g = 0; g < p.groups && constrained_; ++g) {
    double lowest = kInfinity;
    for (Index k = p.starts[g]; k < p.starts[g + 1]; ++k) {
      if (slots[k].value < slots[k].upper) lowest = std::min(lowest, slots[k].gradient);
    }
    origin[slots[p.starts[g]].group] = lowest < kInfinity ? lowest : 0;
  }

  InnerResult result;
  double smallest_kernel = kInfinity;
  for (Index k = 0; k < size; ++k) {
    const Member& m = slots[k];
    diagonal[k] = q[k][k];
    p.gradient[k] = static_cast<T>(m.gradient - origin[m.group]);
    p.value[k] = m.value, lower[k] = m.lower, upper[k] = m.upper;
    p.set_tags(k);
    const double kernel = std::isfinite(diagonal[k]) ? std::abs(diagonal[k]) : kInfinity;
    result.largest_kernel = std::max(result.largest_kernel, kernel);
    if (kernel > 0) smallest_kernel = std::min(smallest_kernel, kernel);
  }
  if (result.largest_kernel == kInfinity) return result;
  const double typical = smallest_kernel < kInfinity ? smallest_kernel : 1;
  p.least_curvature = static_cast<T>(std::max<double>(typical * std::numeric_limits<T>::epsilon(),
                                                      std::sqrt(std::numeric_limits<T>::min())));

  optimise(p, goal, result);
  if (want_fitted) result.fitted_changes = fitted_changes(slots, p);

  auto member = members.begin();
  for (Index k = 0; k < size; ++k) {
    if (slots[k].id < 0) continue;
    result.moved += member->value != p.value[k];
    (member++)->value = p.value[k];
  }
  return result;
}

// Bursts of SMO earn time for Newton's method, at a rate that follows how the two compared last
// time. A burst starts without momentum, so it lasts until Newton's method is paid for.
template <class T>
void InnerSolver::optimise(const simd::Subproblem<T>& p, const InnerGoal& goal,
                           InnerResult& result) {
  const Index size = p.starts[p.groups];
  const double step_cost = 50 + 0.07 * sizeof(T) * size;
  const auto wants_more = [&] {
    return result.nanoseconds < goal.nanoseconds && result.decrease < goal.decrease;
  };
  do {
    const double owed = newton_price(count_free(p)) - newton_credit_;
    const double length = std::min(owed / newton_share_, goal.nanoseconds - result.nanoseconds);
    const auto burst = static_cast<Index>(std::max(length / step_cost, 2.0 * size));
    const Index allowed = std::min(burst, goal.steps - result.steps);
    const simd::SmoResult smo = simd::ops<simd::SmoOps<T>>().run(p, goal.tolerance, allowed);
    result.steps += smo.steps;
    result.decrease += smo.decrease;
    result.nanoseconds += smo.steps * step_cost;
    if (smo.steps < burst || result.steps == goal.steps) return;
    team_.check();

    newton_credit_ += newton_share_ * (burst + 1) * step_cost;
    const double free = count_free(p);
    if (newton_credit_ < newton_price(free)) continue;
    const double setup = newton_setup_cost(free), each = newton_step_cost(free);
    const NewtonResult newton =
        newton_on_free(p, static_cast<Index>(4 + 4 * newton_credit_ / each), team_);
    const double cost = setup + newton.steps * each;
    const bool better = newton.decrease / cost > smo.decrease / (burst * step_cost);
    newton_share_ = std::clamp(newton_share_ * (better ? 3 : 0.5), 0.5, 30.0);
    newton_credit_ = better ? 0 : std::min(newton_credit_ - cost, 0.0);
    result.decrease += newton.decrease;
    result.nanoseconds += cost;
  } while (wants_more());
}

}  // namespace fastsvm
