#include "linear/solve.hpp"

#include <numeric>

#include "linear/descent.hpp"
#include "linear/lasso.hpp"
#include "linear/newton.hpp"
#include "linear/symmetric.hpp"

namespace fastsvm::linear {
namespace {

void clip_start(const Problem& problem, Solution& solution) {
  for (Index i = 0; i < std::ssize(solution.beta); ++i) {
    solution.beta[i] = std::clamp(solution.beta[i], problem.lower[i], problem.upper[i]);
  }
}

}  // namespace

// Descent needs dozens of passes on easy data, but thousands on unscaled data.
double descent_budget(double pass, double newton, const Goal& goal) {
  if (newton < std::max(40 * pass, 2e6)) return 0;
  return std::min({newton / pass, 300.0, 0.5 * goal.max_iter + 0.5});
}

double descent_budget(const Rows& rows, bool smooth, const Goal& goal) {
  const double step = descent_step_cost(rows), newton = newton_cost(rows, smooth);
  const double passes = descent_budget(rows.count() * step, newton, goal);
  // At w = 0 every row is free. One pass leaves far fewer for the first Hessian.
  const bool head_start =
      Symmetric::outer_cost(rows) > 1.5 * step && newton > 2e6 && goal.max_iter > 1;
  return std::max(passes, head_start ? 1.0 : 0.0);
}

void solve(const Rows& rows, const Batch& batch, const Goal& goal, Context context) {
  const double passes = batch.l1 ? 0 : descent_budget(rows, batch.smooth, goal);
  const Vector norms = passes > 0 ? rows.norms(context.team) : Vector();
  const Index tasks =
      passes > 0 && batch.count >= kBundle ? ceil_div(batch.count, kBundle) : batch.count;
  context.team.for_each(tasks, 20 * tasks * rows.count() * rows.cost(), [&](Index task) {
    const Index first = batch.count * task / tasks, last = batch.count * (task + 1) / tasks;
    std::vector<Problem> problems;
    std::vector<Solution> solutions;
    for (Index k = first; k < last; ++k) {
      problems.push_back(batch.problem(k));
      solutions.push_back(batch.start(k));
      clip_start(problems.back(), solutions.back());
    }
    // A single pass is only a head start, and an earlier w is a better one.
    const bool descends = passes > (solutions[0].w.empty() ? 0 : 1);
    if (descends) descend(rows, norms, problems, goal, passes, context, solutions);
    context.team.for_each(last - first, [&](Index k) {
      if (!descends || solutions[k].status == Status::stalled) {
        (batch.l1 ? lasso : newton)(rows, problems[k], goal, context, solutions[k]);
      }
      batch.finish(first + k, solutions[k]);
      ++context.monitor.solved;
    });
  });
}

}  // namespace fastsvm::linear
