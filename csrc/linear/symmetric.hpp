// Dense symmetric matrices: sums of outer products, and Cholesky's factorisation.
#pragma once

#include "linear/rows.hpp"

namespace fastsvm::linear {

// Only the upper triangle means anything.
class Symmetric {
 public:
  // Nanoseconds to factor a matrix of this size, and to add one row's outer product.
  static double factor_cost(double size) { return size * size * (size / 150 + 1.5); }
  static double outer_cost(const Rows& rows);

  // Becomes the zero matrix of this size.
  void reset(Index size);

  Index size() const { return size_; }
  double* row(Index i) { return values_.data() + i * stride_; }
  const double* row(Index i) const { return values_.data() + i * stride_; }
  double at(Index i, Index j) const { return i < j ? row(i)[j] : row(j)[i]; }

  // += Σ coef[k]·a aᵀ over the listed rows.
  void add_outer(Team& team, const Rows& rows, const std::vector<Index>& list, const Vector& coef);

  // Becomes U with UᵀU = M, where fill(i, row) writes M[i][j] for j ≥ i. If rounding has made M
  // indefinite, its diagonal is raised by as little as it takes.
  void factor(Team& team, Index size, const std::function<void(Index, double*)>& fill);
  // x ← M⁻¹x, after factor().
  void solve(double* x) const;

 private:
  void shape(Index size);
  bool eliminate(Team& team);
  void add_products(Team& team, double* sum, const double* A, const double* B, Index depth,
                    Index first) const;

  Index size_ = 0, padded_ = 0, stride_ = 0;
  Buffer<double> values_;
};

// Σ cᵢ aᵢaᵢᵀ over a changing set of rows, at the cost of those that came or went.
class OuterSum {
 public:
  // Nanoseconds to update a sum of `count` rows, of which an eighth change, and to factor it.
  static double step_cost(const Rows& rows, Index count) {
    return Symmetric::factor_cost(rows.width()) + count * Symmetric::outer_cost(rows) / 8;
  }

  // The list is increasing. `weights` has c for every row, the same at each call.
  void update(Team& team, const Rows& rows, const std::vector<Index>& list, const double* weights);
  const Symmetric& matrix() const { return sum_; }

 private:
  Symmetric sum_;
  std::vector<Index> list_;
  Index churn_ = 0;  // rows subtracted since the sum was last built afresh
};

}  // namespace fastsvm::linear
