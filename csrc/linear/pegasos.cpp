#include "linear/pegasos.hpp"

#include <numeric>

#include "linear/random.hpp"

namespace fastsvm::linear {
namespace {

double cube(double x) { return x * x * x; }

// So that a step costs only its rows' non-zeros, the iterate is kept as scale·(v - m·centre), and
// the weighted sum of the iterates since the last fold() as total·(v - m·centre) - (u - um·centre).
class Pegasos {
 public:
  Pegasos(const Rows& rows, const Vector& signed_weights, std::span<const double> centre,
          const Schedule& schedule, Context context, Walk& walk)
      : rows_(rows),
        signed_(signed_weights),
        centre_(centre),
        schedule_(schedule),
        context_(context),
        walk_(walk),
        n_(rows.count()),
        d_(rows.width()),
        v_(walk.current.data()),
        b_(walk.current[d_]),
        u_(d_),
        centre_squared_(ops().dot(centre.data(), centre.data(), d_)),
        v_centre_(ops().dot(v_, centre.data(), d_)),
        cells_(n_) {
    if (centre_squared_ > 0) rows.multiply(context.team, rows.all(), centre.data(), fitted_.data());
    for (Index i = 0; i < n_; ++i) cells_[i] = {signed_[i], fitted_[i]};
  }

  // Ends early if time runs out.
  void pass(const std::vector<Index>& order) {
    const Index batch = std::min(schedule_.batch, n_);
    const Index between_checks = rows_.between_checks();
    bool late = false;
    for (Index first = 0, check_at = between_checks; first < n_ && !late; first += batch) {
      const Index* list = order.data() + first;
      if (batch > 1) {
        const Index size = std::min(batch, n_ - first);
        rows_.multiply(context_.team, {list, 0, size}, v_, fitted_.data());
        step<false>(list, size, batch);
      } else {
        if (first + 16 < n_) prefetch(&cells_[order[first + 16]]);
        fitted_[0] = rows_.ops().dot_ahead(rows_.view(), list, n_ - first, v_);
        step<true>(list, 1, 1);
      }
      if (first < check_at) continue;
      check_at += between_checks;
      context_.team.check();
      late = context_.monitor.out_of_time();
    }
    fold();
  }

  double objective() {
    const double* w = (schedule_.average ? walk_.mean : walk_.current).data();
    rows_.multiply(context_.team, rows_.all(), w, fitted_.data());
    const double b = w[d_] - ops().dot(w, centre_.data(), d_);
    double loss = 0;
    for (Index i = 0; i < n_; ++i) {
      const double shortfall = std::abs(signed_[i]) - signed_[i] * (fitted_[i] + b);
      loss += shortfall + std::abs(shortfall);
    }
    return (schedule_.lambda * ops().dot(w, w, d_) + loss / n_) / 2;
  }

 private:
  struct Cell {
    double weight, along_centre;
  };

  // fitted_ holds the batch's x·v. A short last batch takes a step to match.
  template <bool Single>
  void step(const Index* list, Index size, Index batch) {
    if constexpr (Single) size = batch = 1;  // lets the compiler drop the loop and the divisions
    const double t = static_cast<double>(walk_.steps + 1), clock = t + schedule_.shift;
    const double rate =
        schedule_.scale / (schedule_.power == 1   ? clock
                           : schedule_.power == 0 ? 1
                                                  : std::pow(clock, schedule_.power));
    double pull = 0, pull_centre = 0;
    bool violated = false;
    for (Index k = 0; k < size; ++k) {
      const Cell& cell = cells_[list[k]];
      const double f =
          scale_ * (fitted_[k] - v_centre_ - m_ * (cell.along_centre - centre_squared_)) + b_;
      fitted_[k] = 0;
      if (!(cell.weight * f < std::abs(cell.weight))) continue;
      violated = true;
      pull += fitted_[k] = cell.weight;
      pull_centre += cell.weight * cell.along_centre;
    }
    scale_ *= std::max(1 - rate * schedule_.lambda * (size == batch ? 1 : 1.0 * size / batch), 0.0);
    if (scale_ < 1e-3) fold();
    if (violated) {
      const double length = rate / (batch * scale_);
      if (Single && schedule_.average) {
        const double coef = length * pull;
        rows_.ops().add_twice(rows_.view(), *list, coef, v_, total_ * coef, u_.data());
      } else {
        add(list, size, length, v_);
        if (schedule_.average) add(list, size, total_, u_.data());
      }
      m_ += length * pull;
      um_ += total_ * length * pull;
      v_centre_ += length * pull_centre;
      b_ += std::min(rate * schedule_.intercept_rate, 1.0) * pull / batch;
    }
    ++walk_.steps;
    const double weight = cube(t);
    total_ += weight * scale_;
    b_sum_ += weight * b_;
    unfolded_ += weight;
  }

