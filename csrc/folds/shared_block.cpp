#include "folds/shared_block.hpp"

#include "simd/dispatch.hpp"
#include "simd/smo.hpp"

namespace fastsvm {
namespace {

// SMO's own gradient drifts, so it aims below the tolerance and may have to try again.
constexpr double kOvershoot = 0.9;
constexpr int kAttempts = 3;

// Fills in all that follows from Kβ.
void assess(const Problem& p, const double* fitted, Solution& solution) {
  double lowest = p.group ? kInfinity : 0, highest = -lowest, twice_objective = 0;
  for (std::size_t k = 0; k < p.samples.size(); ++k) {
    const double g = fitted[k] + p.linear[k];
    lowest = std::min(lowest, p.beta[k] < p.upper[k] ? g : kInfinity);
    highest = std::max(highest, p.beta[k] > p.lower[k] ? g : -kInfinity);
    twice_objective += p.beta[k] * (g + p.linear[k]);
  }
  solution.objective = twice_objective / 2;
  solution.violation = std::max(highest - lowest, 0.0);
  if (lowest == kInfinity) lowest = highest > -kInfinity ? highest : 0;
  if (p.group) solution.multipliers[0] = highest > -kInfinity ? (lowest + highest) / 2 : lowest;
}

}  // namespace

template <class T>
SharedBlock<T>::SharedBlock(Gram& gram, Indices samples, Team& team)
    : count_(std::ssize(samples)),
      size_(round_up(count_ + 1, simd::kGroupPadding)),
      diagonal_(size_) {
  std::vector<Index> padded(samples.begin(), samples.end());
  padded.resize(size_, samples.back());
  gram.block<T>(padded, q_, team);
  for (Index k = 0; k < size_; ++k) {
    std::fill(q_[k] + (k < count_ ? count_ : 0), q_[k] + size_, T{0});
    diagonal_[k] = q_[k][k];
    const double kernel = std::isfinite(diagonal_[k]) ? std::abs(diagonal_[k]) : kInfinity;
    largest_kernel_ = std::max(largest_kernel_, kernel);
  }
}

template <class T>
void SharedBlock<T>::add_change(const double* from, const double* to, double* fitted) const {
  simd::Entry<T> terms[kChunk];
  Index count = 0;
  for (std::int32_t k = 0; k < count_; ++k) {
    terms[count] = {k, static_cast<T>(to[k] - from[k])};
    count += to[k] != from[k];
    if (count < kChunk && k + 1 < count_) continue;
    if (count > 0) simd::ops<simd::TileOps<T>>().accumulate(q_.rows(), terms, count, size_, fitted);
    count = 0;
  }
}

template <class T>
Solution SharedBlock<T>::solve(const Problem& problem, double tol, Index most_steps) const {
  Buffer<T> gradient(size_, T{0});
  Buffer<simd::Tag<T>> tags(2 * size_);
  Buffer<double> exact(4 * size_, 0.0);
  double *value = &exact[0], *lower = &exact[size_], *upper = &exact[2 * size_];
  double* fitted = &exact[3 * size_];
  std::copy_n(problem.beta, count_, value);
  std::copy_n(problem.lower, count_, lower);
  std::copy_n(problem.upper, count_, upper);
  std::copy_n(problem.fitted, count_, fitted);
  if (!problem.group) lower[count_] = -kInfinity, upper[count_] = kInfinity;
  add_change(problem.anchor, value, fitted);

  simd::Subproblem<T> p{};
  p.groups = 1, p.starts[1] = size_;
  p.q = q_.rows(), p.diagonal = diagonal_.data(), p.gradient = gradient.data();
  p.rise_tag = &tags[0], p.fall_tag = &tags[size_];
  p.value = value, p.lower = lower, p.upper = upper;
  p.least_curvature = std::max(static_cast<T>(largest_kernel_) * std::numeric_limits<T>::epsilon(),
                               std::sqrt(std::numeric_limits<T>::min()));
  Solution solution;
  for (int attempt = 0;; ++attempt) {
    assess(problem, fitted, solution);
    if (solution.violation <= tol || attempt == kAttempts || solution.iterations >= most_steps) {
      break;
    }
    for (Index k = 0; k < count_; ++k) {
      p.gradient[k] = static_cast<T>(fitted[k] + problem.linear[k] - solution.multipliers[0]);
    }
    for (Index k = 0; k < size_; ++k) p.set_tags(k);
    const Index allowed = most_steps - solution.iterations;
    solution.iterations += simd::ops<simd::SmoOps<T>>().run(p, kOvershoot * tol, allowed).steps;
    add_change(problem.beta, value, fitted);
    std::copy_n(value, count_, problem.beta);
  }
  std::copy_n(fitted, count_, problem.fitted);
  const bool optimal = solution.violation <= tol && std::isfinite(solution.objective);
  solution.status = optimal ? Status::optimal : Status::stalled;
  return solution;
}

template class SharedBlock<float>;
template class SharedBlock<double>;

}  // namespace fastsvm
