#include "linear/lasso.hpp"

#include <numeric>

#include "linear/lasso_dual.hpp"
#include "linear/lasso_models.hpp"
#include "linear/random.hpp"
#include "linear/responses.hpp"

namespace fastsvm::linear {
namespace {

// How far a weight is from optimal, given minus the loss's derivative.
double violation(double w, double descent) {
  return w == 0 ? std::max(std::abs(descent) - 1, 0.0) : std::abs(descent - std::copysign(1.0, w));
}

double total_violation(const Vector& w, const Vector& descent) {
  double total = 0;
  for (std::size_t j = 0; j < w.size(); ++j) total += violation(w[j], descent[j]);
  return total;
}

// Minimises ‖w + s‖₁ - gᵀs + ½ sᵀHs in place, until the violations sum to at most `enough`.
// Returns false if it gave up first.
template <class Model>
bool minimise_model(Model& model, const Vector& g, double enough, Random& random, Context context,
                    Vector& w) {
  constexpr int kSweeps = 60, kSweepsPerSolve = 6;
  Vector image(model.image_size());
  std::vector<Index> order(w.size());
  std::iota(order.begin(), order.end(), 0);

  // Goes to the minimum with the present signs, or as far as the first weight that reaches zero.
  // Returns whether it stopped short.
  const auto follow_signs = [&] {
    std::vector<Index> support;
    Vector b, s;
    for (Index j = 0; j < std::ssize(w); ++j) {
      if (w[j] == 0) continue;
      support.push_back(j);
      b.push_back(g[j] - model.pull(j, image) - std::copysign(1.0, w[j]));
    }
    model.solve(support, b, s);
    const Index size = std::ssize(support);
    double reach = 1;
    for (Index p = 0; p < size; ++p) {
      if (w[support[p]] * s[p] < 0) reach = std::min(reach, -w[support[p]] / s[p]);
    }
    // Longer steps, with such weights held at zero, are often better still.
    for (double t = 1;; t = t < 0.01 ? reach : std::max(t / 4, reach)) {
      Vector next(size), moved(image.size());
      for (Index p = 0; p < size; ++p) {
        const double now = w[support[p]];
        next[p] = now * s[p] < 0 && t >= -now / s[p] ? 0 : now + t * s[p];
        model.push(support[p], next[p] - now, moved);
      }
      double gain = 0;
      for (Index p = 0; p < size; ++p) {
        gain += (next[p] - w[support[p]]) * (b[p] - model.pull(support[p], moved) / 2);
      }
      if (gain > 0) {
        for (Index p = 0; p < size; ++p) w[support[p]] = next[p];
        axpy(1, moved, image);
        return reach < 1;
      }
      if (!(t > reach)) return false;
    }
  };

  for (int sweep = 1; sweep <= kSweeps && !context.monitor.out_of_time(); ++sweep) {
    context.team.check();
    random.shuffle(order.data(), std::ssize(order));
    double total = 0;
    for (Index j : order) {
      const double descent = g[j] - model.pull(j, image), h = model.diagonal(j);
      total += violation(w[j], descent);
      const double z = h * w[j] + descent;
      const double best = h > 0 ? (z - std::clamp(z, -1.0, 1.0)) / h : 0;
      if (best != w[j]) model.push(j, best - w[j], image);
      w[j] = best;
    }
    if (total <= enough) return true;
    if (sweep % kSweepsPerSolve != 0) continue;
    for (int solves = 0; solves < sweep / 2; ++solves) {
      if (!follow_signs()) break;
    }
  }
  return false;
}

class Lasso {
 public:
  Lasso(const Rows& rows, const Problem& problem, const Goal& goal, Context context,
        Solution& solution)
      : rows_(rows),
        problem_(problem),
        goal_(goal),
        context_(context),
        solution_(solution),
        w_(solution.w),
        state_(rows, problem, w_, context.team),
        random_(goal.seed) {}

  // Returns early, with false, if `impatient` and progress is slow.
  bool run(bool impatient) {
    loss_ = state_.move(0, 1).loss;
    // Only a full step leaves exact zeros, so the last one should be full.
    double t = 1;
    for (int idle = 0;;) {
      const double before = solution_.error;
      solution_.error = measure();
      const bool solved = solution_.error <= goal_.tol;
      idle = solved || (flat_ && !(solution_.error < before / 2)) ? idle + 1 : 0;
      if ((solved && t == 1) || idle > 3) {
        solution_.status = solved ? Status::optimal : Status::stalled;
        break;
      }
      if (context_.exhausted(goal_, solution_)) break;
      if (impatient && (laboured_ > 0 || solution_.iterations >= 15)) return false;
      t = advance(propose());
      ++solution_.iterations;
    }
    solution_.beta.assign(state_.beta.data(), state_.beta.data() + rows_.count());
    return true;
  }

