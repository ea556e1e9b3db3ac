#include "folds/sigmoid.hpp"

#include <algorithm>
#include <cmath>

namespace fastsvm {
namespace {

constexpr int kNewtonSteps = 100;

// The cross-entropy at (a, b), with its gradient and Hessian.
struct Point {
  double a, b;
  double loss = 0, g_a = 0, g_b = 0, h_aa = 0, h_ab = 0, h_bb = 0;
};

}  // namespace

std::array<double, 2> fit_sigmoid(std::span<const double> scores, const double* labels,
                                  const double* weights) {
  double mass[2] = {};
  for (std::size_t k = 0; k < scores.size(); ++k) mass[labels[k] > 0] += weights[k];
  const double targets[] = {1 / (mass[0] + 2), (mass[1] + 1) / (mass[1] + 2)};

  const auto evaluate = [&](double a, double b) {
    Point at{a, b};
    at.h_aa = at.h_bb = 1e-12 * (mass[0] + mass[1]);
    for (std::size_t k = 0; k < scores.size(); ++k) {
      const double f = scores[k], w = weights[k], target = targets[labels[k] > 0];
      const double z = a * f + b, odds = std::exp(-std::abs(z)), likelier = 1 / (1 + odds);
      const double residual = w * (target - (z > 0 ? odds : 1) * likelier);
      const double curvature = w * odds * likelier * likelier;
      at.loss += w * (std::max(z, 0.0) - std::log(likelier) + (target - 1) * z);
      at.g_a += residual * f, at.g_b += residual;
      at.h_aa += curvature * f * f, at.h_ab += curvature * f, at.h_bb += curvature;
    }
    return at;
  };

  // Damped Newton steps. Scores are in units of the margin, where slopes near -2 are usual.
  Point at = evaluate(-2, 0);
  for (int steps = 0; steps < kNewtonSteps; ++steps) {
    const double determinant = at.h_aa * at.h_bb - at.h_ab * at.h_ab;
    if (!(determinant > 0)) break;
    const double d_a = (at.h_ab * at.g_b - at.h_bb * at.g_a) / determinant;
    const double d_b = (at.h_ab * at.g_a - at.h_aa * at.g_b) / determinant;
    const double decrease = -(at.g_a * d_a + at.g_b * d_b);
    // Below this, the step is in the region of quadratic convergence and needs no check.
    if (decrease <= 1e-4 * at.loss) return {at.a + d_a, at.b + d_b};
    for (double length = 1;; length /= 2) {
      const Point trial = evaluate(at.a + length * d_a, at.b + length * d_b);
      if (trial.loss <= at.loss - 1e-4 * length * decrease || length < 1e-14) {
        at = trial;
        break;
      }
    }
  }
  return {at.a, at.b};
}

}  // namespace fastsvm