  // Scales the coefficients in fitted_, and adds their rows.
  void add(const Index* list, Index size, double factor, double* to) {
    const Picks rows{list, 0, size};
    for (Index k = 0; k < size; ++k) fitted_[k] *= factor;
    if (size == 1) return rows_.ops().add(rows_.view(), rows, fitted_.data(), to);
    rows_.accumulate(context_.team, rows, fitted_.data(), to);
  }

  // Writes out the iterate and the mean.
  void fold() {
    const double t = static_cast<double>(walk_.steps), all = t * t * (t + 1) * (t + 1) / 4;
    const bool averaged = schedule_.average && unfolded_ > 0;
    const double kept = 1 - unfolded_ / all, share = 1 / all;
    for (Index j = 0; j < d_; ++j) {
      const double v = v_[j] - m_ * centre_[j];
      if (averaged) {
        walk_.mean[j] = kept * walk_.mean[j] + (total_ * v - u_[j] + um_ * centre_[j]) * share;
      }
      v_[j] = scale_ * v;
      u_[j] = 0;
    }
    if (averaged) walk_.mean[d_] = kept * walk_.mean[d_] + b_sum_ * share;
    walk_.current[d_] = b_;
    scale_ = 1;
    m_ = um_ = total_ = b_sum_ = unfolded_ = 0;
    v_centre_ = ops().dot(v_, centre_.data(), d_);
  }

  const Rows& rows_;
  const Vector& signed_;
  const std::span<const double> centre_;
  const Schedule schedule_;
  const Context context_;
  Walk& walk_;
  const Index n_, d_;
  double* const v_;
  double b_;
  Vector u_;
  const double centre_squared_;
  double v_centre_;  // v·centre
  double scale_ = 1, m_ = 0, um_ = 0, total_ = 0, b_sum_ = 0;
  double unfolded_ = 0;  // the weight of the iterates since the last fold
  Buffer<Cell> cells_;
  Buffer<double> fitted_ = Problem::padded(n_);
};

}  // namespace

Solution pegasos(const Rows& rows, const Vector& signed_weights, std::span<const double> centre,
                 const Schedule& schedule, const Goal& goal, double bound, Context context,
                 Walk& walk, Vector* history) {
  Pegasos method(rows, signed_weights, centre, schedule, context, walk);
  std::vector<Index> order(rows.count());
  std::iota(order.begin(), order.end(), 0);
  Random random(goal.seed);
  Solution solution;
  while (!context.exhausted(goal, solution)) {
    if (schedule.shuffle && schedule.batch < rows.count())
      random.shuffle(order.data(), rows.count());
    method.pass(order);
    ++solution.iterations;
    if (!history) continue;
    history->push_back(method.objective());
    if (goal.tol <= 0) continue;
    solution.error = relative_gap(history->back() - bound, history->back());
    if (solution.error <= goal.tol) {
      solution.status = Status::optimal;
      break;
    }
  }
  return solution;
}

}  // namespace fastsvm::linear
