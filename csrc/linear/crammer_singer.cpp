#include "linear/crammer_singer.hpp"

#include <numeric>

#include "linear/descent.hpp"
#include "linear/hessian.hpp"
#include "linear/random.hpp"
#include "linear/rounds.hpp"
#include "linear/solve.hpp"

namespace fastsvm::linear {
namespace {

// Projects z onto {z ≤ 0, Σ z = -cost}, which is where β - cost·[m = y] lies (Michelot 1986).
void project(double* z, Index size, double cost) {
  double threshold = kInfinity;
  for (Index below = size + 1;;) {
    double sum = cost;
    Index count = 0;
    for (Index m = 0; m < size; ++m) {
      sum += z[m] < threshold ? z[m] : 0;
      count += z[m] < threshold;
    }
    if (count >= below || count == 0) break;
    below = count;
    threshold = sum / count;
  }
  Index count = 0;
  for (Index m = 0; m < size; ++m) count += (z[m] = std::min(z[m] - threshold, 0.0)) < 0;
  if (count > 1) return;
  *std::min_element(z, z + size) = -cost;  // exactly, so that a row at rest stays at rest
}

// The arrays over (classes, rows) that both solvers work on.
struct State {
  State(const Rows& rows, const Multiclass& problem, Team& team, Solution& solution)
      : rows(rows),
        problem(problem),
        team(team),
        n(rows.count()),
        classes(problem.classes),
        width(rows.width()),
        w(solution.w),
        beta(solution.beta),
        residual(classes * n) {}

  double bound(Index m, Index i) const { return m == problem.labels[i] ? problem.costs[i] : 0; }

  void find_residuals() {
    rows.multiply_many(team, classes, w.data(), residual.data());
    for (double& r : residual) r = -r;
    for (Index i = 0; i < n; ++i) residual[problem.labels[i] * n + i] += 1;
  }

  // out += Aᵀcoef, class by class.
  void accumulate(const Vector& coef, Vector& out) const {
    team.for_each(classes, classes * n * 2.0, [&](Index m) {
      rows.accumulate(team, rows.all(), &coef[m * n], &out[m * width]);
    });
  }

  // Adding one vector to every class's weights changes no loss, so at the optimum they sum to zero.
  // The Hessian is only I in those directions, where rounding errors would otherwise pile up.
  void centre(Vector& v) const {
    Vector sum(width);
    for (Index m = 0; m < classes; ++m) ops().axpy(1, &v[m * width], sum.data(), width);
    for (Index m = 0; m < classes; ++m)
      ops().axpy(-1.0 / classes, sum.data(), &v[m * width], width);
  }

  // Sums task(i, scratch) over the rows. The scratch has a double for each class.
  template <class F, class Sum = std::invoke_result_t<F, Index, Vector&>>
  Sum over_rows(F&& task) const {
    const Index chunk = 1 + 4096 / classes;
    std::vector<Sum> parts(ceil_div(n, chunk));
    team.for_each(std::ssize(parts), 5.0 * n * classes, [&](Index k) {
      Vector scratch(classes);
      Sum sum;
      for (Index i = k * chunk; i < std::min(n, (k + 1) * chunk); ++i) sum += task(i, scratch);
      parts[k] = sum;
    });
    Sum total;
    for (const Sum& part : parts) total += part;
    return total;
  }

  // Row i's loss and its share of the duality gap.
  simd::Tally measure(Index i) const {
    double least = kInfinity, gap = 0;
    for (Index m = 0; m < classes; ++m) least = std::min(least, residual[m * n + i]);
    for (Index m = 0; m < classes; ++m) {
      gap += (bound(m, i) - beta[m * n + i]) * (residual[m * n + i] - least);
    }
    return {problem.costs[i] * (residual[problem.labels[i] * n + i] - least), gap};
  }

  const Rows& rows;
  const Multiclass& problem;
  Team& team;
  const Index n, classes, width;
  Vector &w, &beta, residual;
};

// Block coordinate descent (Keerthi et al. 2008) on a working set: for each row, the classes that
// hold some of its cost, and a few that would like to.
class BlockDescent {
 public:
  BlockDescent(State& state, const Goal& goal, Context context, Solution& solution)
      : s_(state), goal_(goal), context_(context), solution_(solution), random_(goal.seed) {}

