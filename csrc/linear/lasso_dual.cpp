#include "linear/lasso_dual.hpp"

#include <numeric>

#include "linear/newton.hpp"

namespace fastsvm::linear {

void lasso_by_dual(const Rows& rows, const Problem& problem, const Goal& goal, Context context,
                   Solution& solution) {
  const Index n = rows.count(), width = rows.width(), count = width + n;
  // The unknown is v = u - √c·t. The first rows are those of -(√c·A)ᵀ, and one more for each sign.
  std::vector<Index> offsets(count + 1);
  for (Index i = 0; i < n; ++i) {
    rows.for_row(i, [&](Index j, double) { ++offsets[j + 1]; });
    offsets[width + i + 1] = 1;
  }
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  std::vector<Index> next = offsets;
  Buffer<Index> indices(offsets.back());
  Buffer<double> values(offsets.back());
  Problem dual(count);
  dual.epsilon = 1;
  const auto put = [&](Index row, Index i, double value) {
    indices[next[row]] = i;
    values[next[row]++] = value;
    dual.target[row] -= value * std::sqrt(problem.weight[i]) * problem.target[i];
    dual.weight[row] += value * value;
  };
  for (Index i = 0; i < n; ++i) {
    const double root = std::sqrt(problem.weight[i]);
    rows.for_row(i, [&](Index j, double a) { put(j, i, -root * a); });
  }
  // A sign's row is as long as the longest, so that one tolerance suits all. Its multiplier is
  // positive, so adding 1 to its target cancels ε.
  const double longest = std::sqrt(std::ranges::max(dual.weight));
  for (Index i = 0; i < n; ++i) {
    put(width + i, i, longest * problem.target[i]);
    dual.target[width + i] += 1;
  }
  for (Index row = 0; row < count; ++row) {
    if (dual.weight[row] == 0) continue;
    dual.weight[row] = 1 / std::sqrt(dual.weight[row]);
    dual.upper[row] = kInfinity;
    dual.lower[row] = row < width ? -kInfinity : 0;
  }

  Matrix transposed{count, n, values.data(), false, 0, 0, indices.data(), offsets.data(), true};
  Solution answer;
  answer.iterations = solution.iterations;
  newton(Rows({transposed, count}), dual, {goal.tol / 10, goal.max_iter, 0, true}, context, answer);
  solution.iterations = answer.iterations;
  if (answer.status == Status::optimal || answer.status == Status::stalled) {
    std::copy_n(answer.beta.begin(), width, solution.w.begin());
  }
}

}  // namespace fastsvm::linear
