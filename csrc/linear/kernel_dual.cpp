#include "linear/kernel_dual.hpp"

#include <numeric>

#include "base/accurate_sum.hpp"
#include "linear/descent.hpp"
#include "linear/newton.hpp"
#include "linear/solve.hpp"

namespace fastsvm::linear {
namespace {

std::array<double, 2> group_totals(const simd::RowView& view, const Vector& beta) {
  AccurateSum sums[2];
  for (Index i = 0; view.group && i < view.count; ++i) {
    sums[view.group[i]].add(view.sign ? view.sign[i] * beta[i] : beta[i]);
  }
  return {sums[0].value(), sums[1].value()};
}

// The totals are met only in the limit. What is missing is shared among the free β, in proportion
// to their distance from a bound, and only if that is not enough among the rest.
void restore_totals(const simd::RowView& view, const Problem& problem, Vector& beta) {
  for (const bool free_only : {true, false}) {
    const std::array<double, 2> totals = group_totals(view, beta);
    for (Index g = 0; g < view.intercepts; ++g) {
      const double missing = problem.totals[g] - totals[g];
      const auto direction = [&](Index i) {
        return (view.sign ? view.sign[i] : 1) * missing > 0 ? 1 : -1;
      };
      const auto room = [&](Index i) {
        if (view.group[i] != g) return 0.0;
        const double up = problem.upper[i] - beta[i], down = beta[i] - problem.lower[i];
        const double ahead = direction(i) > 0 ? up : down;
        const double cap = std::abs(missing) + std::abs(beta[i]);  // a bound may be infinite
        return std::min(free_only ? std::min(up, down) : ahead, cap);
      };
      double all = 0, largest = 0;
      for (Index i = 0; i < view.count; ++i) {
        all += room(i);
        largest = std::max(largest, std::abs(beta[i]));
      }
      // A rounding error is not worth lifting a β off its bound.
      if (all == 0 || (!free_only && std::abs(missing) < 1e-12 * largest)) continue;
      const double share = std::min(1.0, std::abs(missing) / all);
      for (Index i = 0; i < view.count; ++i) {
        beta[i] = std::clamp(beta[i] + direction(i) * share * room(i), problem.lower[i],
                             problem.upper[i]);
      }
    }
  }
}

void minimise(simd::RowView view, Vector& norms, double length, const Problem& problem,
              const Goal& goal, Context context, Solution& solution) {
  // For descent, an intercept column as long as the rows would make them all alike.
  const double short_bias = view.bias = view.intercepts > 0 ? 0.2 * length : 0;
  const Rows rows(view);
  if (const double passes = descent_budget(rows, problem.smooth, goal); passes > 0) {
    for (double& norm : norms) norm += short_bias * short_bias;
    descend(rows, norms, {&problem, 1}, goal, passes, context, {&solution, 1});
    if (solution.status != Status::stalled) return;
  } else {
    solution.w.assign(rows.width(), 0.0);
    // Without targets, w = 0 would give no hint of the residuals' scale.
    if (std::ranges::all_of(problem.target, [](double t) { return t == 0; })) {
      rows.accumulate(context.team, rows.all(), solution.beta.data(), solution.w.data());
      std::fill(solution.w.begin() + rows.features(), solution.w.end(), 0.0);
    }
  }
  // Newton's equation damps every column alike, and a long one hardly feels that.
  view.bias = view.intercepts > 0 ? 100 * length : 0;
  for (Index j = rows.features(); j < rows.width(); ++j) solution.w[j] *= short_bias / view.bias;
  newton(Rows(view), problem, goal, context, solution);
}

}  // namespace

void solve_kernel_dual(simd::RowView view, const Vector& diagonal, Problem& problem,
                       const Goal& goal, Context context, Solution& solution) {
  if (context.exhausted(goal, solution)) return;
  const Index n = view.count;
  Vector norms = Rows(view).norms(context.team);
  const double mean_norm = std::accumulate(norms.begin(), norms.end(), 0.0) / n;
  problem.smooth = !diagonal.empty();
  problem.free_intercepts = true;
  problem.totals = group_totals(view, solution.beta);
  double total_weight = 0;
  for (Index i = 0; i < n; ++i) {
    // A hard margin has no box to give β a scale; one step of coordinate descent does.
    const double box = problem.upper[i] - problem.lower[i];
    total_weight += problem.weight[i] = problem.smooth    ? 1 / diagonal[i]
                                        : box < kInfinity ? box
                                                          : 1 / std::max(mean_norm, 1e-100);
  }
  if (total_weight == 0) return;
  minimise(view, norms, std::sqrt(mean_norm + 1 / total_weight), problem, goal, context, solution);
  restore_totals(view, problem, solution.beta);
}

}  // namespace fastsvm::linear
