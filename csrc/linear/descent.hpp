// Dual coordinate descent with shrinking (Hsieh, Chang, Lin, Keerthi and Sundararajan 2008).
//
// A step maximises the dual over one β and keeps w = Aᵀβ. Up to kBundle problems over the same rows
// share each pass. Free intercepts are handled by an augmented Lagrangian, whose multipliers move
// after every pass.
#pragma once

#include "linear/problem.hpp"

namespace fastsvm::linear {

// Continues from each solution's β. An iteration is as many steps as there are rows. It gives up,
// with Status::stalled, once its rate of progress would take more than `budget` iterations.
void descend(const Rows& rows, const Vector& norms, std::span<const Problem> problems,
             const Goal& goal, double budget, Context context, std::span<Solution> solutions);

// Nanoseconds for one step on one problem.
inline double descent_step_cost(const Rows& rows) { return 20 + 3 * rows.cost(); }

// Tells when a linearly converging method has become too slow to be worth continuing. The rate is
// measured each time that the iterations have doubled.
class Patience {
 public:
  Patience(double iterations, double tol) : limit_(iterations), tol_(tol) {}

  bool lost(double iterations, double error) {
    best_ = std::min(best_, error);
    if (iterations >= limit_) return true;
    if (iterations < std::max(2 * then_, 4.0)) return false;
    const double rate = std::log(error_then_ / best_) / (iterations - then_);
    const bool slow =
        then_ > 0 && iterations >= limit_ / 16 && !(std::log(best_ / tol_) < rate * limit_);
    then_ = iterations;
    error_then_ = best_;
    return slow;
  }

 private:
  const double limit_, tol_;
  double then_ = 0, error_then_ = kInfinity, best_ = kInfinity;
};

}  // namespace fastsvm::linear
