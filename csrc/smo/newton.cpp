#include "smo/newton.hpp"

#include <numeric>

#include "kernel/targets.hpp"
#include "simd/dispatch.hpp"

namespace fastsvm {
namespace {

using Values = std::vector<double>;

double dot(const double* a, const double* b, Index size) {
  return std::transform_reduce(a, a + size, b, 0.0);
}

// M = RᵀR with R upper triangular, from which variables can be removed.
class Cholesky {
 public:
  // Returns whether the matrix, given by entry(i, j), was positive definite.
  template <class F>
  bool factor(Index size, F&& entry, Team& team) {
    size_ = size;
    r_.reshape(size, size + kRowPadding);
    const auto accumulate = simd::ops<simd::TileOps<double>>().accumulate;
    std::vector<simd::Entry<double>> terms(size);
    std::vector<const double*> tails(size);
    for (Index i = 0; i < size; ++i) {
      if (i % 64 == 63) team.check();
      double* row = r_[i];
      for (Index j = i; j < size; ++j) row[j] = entry(i, j);
      std::fill_n(row + size, kRowPadding, 0.0);
      for (std::int32_t k = 0; k < i; ++k) terms[k] = {k, -r_[k][i]}, tails[k] = r_[k] + i;
      accumulate(tails.data(), terms.data(), i, size - i, row + i);
      if (!(row[i] > 0)) return false;
      const double scale = 1 / std::sqrt(row[i]);
      for (Index j = i; j < size; ++j) row[j] *= scale;
    }
    return true;
  }

  // b = M⁻¹b
  void solve(Values& b) const {
    for (Index i = 0; i < size_; ++i) {
      const double *row = r_[i], y = b[i] /= row[i];
      if (y == 0) continue;
      for (Index j = i + 1; j < size_; ++j) b[j] -= y * row[j];
    }
    for (Index i = size_ - 1; i >= 0; --i) {
      b[i] = (b[i] - dot(r_[i] + i + 1, b.data() + i + 1, size_ - i - 1)) / r_[i][i];
    }
  }

  // Replaces row and column k of M by the identity's, by rotating R's row k into the later rows.
  void remove(Index k) {
    double* spare = r_[k];
    for (Index i = k + 1; i < size_; ++i) {
      if (spare[i] == 0) continue;
      double* row = r_[i];
      const double length = std::hypot(row[i], spare[i]), c = row[i] / length,
                   s = spare[i] / length;
      for (Index j = i; j < size_; ++j) {
        const double old = row[j];
        row[j] = c * old + s * spare[j];
        spare[j] = c * spare[j] - s * old;
      }
      spare[i] = 0;
    }
    for (Index i = 0; i < k; ++i) r_[i][k] = 0;
    spare[k] = 1;
  }

 private:
  Index size_ = 0;
  RowBlock<double> r_;
};

template <class T>
class FreeSet {
 public:
  explicit FreeSet(const simd::Subproblem<T>& p) : p_(p) {
    for (int g = 0; g < p.groups; ++g) {
      for (Index k = p.starts[g]; k < p.starts[g + 1]; ++k) {
        if (p.rise_barrier[k] != 0 || p.fall_barrier[k] != 0) continue;
        slots_.push_back(k), group_.push_back(g), gradient_.push_back(p.gradient[k]);
      }
    }
    size_ = std::ssize(slots_);
    free_.assign(size_, true);
    moved_.assign(size_, 0.0);
    q_.reshape(size_, size_);
    for (Index i = 0; i < size_; ++i) {
      std::fill_n(q_[i], round_up(size_, kRowPadding), 0.0);
      for (Index j = 0; j < size_; ++j) q_[i][j] = p.q[slots_[i]][slots_[j]];
    }
  }

  // Q is often singular, so a ridge just above its rounding error is added. So is a multiple of
  // each constraint's square, which no feasible direction notices. An indefinite Q is left to SMO.
  bool factor(Team& team) {
    double scale = kInfinity;
    for (Index i = 0; i < size_; ++i) {
      if (q_[i][i] > 0) scale = std::min(scale, q_[i][i]);
    }
    if (size_ < 2 || scale == kInfinity) return false;
    double ridge = std::numeric_limits<T>::epsilon() * (4 + std::sqrt(size_));
    for (int attempt = 0; attempt < 3; ++attempt, ridge *= 16) {
      const auto entry = [&](Index i, Index j) {
        const double value = q_[i][j] + (group_[i] == group_[j] ? scale : 0);
        return i == j ? value * (1 + ridge) : value;
      };
      if (cholesky_.factor(size_, entry, team)) return true;
    }
    return false;
  }

