// The inner loops of the linear solvers. All arithmetic is float64, whatever the data's type.
#pragma once

#include "base/matrix.hpp"

namespace fastsvm::simd {

// Problems that share a pass over the rows. Their weights interleave, one cache line per feature.
inline constexpr Index kBundle = 8;

// The rows aᵢ of a problem: a sample's features, then `intercepts` more columns, of which number
// groupᵢ holds signᵢ·bias. Dense samples have a column stride of 1.
struct RowView {
  Matrix x;
  Index count = 0;
  const Index* samples = nullptr;  // null: row i is sample i
  Index intercepts = 0;
  double bias = 0;
  const std::int8_t* group = nullptr;  // null: all 0
  const std::int8_t* sign = nullptr;   // null: all +1
};

// Row numbers: list[first..last), or first..last itself if there is no list.
struct Picks {
  const Index* list;
  Index first, last;
};

// Sums over rows. The gap is that of Fenchel's inequality, and the violation is a maximum.
struct Tally {
  double loss = 0, gap = 0, violation = 0;
  double progress = 0;  // sweep: the dual objective's gain; respond: Σ (β - anchor)² / 2κc

  void operator+=(const Tally& other) {
    loss += other.loss;
    gap += other.gap;
    progress += other.progress;
    if (other.violation > violation) violation = other.violation;
  }
};

// Dual coordinate descent on one problem or a bundle. See linear/problem.hpp for the terms.
struct Sweep {
  enum Field { kTarget, kLower, kUpper, kWeight, kBeta, kFields };
  double* cells;        // (rows, kFields, problems)
  const double* norms;  // ‖aᵢ‖²
  double* w;            // (columns, problems)
  double epsilon;
  bool smooth;
  double slack;    // a row leaves the list once all its β are held at a bound by more than this
  double stretch;  // each step as a multiple of the exact one: over-relaxation
  bool update;     // false: measure only
};

// The response β = clip(soft(anchor + κc·r, κc·ε), lower, upper) of each row to its residual r.
// Arrays are aligned, and ranges are multiples of kBundle.
struct Response {
  double* residual;
  const double *anchor, *weight, *lower, *upper;  // a smooth loss has no anchor
  double* beta;
  double kappa, epsilon;
};

// The first and second derivatives along a direction.
struct Slope {
  double first = 0, second = 0;

  void operator+=(const Slope& other) {
    first += other.first;
    second += other.second;
  }
};

struct RowOps {
  // out[k] = a·w for the k-th pick; the bundled form reads (columns, kBundle) and writes kBundle.
  void (*dots)(const RowView&, Picks, const double* w, double* out);
  void (*bundle_dots)(const RowView&, Picks, const double* w, double* out);
  // a·w for the first of `count` listed rows, while those after it are fetched from memory.
  double (*dot_ahead)(const RowView&, const Index* list, Index count, const double* w);
  // v += p·a and u += q·a for row i, in one reading of it.
  void (*add_twice)(const RowView&, Index i, double p, double* v, double q, double* u);
  // w += Σ coef[k]·a
  void (*add)(const RowView&, Picks, const double* coef, double* w);
  void (*bundle_add)(const RowView&, Picks, const double* coef, double* w);
  // out[k] = ‖a‖²
  void (*norms)(const RowView&, Picks, double* out);
  // Visits the rows in `order`, drops those that leave, and returns how many stay.
  Index (*sweep)(const RowView&, const Sweep&, Index* order, Index count, Tally*);
  Index (*bundle_sweep)(const RowView&, const Sweep&, Index* order, Index count, Tally*);
};

struct LinearOps {
  RowOps rows[2][3];  // [float32][dense, 32-bit indices, 64-bit indices]

  // residual -= t·u, then updates β. Writes β's change, and 1 or 0 to is_free[i - first].
  Tally (*respond)(const Response&, Index first, Index last, double t, const double* u,
                   double* change, double* is_free);
  // What the rows add to the derivative along u between 0 and t, and to the second one at t.
  Slope (*slope)(const Response&, Index first, Index last, double t, const double* u);

  // C[i][j] += Σₖ A[k][i]·B[k][j] for i in [first, first + kBundle) and j in [first, size).
  // All three are aligned with `stride` doubles to a row; first and size are multiples of kBundle.
  void (*rank_update)(double* C, const double* A, const double* B, Index stride, Index depth,
                      Index first, Index size);
  double (*dot)(const double* x, const double* y, Index size);
  void (*axpy)(double a, const double* x, double* y, Index size);
};

}  // namespace fastsvm::simd
