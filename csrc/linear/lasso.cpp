#include "linear/lasso.hpp"

#include <numeric>

#include "linear/hessian.hpp"
#include "linear/lasso_dual.hpp"
#include "linear/responses.hpp"

namespace fastsvm::linear {
namespace {

// Collinear columns make H singular. With this share added to its diagonal, the step runs along the
// flat direction until a weight reaches zero.
constexpr double kRidge = 1e-13;

// The two forms of the loss's Hessian H over the working set. Both keep an image of the step s,
// from which pull(j) = (Hs)ⱼ is quick to find.

// H itself, over all columns.
class GramModel {
 public:
  GramModel(const Symmetric& gram, Team& team) : gram_(gram), team_(team), size_(gram.size()) {}

  Index image_size() const { return size_; }
  double diagonal(Index j) const { return gram_.at(j, j); }
  double pull(Index j, const Vector& image) const { return image[j]; }
  void push(Index j, double step, Vector& image) const {
    for (Index k = 0; k < j; ++k) image[k] += step * gram_.row(k)[j];
    ops().axpy(step, gram_.row(j) + j, image.data() + j, size_ - j);
  }

  void solve(const std::vector<Index>& support, const Vector& b, Vector& s) {
    const Index size = std::ssize(support);
    factor_.factor(team_, size, [&](Index p, double* row) {
      for (Index q = p; q < size; ++q) row[q] = gram_.at(support[p], support[q]);
      row[p] *= 1 + kRidge;
    });
    s = b;
    factor_.solve(s.data());
  }

 private:
  const Symmetric& gram_;
  Team& team_;
  const Index size_;
  Symmetric factor_;
};

// H = BᵀB, where B is a copy, by column, of the free rows' entries in the working set, times √c.
class ColumnModel {
 public:
  ColumnModel(const Rows& rows, const std::vector<Index>& free, const double* weights,
              const std::vector<Index>& columns, Team& team)
      : team_(team),
        height_(std::ssize(free)),
        dense_(!rows.sparse()),
        starts_(columns.size() + 1) {
    const Index size = std::ssize(columns), parts = dense_ ? 1 : std::min<Index>(team.size(), 8);
    // Entries outside the working set go to a spare column, which spares a branch.
    std::vector<Index> slot(rows.width(), size);
    for (Index p = 0; p < size; ++p) slot[columns[p]] = p;
    std::vector next(parts, std::vector<Index>(size + 1, dense_ ? height_ : 0));
    const auto for_entries = [&](auto&& entry) {
      team.for_each(parts, 4 * height_ * rows.cost(), [&](Index part) {
        Index* place = next[part].data();
        for (Index k = height_ * part / parts; k < height_ * (part + 1) / parts; ++k) {
          const double root = std::sqrt(weights[free[k]]);
          rows.for_row(free[k], [&](Index j, double a) { entry(place, slot[j], k, root * a); });
        }
      });
    };
    if (!dense_) for_entries([](Index* place, Index p, Index, double) { ++place[p]; });
    Index stored = 0;
    for (Index p = 0; p < size; starts_[++p] = stored) {
      for (auto& place : next) stored += std::exchange(place[p], stored);
    }
    for (auto& place : next) place[size] = stored += kBundle;
    values_ = Buffer<double>(stored + 1);
    places_ = Buffer<Index>(dense_ ? 0 : stored + 1);
    for_entries([&](Index* place, Index p, Index k, double value) {
      values_[place[p]] = value;
      if (!dense_) places_[place[p]] = k;
      place[p] += p < size;
    });
    for (Index p = 0; p < size; ++p) {
      const double* column = values_.data() + starts_[p];
      diagonal_.push_back(ops().dot(column, column, starts_[p + 1] - starts_[p]));
    }
  }

  Index image_size() const { return height_; }
  double diagonal(Index p) const { return diagonal_[p]; }

  double pull(Index p, const Vector& image) const {
    if (dense_) return ops().dot(values_.data() + starts_[p], image.data(), height_);
    double even = 0, odd = 0;
    Index k = starts_[p];
    for (; k + 1 < starts_[p + 1]; k += 2) {
      even += values_[k] * image[places_[k]];
      odd += values_[k + 1] * image[places_[k + 1]];
    }
    return even + odd + (k < starts_[p + 1] ? values_[k] * image[places_[k]] : 0);
  }

  void push(Index p, double step, Vector& image) const {
    if (dense_) return ops().axpy(step, values_.data() + starts_[p], image.data(), height_);
    for (Index k = starts_[p]; k < starts_[p + 1]; ++k) image[places_[k]] += step * values_[k];
  }

  void solve(const std::vector<Index>& support, const Vector& b, Vector& s) const {
    const Index size = std::ssize(support);
    if (size <= 256) {  // forming the matrix costs as much as size / 4 iterations
      Symmetric factor;
      factor.factor(team_, size, [&](Index p, double* row) {
        Vector image(height_);
        push(support[p], 1, image);
        for (Index q = p; q < size; ++q) row[q] = pull(support[q], image);
        row[p] *= 1 + kRidge;
      });
      return factor.solve((s = b).data());
    }
    const Operator times = [&](const Vector& v, Vector& out) {
      team_.check();
      Vector image(height_);
      for (Index p = 0; p < size; ++p) push(support[p], v[p], image);
      for (Index p = 0; p < size; ++p) {
        out[p] = pull(support[p], image) + 1e-10 * diagonal_[support[p]] * v[p];
      }
    };
    const Operator scale = [&](const Vector& v, Vector& out) {
      for (Index p = 0; p < size; ++p) out[p] = v[p] / diagonal_[support[p]];
    };
    const double limit = std::max(30.0, 1e6 / static_cast<double>(values_.size()));
    conjugate_gradients(times, scale, b, 1e-3, [&](Index done) { return done < limit; }, s);
  }

