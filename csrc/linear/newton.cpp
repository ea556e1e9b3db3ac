#include "linear/newton.hpp"

#include "linear/hessian.hpp"
#include "linear/responses.hpp"
#include "linear/rounds.hpp"

namespace fastsvm::linear {
namespace {

class Newton final : Rounds {
 public:
  Newton(const Rows& rows, const Problem& problem, const Goal& goal, Context context,
         Solution& solution)
      : Rounds(problem.smooth, problem.free_intercepts ? rows.features() : rows.width(), goal,
               context, solution),
        rows_(rows),
        problem_(problem),
        team_(context.team),
        n_(rows.count()),
        state_(rows, problem, solution.w, team_),
        hessian_(rows, state_.free, problem.weight.data(), team_, context.monitor),
        sum_(rows.width()) {}

  void minimise() {
    if (goal_.by_violation) {
      const double bias = rows_.view().bias;
      longest_ = std::sqrt(std::max(std::ranges::max(rows_.norms(team_)) - bias * bias, 0.0));
    }
    if (!problem_.smooth) std::ranges::copy(solution_.beta, state_.anchor.data());
    run(problem_.smooth ? 0 : typical_violation(),
        gentle_kappa(rows_, team_, problem_.weight.data()));
    if (goal_.by_violation) match_beta_to_w();
    solution_.beta.assign(state_.beta.data(), state_.beta.data() + n_);
  }

 private:
  // An error δ in the scores puts a share δ/|r| of the rows on the wrong side, each by about δ.
  double typical_violation() const {
    double gap = 0, size = 0, total = 0;
    for (Index i = 0; i < n_; ++i) {
      const double r = state_.residual[i], beta = state_.anchor[i], c = problem_.weight[i];
      const double room = r > 0 ? problem_.upper[i] - beta : beta - problem_.lower[i];
      gap += std::min(room, c) * std::max(std::abs(r) - problem_.epsilon, 0.0);
      size += c * std::abs(r);
      total += c;
    }
    return std::sqrt(gap / total) * std::sqrt(size / total);
  }

  bool solve() override { return hessian_.solve(kappa_, descent_, direction_); }
  void aim() override { state_.aim(direction_); }
  simd::Slope slope(double t) override { return state_.slope(t, kappa_); }

  void move(double t) override {
    tally_ = state_.move(t, kappa_);
    changes_ = state_.changes;
    context_.monitor.support = std::ssize(state_.free);
    // A smooth loss moves every β that is not zero, so summing afresh costs no more.
    if (problem_.smooth) std::ranges::fill(sum_, 0.0);
    rows_.accumulate(team_, rows_.all(), (problem_.smooth ? state_.beta : state_.change).data(),
                     sum_.data());
    find_descent();
  }

  void find_descent() {
    for (Index j = 0; j < penalised_; ++j) descent_[j] = sum_[j] - w()[j];
    for (Index j = penalised_; j < rows_.width(); ++j) {
      descent_[j] = sum_[j] - problem_.totals[j - penalised_] * rows_.view().bias;
    }
  }

  void move_anchor() override { std::ranges::copy(state_.beta, state_.anchor.data()); }

  // The most that a residual changes if w is replaced by Aᵀβ and the totals are restored, as a
  // share of what is allowed.
  double drift() const {
    double shift = std::sqrt(ops().dot(descent_.data(), descent_.data(), penalised_));
    for (Index j = penalised_; j < rows_.width(); ++j) {
      shift += std::abs(descent_[j]) / rows_.view().bias * longest_;
    }
    return longest_ * shift / allowed();
  }
  double allowed() const { return goal_.allowed_violation(rows_, w().data()); }

  Error error() const override {
    if (!goal_.by_violation) return Rounds::error();
    const double disagreement = goal_.tol * tally_.violation / allowed();
    return {disagreement, disagreement + goal_.tol * drift()};
  }

  bool below_floor() const override {
    return goal_.objective_floor > -kInfinity && changes_ == 0 &&
           ops().dot(sum_.data(), sum_.data(), penalised_) / 2 -
                   ops().dot(state_.beta.data(), problem_.target.data(), n_) <
               2 * goal_.objective_floor;
  }

  // A kernel model is β alone, and κ has magnified the residuals' rounding errors in it. Taking
  // the Newton step in β itself removes them.
  void match_beta_to_w() {
    if (solution_.status == Status::objective_floor) return;
    double mass = 0;
    for (double beta : state_.beta) mass += std::abs(beta);
    if (drift() + 1e-15 * mass * longest_ * longest_ / allowed() < 0.1) return;
    for (int pass = 0; pass < 3; ++pass) {
      rows_.combine(state_.beta.data(), sum_.data());
      find_descent();
      if (drift() < 0.1) return;
      solve();
      axpy(1, direction_, w());
      for (Index i : state_.free) {
        const double step = kappa_ * problem_.weight[i] * rows_.dot(i, direction_.data());
        state_.beta[i] = std::clamp(state_.beta[i] - step, problem_.lower[i], problem_.upper[i]);
      }
    }
  }

  const Rows& rows_;
  const Problem& problem_;
  Team& team_;
  const Index n_;
  Responses state_;
  Hessian hessian_;
  Vector sum_;          // Aᵀβ
  double longest_ = 0;  // the largest ‖x‖
};

}  // namespace

void newton(const Rows& rows, const Problem& problem, const Goal& goal, Context context,
            Solution& solution) {
  solution.w.resize(rows.width());
  Newton(rows, problem, goal, context, solution).minimise();
}

double newton_cost(const Rows& rows, bool smooth) {
  const double n = rows.count(), steps = smooth ? 8 : 40;
  const auto with = [&](Index size, double products) {
    if (size > kLargestFactor) return kInfinity;
    return products + steps * (Symmetric::factor_cost(size) + 2 * n * rows.cost());
  };
  return std::min(with(rows.width(), n * Symmetric::outer_cost(rows)),
                  with(rows.count(), n * n / 8 * rows.cost()));
}

}  // namespace fastsvm::linear
