#include "linear/hessian.hpp"

#include <cmath>

namespace fastsvm::linear {
namespace {

// Lets conjugate gradients go on for `limit` iterations, or until time runs out.
auto up_to(double limit, Team& team, const Monitor& monitor) {
  return [limit, &team, &monitor](Index done) {
    team.check();
    return done < limit && !monitor.out_of_time();
  };
}

}  // namespace

Index conjugate_gradients(const Operator& times, const Operator& precondition, const Vector& b,
                          double accuracy, const std::function<bool(Index)>& proceed, Vector& s) {
  s.assign(b.size(), 0.0);
  Vector residual = b, scaled(b.size()), image(b.size());
  precondition(residual, scaled);
  Vector direction = scaled;
  double size = dot(residual, scaled);
  const double enough = size * accuracy * accuracy;
  Index done = 0;
  while (size > enough && (done == 0 || proceed(done))) {
    times(direction, image);
    const double length = size / dot(direction, image);
    if (!(length > 0 && length < kInfinity)) break;
    ++done;
    axpy(length, direction, s);
    axpy(-length, image, residual);
    precondition(residual, scaled);
    const double previous = std::exchange(size, dot(residual, scaled));
    axpy(size / previous, direction, scaled);
    direction.swap(scaled);
  }
  return done;
}

// Scaling by the whole diagonal would scatter the many eigenvalues that equal 1, so it is damped
// (Hsia, Chiang and Lin 2018).
Operator jacobi(Team& team, const Rows& rows, const std::vector<Index>& list, const double* weights,
                double kappa) {
  Vector diagonal(rows.width());
  sum_ranges(team, std::ssize(list), 2 * rows.cost(), diagonal.data(), rows.width(),
             [&](Index first, Index last, double* sum) {
               for (Index k = first; k < last; ++k) {
                 const double c = weights[list[k]];
                 rows.for_row(list[k], [&](Index j, double a) { sum[j] += c * a * a; });
               }
             });
  for (double& value : diagonal) value = 1 / (1 + 0.01 * kappa * value);
  return [inverse = std::move(diagonal)](const Vector& v, Vector& out) {
    for (std::size_t first = 0; first < v.size(); first += inverse.size()) {
      for (std::size_t j = 0; j < inverse.size(); ++j) out[first + j] = inverse[j] * v[first + j];
    }
  };
}

void RoughSteps::solve(const Operator& times, const Operator& precondition, double direct,
                       double product, const Vector& b, Vector& s) {
  const double limit = std::min(direct / product, 2000.0);
  iterations_ = conjugate_gradients(times, precondition, b, 0.05, up_to(limit, team_, monitor_), s);
}

bool Hessian::solve(double kappa, const Vector& b, Vector& s) {
  const Index m = free_rows(), width = rows_.width();
  const double product = 2.5 * m * rows_.cost() + 3.0 * width;
  const double by_columns = width > kLargestFactor ? kInfinity : OuterSum::step_cost(rows_, m);
  // Inner products are kept, so their cost spreads over several steps.
  const double by_rows =
      m > kLargestFactor ? kInfinity
                         : Symmetric::factor_cost(m) + 4 * product + m * (m / 64.0) * rows_.cost();
  const double direct = std::min(by_columns, by_rows);
  const Operator times = [&](const Vector& v, Vector& out) {
    Vector along(m);
    rows_.multiply(team_, picks(free_), v.data(), along.data());
    for (Index k = 0; k < m; ++k) along[k] *= kappa * weights_[free_[k]];
    out = v;
    rows_.accumulate(team_, picks(free_), along.data(), out.data());
  };
  const auto diagonal = [&] { return jacobi(team_, rows_, free_, weights_, kappa); };
  if (rough_.cheaper(direct, product)) {
    rough_.solve(times, diagonal(), direct, product, b, s);
    return false;
  }
  if (by_columns <= by_rows || by_columns < 1e5) {
    solve_by_columns(kappa, b, s);
  } else {
    // Woodbury's identity loses digits on unscaled columns, so it serves as a preconditioner.
    conjugate_gradients(times, woodbury(kappa), b, 1e-6, up_to(20, team_, monitor_), s);
    if (!(dot(b, s) > 0)) {  // not a descent direction
      conjugate_gradients(times, diagonal(), b, 1e-6, up_to(m + 20, team_, monitor_), s);
    }
  }
  return true;
}

void Hessian::solve_by_columns(double kappa, const Vector& b, Vector& s) {
  outer_.update(team_, rows_, free_, weights_);
  const Index width = rows_.width();
  factor_.factor(team_, width, [&](Index i, double* row) {
    const double* sum = outer_.matrix().row(i);
    for (Index j = i; j < width; ++j) row[j] = kappa * sum[j];
    row[i] = 1 + std::abs(row[i]);
  });
  s = b;
  factor_.solve(s.data());
}

// Extends the kept inner products to all free rows, a bundle of new rows at a time.
void Hessian::learn_products() {
  slot_.resize(rows_.count(), -1);
  const auto unknown = [&](Index i) { return slot_[i] < 0; };
  const Index wanted = std::ssize(known_) + std::ranges::count_if(free_, unknown);
  if (wanted > std::min(3 * free_rows() + 256, kLargestFactor * 3 / 2)) {
    for (Index i : known_) slot_[i] = -1;
    known_.clear();
  }
  const Index old = std::ssize(known_);
  for (Index i : free_) {
    if (!unknown(i)) continue;
    slot_[i] = std::ssize(known_);
    known_.push_back(i);
  }
  const Index total = std::ssize(known_), bundles = ceil_div(total - old, kBundle);
  const Index tasks = std::min<Index>(bundles, team_.size());
  products_.resize(total);
  team_.for_each(tasks, 3.0 * bundles * total * rows_.cost(), [&](Index task) {
    Buffer<double> spread(rows_.width() * kBundle, 0.0), found(total * kBundle);
    for (Index first = old + task * kBundle; first < total; first += tasks * kBundle) {
      team_.check();
      const Index last = std::min(first + kBundle, total);
      for (Index k = first; k < last; ++k) {
        rows_.for_row(known_[k], [&](Index j, double a) { spread[j * kBundle + k - first] = a; });
      }
      rows_.ops().bundle_dots(rows_.view(), {known_.data(), 0, last}, spread.data(), found.data());
      for (Index k = first; k < last; ++k) {
        rows_.for_row(known_[k], [&](Index j, double) { spread[j * kBundle + k - first] = 0; });
        products_[k].resize(k + 1);
        for (Index other = 0; other <= k; ++other) {
          products_[k][other] = found[other * kBundle + k - first];
        }
      }
    }
  });
}

// (I + AᵀHA)⁻¹ = I - Aᵀ(H⁻¹ + AAᵀ)⁻¹A
Operator Hessian::woodbury(double kappa) {
  learn_products();
  const Index m = free_rows();
  factor_.factor(team_, m, [&](Index p, double* row) {
    const Index own = slot_[free_[p]];
    for (Index q = p; q < m; ++q) {
      const Index other = slot_[free_[q]];
      row[q] = products_[std::max(own, other)][std::min(own, other)];
    }
    row[p] += 1 / (kappa * weights_[free_[p]]);
  });
  return [this, m](const Vector& v, Vector& out) {
    Vector along(m);
    rows_.multiply(team_, picks(free_), v.data(), along.data());
    factor_.solve(along.data());
    for (double& value : along) value = -value;
    out = v;
    rows_.accumulate(team_, picks(free_), along.data(), out.data());
  };
}

}  // namespace fastsvm::linear