 private:
  Team& team_;
  const Index height_;
  const bool dense_;
  std::vector<Index> starts_;
  Buffer<double> values_;
  Buffer<Index> places_;
  Vector diagonal_;
};

// How far a weight is from optimal, given minus the loss's derivative.
double violation(double w, double push) {
  return w == 0 ? std::max(std::abs(push) - 1, 0.0) : std::abs(push - std::copysign(1.0, w));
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
      const double push = g[j] - model.pull(j, image), h = model.diagonal(j);
      total += violation(w[j], push);
      const double z = h * w[j] + push;
      const double best = h > 0 ? (z - std::clamp(z, -1.0, 1.0)) / h : 0;
      if (best != w[j]) model.push(j, best - w[j], image);
      w[j] = best;
    }
    if (total <= enough) return true;
    if (sweep % kSweepsPerSolve != 0) continue;
    for (int solves = 1; follow_signs() && solves < sweep / 2; ++solves) {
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
    for (double t = 1, idle = 0;;) {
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
  static double norm(const Vector& w) {
    return std::accumulate(w.begin(), w.end(), 0.0,
                           [](double s, double x) { return s + std::abs(x); });
  }

  // The dual asks for ‖Aᵀβ‖∞ ≤ 1, so β is scaled down to that. It earns Σ βt - β²/2c, and the last
  // term is the loss.
  double measure() {
    push_.assign(rows_.width(), 0.0);
    rows_.accumulate(context_.team, rows_.all(), state_.beta.data(), push_.data());
    double largest = 1;
    for (double push : push_) largest = std::max(largest, std::abs(push));
    const double earned = ops().dot(state_.beta.data(), problem_.target.data(), rows_.count());
    const double primal = norm(w_) + loss_;
    context_.monitor.support = std::ranges::count_if(w_, [](double x) { return x != 0; });
    return relative_gap(primal - (earned - loss_ / largest) / largest, primal);
  }

  // The support, and as many again of the columns that most want to enter it.
  std::vector<Index> working_set() const {
    std::vector<Index> chosen, waiting;
    for (Index j = 0; j < rows_.width(); ++j) {
      if (w_[j] != 0 || std::abs(push_[j]) > 1) (w_[j] != 0 ? chosen : waiting).push_back(j);
    }
    const Index admitted = std::min(std::ssize(waiting), std::ssize(chosen) + 256);
    std::ranges::nth_element(waiting, waiting.begin() + admitted, {},
                             [&](Index j) { return std::pair(-std::abs(push_[j]), j); });
    chosen.insert(chosen.end(), waiting.begin(), waiting.begin() + admitted);
    std::ranges::sort(chosen);
    return chosen;
  }

  // The minimum of the model.
  Vector propose() {
    Vector next = w_;
    const auto enough = [](const Vector& w, const Vector& push) {
      double total = 0;
      for (std::size_t j = 0; j < w.size(); ++j) total += violation(w[j], push[j]);
      return total;
    };
    const double n = static_cast<double>(rows_.count());
    const double by_gram =
        Symmetric::factor_cost(rows_.width()) + n * Symmetric::outer_cost(rows_) / 8;
    if (rows_.width() <= kLargestFactor && by_gram < std::max(30 * n * rows_.cost(), 1e6)) {
      outer_.update(context_.team, rows_, state_.free, problem_.weight.data());
      GramModel model(outer_.matrix(), context_.team);
      minimise_model(model, push_, 0.003 * enough(w_, push_), random_, context_, next);
      return next;
    }
    const std::vector<Index> columns = working_set();
    Vector w, push;
    for (Index j : columns) w.push_back(w_[j]), push.push_back(push_[j]);
    ColumnModel model(rows_, state_.free, problem_.weight.data(), columns, context_.team);
    laboured_ += !minimise_model(model, push, 0.1 * enough(w, push), random_, context_, w);
    for (std::size_t p = 0; p < columns.size(); ++p) next[columns[p]] = w[p];
    return next;
  }

  // Armijo's backtracking towards `next`. Returns the share of the way that it went.
  double advance(const Vector& next) {
    Vector direction = next;
    axpy(-1, w_, direction);
    state_.aim(direction);
    const double start = norm(w_) + loss_, rounding = 1e-14 * start;
    const double promised = norm(next) - norm(w_) - dot(push_, direction);
    Vector trial = next;
    double t = 1, end = 0;
    for (double taken = 0;; taken = t, t /= 2) {
      loss_ = state_.move(t - taken, 1).loss;
      if (t < 1) axpy(t, direction, trial = w_);
      end = norm(trial) + loss_;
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
  Vector push_;  // Aᵀβ, which is minus the loss's gradient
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
