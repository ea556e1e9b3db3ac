// With Q = RᵀR on the free variables, the substitution y = Rd makes the objective a sphere. The
// Newton step is then -R⁻ᵀg, less its components along the constraints: the groups' sums, and each
// variable that has been fixed. Fixing one more costs two triangular solves, not a factorisation.
#include "smo/newton.hpp"

#include <numeric>

#include "smo/cholesky.hpp"

namespace fastsvm {
namespace {

template <class T>
class FreeSet {
 public:
  explicit FreeSet(const simd::Subproblem<T>& p) : p_(p) {
    for (int g = 0; g < p.groups; ++g) {
      for (Index k = p.starts[g]; k < p.starts[g + 1]; ++k) {
        if (p.free(k)) slots_.push_back(k), group_.push_back(g);
      }
    }
    size_ = std::ssize(slots_);
    fixed_.resize(size_);
    gradient_.assign(p.gradient, p.gradient + p.starts[p.groups]);
  }

  // Q is often singular, so a ridge just above its rounding error is added. So is a multiple of
  // each constraint's square, which no feasible direction notices. An indefinite Q is left to SMO.
  bool factor(Team& team) {
    double scale = kInfinity;
    for (Index k : slots_) {
      if (p_.diagonal[k] > 0) scale = std::min<double>(scale, p_.diagonal[k]);
    }
    if (size_ < 2 || scale == kInfinity) return false;
    double ridge = std::numeric_limits<T>::epsilon() * (4 + std::sqrt(size_));
    const auto fill = [&](Index i, double* row) {
      const T* q = p_.q[slots_[i]];
      for (Index j = i; j < size_; ++j)
        row[j] = q[slots_[j]] + (group_[i] == group_[j] ? scale : 0);
      row[i] *= 1 + ridge;
    };
    for (int failures = 0; !cholesky_.factor(size_, fill, team); ridge *= 16) {
      if (++failures == 3) return false;
    }
    for (int g = 0; g < p_.groups; ++g) {
      Padded normal(size_);
      for (Index i = 0; i < size_; ++i) normal[i] = group_[i] == g;
      constrain(std::move(normal));
    }
    return true;
  }

  // Walks towards the minimum, counting each straight piece as a step. Returns the decrease.
  double walk(Index& steps, Index most_steps, Team& team) {
    Padded y(size_), value(size_);
    for (Index i = 0; i < size_; ++i) y[i] = -gradient_[slots_[i]], value[i] = p_.value[slots_[i]];
    centre(y);
    cholesky_.solve_transposed(y);
    project(y);
    while (steps++ < most_steps) {
      team.check();
      Padded d = y;
      cholesky_.solve(d);
      make_feasible(d);
      double length = 1;
      Index blocking = -1;
      const auto bound = [&](Index i) { return (d[i] > 0 ? p_.upper : p_.lower)[slots_[i]]; };
      for (Index i = 0; i < size_; ++i) {
        const double room = bound(i) - value[i];
        if (d[i] != 0 && std::abs(room) <= length * std::abs(d[i]))
          length = room / d[i], blocking = i;
      }
      for (Index i = 0; i < size_; ++i) {
        value[i] = std::clamp(value[i] + length * d[i], p_.lower[slots_[i]], p_.upper[slots_[i]]);
      }
      if (blocking < 0) break;
      value[blocking] = bound(blocking);
      fixed_[blocking] = true;
      Padded normal(size_);
      normal[blocking] = 1;
      if (!constrain(std::move(normal))) break;
      const double along = dot(y, basis_.back());
      for (Index i = 0; i < size_; ++i) y[i] = (1 - length) * (y[i] - along * basis_.back()[i]);
    }
    return accept(value);
  }

 private:
  double dot(const Padded& a, const Padded& b) const {
    return std::transform_reduce(a.begin(), a.begin() + size_, b.begin(), 0.0);
  }

