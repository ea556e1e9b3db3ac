#include "common.hpp"
#include "linear/losses.hpp"
#include "linear/row_major.hpp"
#include "linear/solve.hpp"

namespace {

// penalty(w) + Σ loss for the labels ±1. The last entry of w is the intercept.
double objective(const Data& data, const linear::Vector& w, bool smooth, bool l1) {
  double sum = 0;
  for (double weight : w) sum += l1 ? std::abs(weight) : weight * weight / 2;
  for (Index i = 0; i < data.rows; ++i) {
    double f = w.back();
    for (Index j = 0; j < data.columns; ++j) f += w[j] * data.values[i * data.columns + j];
    const double slack = std::max(0.0, 1 - (data.labels[i] ? f : -f));
    sum += smooth ? slack * slack : slack;
  }
  return sum;
}

void check(const Data& data, bool sparse, bool smooth, bool l1, Index copies) {
  Team team(2);
  Monitor monitor;
  const linear::RowMajor layout(data.matrix(sparse), team);
  const linear::Rows rows({layout.matrix(), data.rows, nullptr, 1, 1});
  const auto problem = [&](Index) {
    return linear::weighted_loss(
        data.rows, [&](Index i) { return 2.0 * data.labels[i] - 1; }, [](Index) { return 1.0; },
        true, smooth, 0);
  };
  const auto finish = [&](Index, const linear::Solution& solution) {
    expect(solution.status == Status::optimal, "converges", "linear");
    const double least = objective(data, solution.w, smooth, l1) * (1 - 1e-6);
    for (Index j : {Index{0}, data.columns - 1, data.columns}) {
      for (double step : {-0.02, 0.02}) {
        linear::Vector moved = solution.w;
        moved[j] += step;
        expect(objective(data, moved, smooth, l1) > least, "no step is downhill", "linear");
      }
    }
  };
  const auto start = [](Index) { return linear::Solution(); };
  linear::solve(rows, {copies, smooth, l1, problem, start, finish}, {1e-6}, {team, monitor});
}

}  // namespace

// Tall data go to Newton's method and wide data to descent, where classes share passes.
void check_linear_solvers() {
  const Data tall(1003, 13, 1, 0), wide(301, 907, 0.03, 0);
  for (bool sparse : {false, true}) {
    for (const Data* data : {&tall, &wide}) {
      check(*data, sparse, true, false, 9);
      check(*data, sparse, false, false, 1);
      check(*data, sparse, true, true, 1);
    }
  }
}