  // One exact line search along the Newton direction, adding to `decrease`. Returns whether another
  // step could gain more.
  bool step(double& decrease) {
    const Values d = direction();
    Values curved(size_, 0.0);
    std::vector<simd::Entry<double>> terms;
    for (std::int32_t i = 0; i < size_; ++i) {
      if (d[i] != 0) terms.push_back({i, d[i]});
    }
    simd::ops<simd::TileOps<double>>().accumulate(q_.rows(), terms.data(), std::ssize(terms), size_,
                                                  curved.data());
    const double slope = dot(gradient_.data(), d.data(), size_);
    const double curvature = dot(curved.data(), d.data(), size_);
    if (!(slope < 0) || !std::isfinite(curvature)) return false;

    double length = curvature > 0 ? std::min(-slope / curvature, kLongest) : kLongest;
    Index blocking = -1;
    const auto bound = [&](Index i) { return (d[i] > 0 ? p_.upper : p_.lower)[slots_[i]]; };
    for (const auto& [i, rate] : terms) {
      const double room = (bound(i) - p_.value[slots_[i]]) / rate;
      if (room <= length) length = room, blocking = i;
    }
    for (Index i = 0; i < size_; ++i) {
      const Index k = slots_[i];
      p_.value[k] = i == blocking
                        ? bound(i)
                        : std::clamp(p_.value[k] + length * d[i], p_.lower[k], p_.upper[k]);
      moved_[i] += length * d[i];
      gradient_[i] += length * curved[i];
    }
    const double gain = -length * (slope + length * curvature / 2);
    decrease += gain;
    if (blocking < 0) return gain > 0.05 * decrease && ++full_steps_ < 4;
    free_[blocking] = false;
    cholesky_.remove(blocking);
    return true;
  }

  // Brings the subproblem's gradient and barriers up to date.
  void commit() const {
    const Index all = p_.starts[p_.groups];
    Values change(all, 0.0);
    for (Index i = 0; i < size_; ++i) {
      const Index k = slots_[i];
      for (Index j = 0; j < all; ++j) change[j] += moved_[i] * p_.q[k][j];
      p_.set_barriers(k);
    }
    for (Index j = 0; j < all; ++j) p_.gradient[j] += static_cast<T>(change[j]);
  }

 private:
  // In Newton steps. The ridge makes a step along a flat direction long already.
  static constexpr double kLongest = 1e3;

  // d = -M⁻¹(g + Σ λ_g e_g), with λ such that each group's sum stays.
  Values direction() {
    centre(gradient_);
    Values d(size_), pulls[2];
    for (Index i = 0; i < size_; ++i) d[i] = free_[i] ? -gradient_[i] : 0;
    cholesky_.solve(d);
    for (int g = 0; g < p_.groups; ++g) {
      Values& pull = pulls[g];
      for (Index i = 0; i < size_; ++i) pull.push_back(free_[i] && group_[i] == g);
      cholesky_.solve(pull);
      if (g == 1) cancel(pull, pulls[0], 0);
      cancel(d, pull, g);
    }
    // What rounding left of the sums goes to each group's largest component.
    for (int g = 0; g < p_.groups; ++g) {
      Index largest = -1;
      for (Index i = 0; i < size_; ++i) {
        if (free_[i] && group_[i] == g && (largest < 0 || std::abs(d[i]) > std::abs(d[largest])))
          largest = i;
      }
      if (largest >= 0) d[largest] -= sum(d, g);
    }
    return d;
  }

  double sum(const Values& v, int group) const {
    double total = 0;
    for (Index i = 0; i < size_; ++i) total += free_[i] && group_[i] == group ? v[i] : 0;
    return total;
  }

  // Subtracts the multiple of `pull` that makes v's sum over the group zero.
  void cancel(Values& v, const Values& pull, int group) const {
    const double reach = sum(pull, group), factor = reach > 0 ? sum(v, group) / reach : 0;
    for (Index i = 0; i < size_; ++i) v[i] -= factor * pull[i];
  }

  void centre(Values& v) const {
    const Values ones(size_, 1.0);
    for (int g = 0; g < p_.groups; ++g) {
      const double mean = sum(v, g) / std::max(1.0, sum(ones, g));
      for (Index i = 0; i < size_; ++i) v[i] -= group_[i] == g ? mean : 0;
    }
  }

  const simd::Subproblem<T>& p_;
  Index size_;
  std::vector<Index> slots_;
  std::vector<int> group_;
  std::vector<char> free_;
  Values gradient_, moved_;
  RowBlock<double> q_;
  Cholesky cholesky_;
  int full_steps_ = 0;
};

}  // namespace

template <class T>
NewtonResult newton_on_free(const simd::Subproblem<T>& problem, Index most_steps, Team& team) {
  FreeSet<T> free(problem);
  NewtonResult result;
  if (!free.factor(team)) return result;
  while (result.steps++ < most_steps && free.step(result.decrease)) team.check();
  free.commit();
  return result;
}

template NewtonResult newton_on_free(const simd::Subproblem<float>&, Index, Team&);
template NewtonResult newton_on_free(const simd::Subproblem<double>&, Index, Team&);

}  // namespace fastsvm