 private:
  static double l1_norm(const Vector& w) {
    return std::accumulate(w.begin(), w.end(), 0.0,
                           [](double s, double x) { return s + std::abs(x); });
  }

  // The dual asks for ‖Aᵀβ‖∞ ≤ 1, so β is scaled down to that. It earns Σ βt - β²/2c, and the last
  // term is the loss.
  double measure() {
    descent_.assign(rows_.width(), 0.0);
    rows_.accumulate(context_.team, rows_.all(), state_.beta.data(), descent_.data());
    double largest = 1;
    for (double descent : descent_) largest = std::max(largest, std::abs(descent));
    const double earned = ops().dot(state_.beta.data(), problem_.target.data(), rows_.count());
    const double primal = l1_norm(w_) + loss_;
    context_.monitor.support = std::ranges::count_if(w_, [](double x) { return x != 0; });
    return relative_gap(primal - (earned - loss_ / largest) / largest, primal);
  }

  // The support, and the columns that most want to enter it: as many again, and 256 more.
  std::vector<Index> working_set() const {
    std::vector<Index> chosen, waiting;
    for (Index j = 0; j < rows_.width(); ++j) {
      if (w_[j] != 0 || std::abs(descent_[j]) > 1) (w_[j] != 0 ? chosen : waiting).push_back(j);
    }
    const Index admitted = std::min(std::ssize(waiting), std::ssize(chosen) + 256);
    std::ranges::nth_element(waiting, waiting.begin() + admitted, {},
                             [&](Index j) { return std::pair(-std::abs(descent_[j]), j); });
    chosen.insert(chosen.end(), waiting.begin(), waiting.begin() + admitted);
    std::ranges::sort(chosen);
    return chosen;
  }

  // The minimum of the model.
  Vector propose() {
    Vector next = w_;
    const double n = static_cast<double>(rows_.count());
    const double by_gram = OuterSum::step_cost(rows_, rows_.count());
    if (rows_.width() <= kLargestFactor && by_gram < std::max(30 * n * rows_.cost(), 1e6)) {
      outer_.update(context_.team, rows_, state_.free, problem_.weight.data());
      GramModel model(outer_.matrix(), context_.team);
      minimise_model(model, descent_, 0.003 * total_violation(w_, descent_), random_, context_,
                     next);
      return next;
    }
    const std::vector<Index> columns = working_set();
    Vector w, descent;
    for (Index j : columns) w.push_back(w_[j]), descent.push_back(descent_[j]);
    ColumnModel model(rows_, state_.free, problem_.weight.data(), columns, context_.team);
    laboured_ +=
        !minimise_model(model, descent, 0.1 * total_violation(w, descent), random_, context_, w);
    for (std::size_t p = 0; p < columns.size(); ++p) next[columns[p]] = w[p];
    return next;
  }

  // Armijo's backtracking towards `next`. Returns the share of the way that it went.
  double advance(const Vector& next) {
    Vector direction = next;
    axpy(-1, w_, direction);
    state_.aim(direction);
    const double start = l1_norm(w_) + loss_, rounding = 1e-14 * start;
    const double promised = l1_norm(next) - l1_norm(w_) - dot(descent_, direction);
    Vector trial = next;
    double t = 1, end = 0;
    for (double taken = 0;; taken = t, t /= 2) {
      loss_ = state_.move(t - taken, 1).loss;
      if (t < 1) axpy(t, direction, trial = w_);
      end = l1_norm(trial) + loss_;
      if (end <= start + 0.01 * t * promised + rounding || t < 1e-15) break;
    }
    flat_ = !(end < start - rounding);
    w_ = trial;
    return t;
  }

  const Rows& rows_;
  const Problem& problem_;
  const Goal& goal_;
  const Context context_;
  Solution& solution_;
  Vector& w_;
  Responses state_;
  Random random_;
  OuterSum outer_;
  Vector descent_;  // Aᵀβ, which is minus the loss's gradient
  double loss_ = 0;
  int laboured_ = 0;   // models that were too hard to minimise
  bool flat_ = false;  // the last step gained nothing beyond rounding
};

}  // namespace

void lasso(const Rows& rows, const Problem& problem, const Goal& goal, Context context,
           Solution& solution) {
  solution.w.resize(rows.width());
  const bool has_fallback = rows.count() <= kLargestFactor && rows.count() < rows.width();
  if (Lasso(rows, problem, goal, context, solution).run(has_fallback)) return;
  lasso_by_dual(rows, problem, goal, context, solution);
  Lasso(rows, problem, goal, context, solution).run(false);
}

}  // namespace fastsvm::linear
