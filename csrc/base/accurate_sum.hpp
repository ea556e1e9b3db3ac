// Sums whose terms nearly cancel, such as w = Σ βᵢxᵢ over unscaled features.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/types.hpp"

namespace fastsvm {

// A sum with twice the precision of a double (Ogita, Rump and Oishi 2005).
class AccurateSum {
 public:
  void add(double term) {
    const double sum = high_ + term, taken = sum - high_;
    low_ += (high_ - (sum - taken)) + (term - taken);
    high_ = sum;
  }

  // Dekker's product: halves of 26 bits multiply exactly.
  void add_product(double a, double b) {
    const double product = a * b, a1 = top_half(a), a2 = a - a1, b1 = top_half(b), b2 = b - b1;
    add(product);
    low_ += ((a1 * b1 - product) + a1 * b2 + a2 * b1) + a2 * b2;
  }

  double value() const { return high_ + low_; }

 private:
  static double top_half(double x) {
    const double spread = 134217729.0 * x;
    return spread - (spread - x);
  }

  double high_ = 0, low_ = 0;
};

// Sets each w[j] to Σ coef·value, where for_terms(f) calls f(j, coef, value) for every term and
// `mass` is Σ|coef| over the rows. A product w·x is then off by up to ε·mass·value², so the sums
// are repeated with extra precision if that could pass 1e-7.
template <class F>
void sum_weights(std::span<double> w, double mass, F&& for_terms) {
  const double large = std::sqrt(1e9 / mass);
  std::ranges::fill(w, 0.0);
  bool risky = false;
  for_terms([&](Index j, double coef, double value) {
    w[j] += coef * value;
    risky |= std::abs(value) > large;
  });
  if (!risky) return;
  std::vector<AccurateSum> sums(w.size());
  for_terms([&](Index j, double coef, double value) { sums[j].add_product(coef, value); });
  std::ranges::transform(sums, w.begin(), &AccurateSum::value);
}

}  // namespace fastsvm