  void run(double budget) {
    const Vector norms = s_.rows.norms(s_.team);
    std::ranges::fill(s_.w, 0.0);
    s_.accumulate(s_.beta, s_.w);
    Patience patience(budget, goal_.tol);
    for (double passes = 0;; passes += 0.25) {
      s_.find_residuals();
      const simd::Tally tally = s_.over_rows([&](Index i, Vector&) { return s_.measure(i); });
      solution_.error = relative_gap(tally.gap, dot(s_.w, s_.w) / 2 + tally.loss);
      solution_.iterations = std::min(static_cast<Index>(std::ceil(passes)), goal_.max_iter);
      const bool solved = solution_.error <= goal_.tol;
      if (!solved && context_.exhausted(goal_, solution_)) return;
      if (solved || patience.lost(passes, solution_.error)) {
        solution_.status = solved ? Status::optimal : Status::stalled;
        return;
      }
      choose();
      // Between two checks, spend about as much as a check costs.
      const double share = (members_.size() + 20.0) / (s_.n * s_.classes + 20.0);
      for (double spent = 0; spent < 0.5 && !context_.monitor.out_of_time(); spent += share) {
        passes += share;
        if (pass(norms) < 0.1 * tally.gap) break;
      }
    }
  }

 private:
  struct Block {
    Index row, first, last;  // a range of members_
  };

  void choose() {
    constexpr std::size_t kEntrants = 4;
    blocks_.clear();
    members_.clear();
    std::vector<std::pair<double, Index>> entrants;
    for (Index i = 0; i < s_.n; ++i) {
      const Index first = std::ssize(members_), offset = random_.below(s_.classes);
      double highest = -kInfinity;
      for (Index m = 0; m < s_.classes; ++m) {
        if (s_.beta[m * s_.n + i] >= s_.bound(m, i)) continue;
        members_.push_back(m);
        highest = std::max(highest, s_.residual[m * s_.n + i]);
      }
      entrants.clear();
      for (Index m = 0; m < s_.classes; ++m) {
        const Index at = m * s_.n + i;
        if (s_.beta[at] < s_.bound(m, i) || s_.residual[at] >= highest) continue;
        entrants.emplace_back(s_.residual[at], (m + offset) % s_.classes);  // ties fall at random
      }
      const auto end = entrants.begin() + std::min(kEntrants, entrants.size());
      std::partial_sort(entrants.begin(), end, entrants.end());
      for (auto entrant = entrants.begin(); entrant != end; ++entrant) {
        members_.push_back((entrant->second + s_.classes - offset) % s_.classes);
      }
      if (std::ssize(members_) > first + 1) {
        blocks_.push_back({i, first, std::ssize(members_)});
      } else {
        members_.resize(first);
      }
    }
  }

  // Returns the working set's gap, as the rows saw it.
  double pass(const Vector& norms) {
    std::vector<Index> order(blocks_.size());
    std::iota(order.begin(), order.end(), 0);
    random_.shuffle(order.data(), std::ssize(order));
    Vector z(s_.classes);
    double gap = 0;
    for (Index k : order) {
      if (k % 256 == 0) s_.team.check();
      const auto [i, first, last] = blocks_[k];
      const Index* member = &members_[first];
      double least = kInfinity;
      for (Index p = 0; p < last - first; ++p) {
        const Index m = member[p];
        z[p] = (m == s_.problem.labels[i]) - s_.rows.dot(i, &s_.w[m * s_.width]);
        least = std::min(least, z[p]);
      }
      for (Index p = 0; p < last - first; ++p) {
        const double held = s_.beta[member[p] * s_.n + i] - s_.bound(member[p], i);
        gap -= held * (z[p] - least);
        z[p] = held + (z[p] - least) / std::max(norms[i], 1e-300);
      }
      project(z.data(), last - first, s_.problem.costs[i]);
      for (Index p = 0; p < last - first; ++p) {
        double& beta = s_.beta[member[p] * s_.n + i];
        const double next = z[p] + s_.bound(member[p], i);
        if (next != beta) s_.rows.add(i, next - beta, &s_.w[member[p] * s_.width]);
        beta = next;
      }
    }
    return gap;
  }

  State& s_;
  const Goal& goal_;
  const Context context_;
  Solution& solution_;
  Random random_;
  std::vector<Block> blocks_;
  std::vector<Index> members_;
};

// The projection's derivative centres a vector on the row's free classes S. So the Hessian is
// I + κ Σᵢ cᵢ (I - 11ᵀ/|S|) ⊗ aᵢaᵢᵀ, to which a row with one free class adds nothing.
class JointNewton final : Rounds {
 public:
  JointNewton(State& state, const Goal& goal, Context context, Solution& solution)
      : Rounds(false, std::ssize(state.w), goal, context, solution),
        s_(state),
        anchor_(state.beta),
        along_(anchor_.size()),
        change_(anchor_.size()),
        sum_(state.w.size()) {}

