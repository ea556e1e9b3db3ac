#include "linear/rounds.hpp"

namespace fastsvm::linear {
namespace {

// The step t > 0 that nearly minimises a convex, piecewise quadratic function whose derivative at 0
// is `initial` < 0. slope(t) gives its two derivatives. Returns 0 if there is no descent.
template <class F>
double line_search(double initial, F&& slope) {
  double low = 0, high = kInfinity, at_low = initial, at_high = kInfinity, t = 1, leap = 4;
  for (int trial = 0; trial < 100; ++trial) {
    const simd::Slope here = slope(t);
    if (std::abs(here.first) <= -0.02 * initial) return t;
    if (here.first < 0) {
      low = t, at_low = here.first;
    } else {
      high = t, at_high = here.first;
    }
    if (low >= high * (1 - 1e-14)) break;
    // Newton's step, or else the secant. Every third trial shrinks the bracket, whatever its scale.
    t -= here.first / here.second;
    if (!(t > low && t < high)) t = low - at_low * (high - low) / (at_high - at_low);
    if (trial % 3 == 2 || !(t > low && t < high)) {
      t = low == 0            ? high / leap
          : high == kInfinity ? low * leap
                              : std::sqrt(low) * std::sqrt(high);
      leap = std::min(leap * leap, 1e30);
    }
  }
  return low;
}

}  // namespace

double gentle_kappa(const Rows& rows, Team& team, const double* weights) {
  if (rows.count() > 3 * rows.width()) return kInfinity;
  const Vector norms = rows.norms(team);
  return 300 * rows.count() / ops().dot(norms.data(), weights, rows.count());
}

void Rounds::run(double violation, double gentle) {
  natural_kappa_ = smooth_ || !(violation > 1e-100) ? 1 : 0.5 / violation;
  kappa_ = gentle > 0 ? std::min(natural_kappa_, gentle) : natural_kappa_;
  move(0);
  while (!finished()) {
    if (round_is_over()) next_round();
    step();
  }
}

Rounds::Error Rounds::error() const {
  const double primal = penalty() + tally_.loss;
  return {relative_gap(tally_.gap, primal),
          relative_gap(tally_.gap + dot(descent_, descent_) / 2, primal)};
}

bool Rounds::finished() {
  const bool softened = smooth_ && kappa_ < 1;
  const Error now = softened ? Error{kInfinity, kInfinity} : error();
  disagreement_ = now.disagreement;
  // On huge columns, rounding alone keeps the gradient large, though no step can gain from it.
  const bool rounding = settled_ && exact_ && decrement_ < 1e-12 * (penalty() + tally_.loss);
  solution_.error = rounding ? now.disagreement : now.total;
  const bool stuck = settled_ && (smooth_ ? !softened : disagreement_ <= goal_.tol / 2);
  if (solution_.error <= goal_.tol) {
    solution_.status = Status::optimal;
  } else if (stuck || idle_rounds_ > 12) {
    solution_.status = Status::stalled;
  } else if (below_floor()) {
    solution_.status = Status::objective_floor;
  } else {
    return context_.exhausted(goal_, solution_);
  }
  return true;
}

// Early rounds need only be roughly solved. The last one goes on until the gradient is small.
bool Rounds::round_is_over() const {
  if (smooth_) return kappa_ < 1 && steps_ > 0 && (solved_round() || decrement_ < 0.1 * penalty());
  return steps_ > 0 && disagreement_ > goal_.tol / 2 &&
         (solved_round() || decrement_ < 0.3 * tally_.progress);
}

void Rounds::next_round() {
  if (smooth_) {
    kappa_ = std::min(kappa_ * (steps_ <= 2 ? 100 : 10), 1.0);
    steps_ = 0;
    return move(0);
  }
  const bool idle = kappa_ > 1e9 * natural_kappa_ && !(disagreement_ < 0.9 * best_);
  idle_rounds_ = idle ? idle_rounds_ + 1 : 0;
  best_ = std::min(best_, disagreement_);
  // A steeper loss is harder for Newton's method, so κ grows as fast as the steps allow.
  const double fastest = kappa_ < natural_kappa_ / 100 ? 30 : 5;
  const double growth = steps_ <= 2 ? fastest : steps_ <= 8 ? 2.5 : 1.3;
  kappa_ = std::min(kappa_ * growth, 1e12 * natural_kappa_);
  steps_ = 0;
  move_anchor();
  move(0);
}

void Rounds::step() {
  exact_ = solve();
  const double previous = std::exchange(decrement_, dot(descent_, direction_));
  aim();
  const double bend = ops().dot(direction_.data(), direction_.data(), penalised_);
  const auto derivatives = [&](double t) {
    const simd::Slope losses = slope(t);
    return simd::Slope{losses.first + t * bend - decrement_, losses.second + bend};
  };
  const double t = decrement_ > 0 ? line_search(-decrement_, derivatives) : 0;
  const bool was_quadratic = quadratic_;
  if (t > 0) axpy(t, direction_, w());
  move(t);
  // A short step with the same free β means that others crossed from bound to bound.
  quadratic_ = changes_ == 0 && t > 0.9;
  // Within one quadratic piece the decrement collapses, unless it is all rounding.
  const double rounding = 1e-26 * (penalty() + (goal_.by_violation ? 0 : tally_.loss));
  const bool noise = decrement_ > previous / 2 && decrement_ < 1e-8 * (penalty() + tally_.loss);
  settled_ =
      t == 0 || decrement_ <= rounding || (steps_ > 0 && was_quadratic && quadratic_ && noise);
  ++steps_;
  ++solution_.iterations;
}

}  // namespace fastsvm::linear
