// The problem behind every linear model with a squared penalty:
//
//   minimise ½‖w‖² + Σ lossᵢ(targetᵢ - aᵢ·w),
//   lossᵢ(r) = the maximum of βr - ε|β| - β²/2cᵢ over lowerᵢ ≤ β ≤ upperᵢ.
//
// The last term is there for a smooth loss only. The β are the dual variables, and w = Σ βᵢaᵢ at
// the optimum. For a label +1, the hinge is the box [0, C], and its square is [0, ∞) with c = 2C.
//
// The intercepts of a kernel formulation are not penalised. Each one stands for the dual constraint
// that Σ signᵢβᵢ over its group equals its total.
#pragma once

#include <array>
#include <cmath>

#include "base/monitor.hpp"
#include "linear/rows.hpp"

namespace fastsvm::linear {

struct Problem {
  explicit Problem(Index rows)
      : target(padded(rows)), lower(padded(rows)), upper(padded(rows)), weight(padded(rows)) {}

  // An array over the rows, with zeros up to a multiple of kBundle.
  static Buffer<double> padded(Index rows) { return {round_up(rows, kBundle), 0.0}; }

  Buffer<double> target, lower, upper;
  Buffer<double> weight;  // c; where the loss is not smooth, the scale of β
  double epsilon = 0;
  bool smooth = false;
  bool free_intercepts = false;
  std::array<double, 2> totals{};
};

struct Goal {
  double tol = 1e-4;  // the duality gap, as a share of the dual objective
  Index max_iter = 1000;
  std::uint64_t seed = 0;

  // A kernel formulation bounds each row's KKT violation by tol instead. See fastsvm._dual.Duals.
  bool by_violation = false;
  bool margin_relative = false;
  double objective_floor = -kInfinity;

  double allowed_violation(const Rows& rows, const double* w) const {
    if (!margin_relative || rows.view().intercepts == 0) return tol;
    const double* b = w + rows.features();
    const double rho = rows.view().intercepts == 1 ? b[0] : (b[0] - b[1]) / 2;
    return tol * std::clamp(std::abs(rho * rows.view().bias), 1e-100, 1.0);
  }
};

// Where a solver starts, and then its answer. An empty vector is all zeros.
struct Solution {
  Vector w, beta;
  Status status = Status::iteration_limit;
  Index iterations = 0;
  double error = kInfinity;  // on the scale of Goal::tol
};

struct Context {
  Team& team;
  Monitor& monitor;

  // Publishes the progress. True, with the status set, if the solver has to stop short.
  bool exhausted(const Goal& goal, Solution& solution) const {
    team.check();
    monitor.violation = solution.error;
    const bool late = monitor.out_of_time();
    solution.status = late ? Status::time_limit : Status::iteration_limit;
    return late || solution.iterations >= goal.max_iter;
  }
};

// gap / dual, where the primal objective is dual + gap.
inline double relative_gap(double gap, double primal) {
  return gap <= 0 ? 0 : primal > gap ? gap / (primal - gap) : kInfinity;
}

}  // namespace fastsvm::linear