  void minimise() {
    s_.centre(s_.w);
    s_.find_residuals();
    s_.accumulate(s_.beta, sum_);
    const double gap = s_.over_rows([&](Index i, Vector&) { return s_.measure(i); }).gap;
    run(std::sqrt(gap / std::accumulate(s_.problem.costs.begin(), s_.problem.costs.end(), 0.0)),
        gentle_kappa(s_.rows, s_.team, s_.problem.costs.data()));
  }

 private:
  // β - bound after a step of t.
  void respond(Index i, double t, Vector& z) const {
    const double stiffness = kappa_ * s_.problem.costs[i];
    for (Index m = 0, at = i; m < s_.classes; ++m, at += s_.n) {
      z[m] = anchor_[at] + stiffness * (s_.residual[at] - t * along_[at]);
    }
    z[s_.problem.labels[i]] -= s_.problem.costs[i];
    project(z.data(), s_.classes, s_.problem.costs[i]);
  }

  void aim() override {
    s_.rows.multiply_many(s_.team, s_.classes, direction_.data(), along_.data());
  }

  simd::Slope slope(double t) override {
    return s_.over_rows([&](Index i, Vector& z) {
      respond(i, t, z);
      double first = 0, sum = 0, squares = 0, count = 1e-300;
      for (Index m = 0, at = i; m < s_.classes; ++m, at += s_.n) {
        const double u = along_[at], free = z[m] < 0;
        first += (s_.beta[at] - (z[m] + s_.bound(m, i))) * u;
        sum += free * u, squares += free * u * u, count += free;
      }
      return simd::Slope{first, kappa_ * s_.problem.costs[i] * (squares - sum * sum / count)};
    });
  }

  void move(double t) override {
    std::atomic<Index> changes = 0;
    tally_ = s_.over_rows([&](Index i, Vector& z) {
      respond(i, t, z);
      double moved = 0;
      bool changed = false;
      for (Index m = 0, at = i; m < s_.classes; ++m, at += s_.n) {
        const double bound = s_.bound(m, i), next = z[m] + bound;
        changed |= (next < bound) != (s_.beta[at] < bound);
        moved += (next - anchor_[at]) * (next - anchor_[at]);
        change_[at] = next - s_.beta[at];
        s_.beta[at] = next;
        s_.residual[at] -= t * along_[at];
      }
      if (changed) ++changes;
      simd::Tally own = s_.measure(i);
      own.progress = moved / std::max(2 * kappa_ * s_.problem.costs[i], 1e-300);
      return own;
    });
    changes_ = changes;
    s_.accumulate(change_, sum_);
    axpy(-1, w(), descent_ = sum_);
    s_.centre(descent_);
    list_free();
  }

  void list_free() {
    free_.assign(s_.classes, {});
    counts_.assign(s_.n, 0.0);
    for (Index m = 0; m < s_.classes; ++m) {
      for (Index i = 0; i < s_.n; ++i) counts_[i] += s_.beta[m * s_.n + i] < s_.bound(m, i);
    }
    for (Index i = 0; i < s_.n; ++i) {
      for (Index m = 0; counts_[i] > 1 && m < s_.classes; ++m) {
        if (s_.beta[m * s_.n + i] < s_.bound(m, i)) free_[m].push_back(i);
      }
    }
  }

  // out += Aᵀ κc (u centred), where u[m] runs over free_[m].
  void add_centred(std::vector<Vector>& u, Vector& out) const {
    Vector sums(s_.n);
    for (Index m = 0; m < s_.classes; ++m) {
      for (std::size_t k = 0; k < u[m].size(); ++k) sums[free_[m][k]] += u[m][k];
    }
    s_.team.for_each(s_.classes, s_.n * s_.rows.cost(), [&](Index m) {
      for (std::size_t k = 0; k < u[m].size(); ++k) {
        const Index i = free_[m][k];
        u[m][k] = kappa_ * s_.problem.costs[i] * (u[m][k] - sums[i] / counts_[i]);
      }
      s_.rows.accumulate(s_.team, picks(free_[m]), u[m].data(), &out[m * s_.width]);
    });
  }

  void move_anchor() override { anchor_ = s_.beta; }