  // Removes the components along the basis; twice where most of the vector cancels.
  void project(Padded& v) const {
    std::vector<double> along(basis_.size());
    std::vector<const double*> rows(basis_.size());
    for (int pass = 0; pass < 2; ++pass) {
      const double before = dot(v, v);
      for (std::size_t k = 0; k < basis_.size(); ++k)
        along[k] = dot(v, basis_[k]), rows[k] = basis_[k].data();
      add_rows(rows.data(), along.data(), 0, std::ssize(rows), -1, 0, size_, v.data());
      if (dot(v, v) > 1e-2 * before) return;
    }
  }

  // Adds the constraint normal·d = 0, unless the others imply it.
  bool constrain(Padded normal) {
    cholesky_.solve_transposed(normal);
    const double before = dot(normal, normal);
    project(normal);
    const double after = dot(normal, normal);
    if (!(after > 1e-26 * before)) return false;
    for (double& x : normal) x /= std::sqrt(after);
    basis_.push_back(std::move(normal));
    return true;
  }

  // Subtracts each group's mean from the free variables, and zeroes the fixed ones.
  void centre(Padded& v) const {
    double sums[2] = {}, counts[2] = {};
    for (Index i = 0; i < size_; ++i) {
      if (!fixed_[i]) sums[group_[i]] += v[i], ++counts[group_[i]];
    }
    for (Index i = 0; i < size_; ++i)
      v[i] = fixed_[i] ? 0 : v[i] - sums[group_[i]] / counts[group_[i]];
  }

  // What rounding left of a group's sum goes to its largest component.
  void make_feasible(Padded& d) const {
    double sums[2] = {};
    Index largest[2] = {-1, -1};
    for (Index i = 0; i < size_; ++i) {
      if (fixed_[i]) d[i] = 0;
      sums[group_[i]] += d[i];
      Index& best = largest[group_[i]];
      if (d[i] != 0 && (best < 0 || std::abs(d[i]) > std::abs(d[best]))) best = i;
    }
    for (int g : {0, 1}) {
      if (largest[g] >= 0) d[largest[g]] -= sums[g];
    }
  }

  // Moves to these values if that lowers the objective as the true Q has it.
  double accept(const Padded& value) {
    const Index all = std::ssize(gradient_);
    std::vector<double> next = gradient_;
    for (Index i = 0; i < size_; ++i) {
      const double change = value[i] - p_.value[slots_[i]];
      const T* q = p_.q[slots_[i]];
      for (Index j = 0; j < all && change != 0; ++j) next[j] += change * q[j];
    }
    double decrease = 0;
    for (Index i = 0; i < size_; ++i) {
      const Index k = slots_[i];
      decrease -= (value[i] - p_.value[k]) * (gradient_[k] + next[k]) / 2;
    }
    if (!(decrease > 0 && decrease < kInfinity)) return 0;
    gradient_ = std::move(next);
    std::ranges::transform(gradient_, p_.gradient, [](double g) { return static_cast<T>(g); });
    for (Index i = 0; i < size_; ++i) p_.value[slots_[i]] = value[i], p_.set_tags(slots_[i]);
    return decrease;
  }

  const simd::Subproblem<T>& p_;
  Index size_;
  std::vector<Index> slots_;
  std::vector<int> group_;
  std::vector<char> fixed_;
  std::vector<double> gradient_;  // of all slots
  Cholesky cholesky_;
  std::vector<Padded> basis_;  // orthonormal, of the constraints' normals in terms of y
};

}  // namespace

template <class T>
NewtonResult newton_on_free(const simd::Subproblem<T>& problem, Index most_steps, Team& team) {
  FreeSet<T> free(problem);
  NewtonResult result;
  if (!free.factor(team)) return result;
  // The ridge and rounding make a walk fall short. Another from where it ended makes up for that.
  for (int walks = 0; walks < 8 && result.steps < most_steps; ++walks) {
    const double decrease = free.walk(result.steps, most_steps, team);
    result.decrease += decrease;
    if (walks > 0 ? decrease <= 0.02 * result.decrease : decrease == 0) break;
  }
  return result;
}

template NewtonResult newton_on_free(const simd::Subproblem<float>&, Index, Team&);
template NewtonResult newton_on_free(const simd::Subproblem<double>&, Index, Team&);

}  // namespace fastsvm
