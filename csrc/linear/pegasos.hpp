// Pegasos (Shalev-Shwartz, Singer, Srebro and Cotter 2011): sub-gradient descent on
//
//   λ/2 ‖w‖² + 1/n Σ sᵢ max(0, 1 - yᵢ(w·(xᵢ - centre) + b)).
//
// The intercept is free, so centring changes no optimum; it keeps b from competing with w.
#pragma once

#include "linear/problem.hpp"

namespace fastsvm::linear {

struct Schedule {
  double lambda;
  double scale, shift, power;  // step t has the length scale / (t + shift)^power
  double intercept_rate;       // b's step as a multiple of that, up to 1; 0 keeps b at 0
  Index batch;
  bool average, shuffle;
};

// What one call leaves for the next. The arrays hold w and then b.
struct Walk {
  std::span<double> current;
  std::span<double> mean;  // of all iterates so far, the t-th with the weight t³
  Index steps;
};

// Runs goal.max_iter passes, or until the objective is within a positive goal.tol of `bound`.
// `signed_weights` are sᵢyᵢ. Each pass adds its objective to `history`, if there is one.
Solution pegasos(const Rows& rows, const Vector& signed_weights, std::span<const double> centre,
                 const Schedule& schedule, const Goal& goal, double bound, Context context,
                 Walk& walk, Vector* history);

}  // namespace fastsvm::linear
