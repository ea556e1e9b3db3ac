// Solves Newton's equation (I + κ Σ cᵢ aᵢaᵢᵀ) s = b, where the sum runs over the free rows.
//
// The cheapest of three methods is taken at each step:
//   few columns    Cholesky on the sum itself, which is updated for the rows that came or went;
//   few free rows  Woodbury's identity, with Cholesky on those rows' inner products;
//   otherwise      conjugate gradients with a diagonal preconditioner.
#pragma once

#include "base/monitor.hpp"
#include "linear/symmetric.hpp"

namespace fastsvm::linear {

// No matrix that is factored has more rows than this: two of them then take 270 MB.
inline constexpr Index kLargestFactor = 4096;

// Preconditioned conjugate gradients from s = 0, until the residual has shrunk by `accuracy` or
// proceed() says no. times(v, out) and precondition(v, out) write into out. Returns the iterations.
using Operator = std::function<void(const Vector&, Vector&)>;
Index conjugate_gradients(const Operator& times, const Operator& precondition, const Vector& b,
                          double accuracy, const std::function<bool(Index)>& proceed, Vector& s);

// A diagonal preconditioner for I + κ Σ c a aᵀ over the listed rows, or for several copies of it.
Operator jacobi(Team& team, const Rows& rows, const std::vector<Index>& list, const double* weights,
                double kappa);

// Newton steps by a few iterations of conjugate gradients, and when to prefer them. `direct` is the
// nanoseconds of an exact step, and `product` those of one product with the Hessian.
class RoughSteps {
 public:
  RoughSteps(Team& team, const Monitor& monitor) : team_(team), monitor_(monitor) {}

  // An exact step is worth about three rough ones.
  bool cheaper(double direct, double product) const {
    return direct > std::max(3 * iterations_ * product, 1e6);
  }
  // Spends no more than an exact step would.
  void solve(const Operator& times, const Operator& precondition, double direct, double product,
             const Vector& b, Vector& s);

 private:
  Team& team_;
  const Monitor& monitor_;
  double iterations_ = 20;  // of the last step
};

class Hessian {
 public:
  // `free` is increasing and may change between solves. `weights` has c for every row.
  Hessian(const Rows& rows, const std::vector<Index>& free, const double* weights, Team& team,
          const Monitor& monitor)
      : rows_(rows), free_(free), weights_(weights), team_(team), monitor_(monitor) {}

  // Returns whether the answer is exact but for rounding.
  bool solve(double kappa, const Vector& b, Vector& s);

 private:
  void solve_by_columns(double kappa, const Vector& b, Vector& s);
  Operator woodbury(double kappa);
  void learn_products();
  Index free_rows() const { return std::ssize(free_); }

  const Rows& rows_;
  const std::vector<Index>& free_;
  const double* weights_;
  Team& team_;
  const Monitor& monitor_;

  Symmetric factor_;
  RoughSteps rough_{team_, monitor_};
  OuterSum outer_;

  std::vector<Index> known_, slot_;  // rows whose inner products are kept, and each one's place
  std::vector<Vector> products_;     // the lower triangle
};

}  // namespace fastsvm::linear