  bool solve() override {
    double members = 0, pairs = 0;
    for (double count : counts_) members += count > 1 ? count : 0, pairs += count * (count - 1) / 2;
    const double product = 2.5 * members * s_.rows.cost() + 3.0 * penalised_ + s_.n;
    const double direct = penalised_ > kLargestFactor ? kInfinity
                                                      : Symmetric::factor_cost(penalised_) +
                                                            pairs * Symmetric::outer_cost(s_.rows);
    if (rough_.cheaper(direct, product)) {
      const auto times = [&](const Vector& v, Vector& out) { multiply(v, out); };
      rough_.solve(times, preconditioner(), direct, product, descent_, direction_);
      return false;
    }
    assemble();
    factor_.factor(s_.team, penalised_, [&](Index p, double* row) {
      std::copy(hessian_.row(p) + p, hessian_.row(p) + penalised_, row + p);
      row[p] += 1;
    });
    factor_.solve((direction_ = descent_).data());
    s_.centre(direction_);
    return true;
  }

  // I - 11ᵀ/|S| is the sum of (eₘ - eₗ)(eₘ - eₗ)ᵀ/|S| over the pairs in S.
  void assemble() {
    const Index width = s_.width;
    hessian_.reset(penalised_);
    Symmetric block;
    for (Index m = 0; m < s_.classes; ++m) {
      for (Index l = m + 1; l < s_.classes; ++l) {
        std::vector<Index> both;
        std::ranges::set_intersection(free_[m], free_[l], std::back_inserter(both));
        if (both.empty()) continue;
        Vector coef;
        for (Index i : both) coef.push_back(kappa_ * s_.problem.costs[i] / counts_[i]);
        block.reset(width);
        block.add_outer(s_.team, s_.rows, both, coef);
        for (Index j = 0; j < width; ++j) {
          double *upper = hessian_.row(m * width + j), *lower = hessian_.row(l * width + j);
          ops().axpy(1, block.row(j) + j, upper + m * width + j, width - j);
          ops().axpy(1, block.row(j) + j, lower + l * width + j, width - j);
          for (Index k = 0; k < width; ++k) upper[l * width + k] = -block.at(j, k);
        }
      }
    }
  }

  // out = Hv
  void multiply(const Vector& v, Vector& out) const {
    std::vector<Vector> u(s_.classes);
    s_.team.for_each(s_.classes, s_.n * s_.rows.cost(), [&](Index m) {
      u[m].resize(free_[m].size());
      s_.rows.multiply(s_.team, picks(free_[m]), &v[m * s_.width], u[m].data());
    });
    add_centred(u, out = v);
  }

  // One scaling for all classes keeps the steps' sum over classes at zero.
  Operator preconditioner() const {
    std::vector<Index> rows;
    Vector weights(s_.n);
    for (Index i = 0; i < s_.n; ++i) {
      if (counts_[i] < 2) continue;
      rows.push_back(i);
      weights[i] = s_.problem.costs[i] * (counts_[i] - 1) / s_.classes;
    }
    return jacobi(s_.team, s_.rows, rows, weights.data(), kappa_);
  }

  State& s_;
  Vector anchor_, along_, change_, sum_;
  Vector counts_;                         // each row's free classes
  std::vector<std::vector<Index>> free_;  // each class's rows, of those that have several
  Symmetric hessian_, factor_;
  RoughSteps rough_{context_.team, context_.monitor};
};

}  // namespace

void crammer_singer(const Rows& rows, const Multiclass& problem, const Goal& goal, Context context,
                    Solution& solution) {
  const Index n = rows.count(), size = problem.classes * rows.width();
  const bool warm = !solution.beta.empty();
  solution.w.resize(size);
  solution.beta.resize(problem.classes * n);
  State state(rows, problem, context.team, solution);
  if (warm) {  // the costs may have changed
    state.over_rows([&](Index i, Vector& z) {
      for (Index m = 0; m < state.classes; ++m) z[m] = state.beta[m * n + i] - state.bound(m, i);
      project(z.data(), state.classes, problem.costs[i]);
      for (Index m = 0; m < state.classes; ++m) state.beta[m * n + i] = z[m] + state.bound(m, i);
      return simd::Tally{};
    });
  }
  const double pass = problem.classes * n * descent_step_cost(rows);
  const double newton =
      size > kLargestFactor ? kInfinity : 60 * (Symmetric::factor_cost(size) + pass);
  const double passes = descent_budget(pass, newton, goal);
  if (passes > 0) BlockDescent(state, goal, context, solution).run(passes);
  if (passes == 0 || solution.status == Status::stalled) {
    JointNewton(state, goal, context, solution).minimise();
  }
}

}  // namespace fastsvm::linear
