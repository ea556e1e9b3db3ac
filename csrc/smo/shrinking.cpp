// Which of a shard's positions are active.
#include "smo/shard.hpp"
#include "smo/tune.hpp"

namespace fastsvm {

// Rank each side's variables from the worst violator on. The two rankings cross after r variables,
// which is the number of violating pairs. Those that rank within a few times r are the ones likely
// to move. All this is estimated on a sample, with ties broken at random.
bool Shard::shrink(Index least, const std::vector<Index>& pinned) {
  const Index size = std::ssize(active_);
  if (size < 2 * least) return false;
  using Rank = std::pair<double, std::uint64_t>;
  const auto rank = [&](Index id, Index position, int side) {
    const double g = gradient(id, position);
    return Rank(side == kRising ? g : -g, scramble(id));
  };

  const Index drawn = std::min(size, 256 + size / 64);
  const double weight = static_cast<double>(size) / drawn;
  std::vector<Rank> ranks[2][2];  // of variables at a bound
  std::vector<double> free[2];
  for (Index k = 0; k < drawn; ++k) {
    const Index first = k * size / drawn, width = (k + 1) * size / drawn - first;
    const Index position = active_[first + scramble(++shrink_attempts_) % width];
    for (Index id = position; id < std::ssize(variables_); id += size_) {
      const Variable& v = variables_[id];
      const int side = v.rises ? kRising : kFalling;
      if (v.rises && v.falls) free[v.group].push_back(gradient(id, position));
      if (v.rises != v.falls) ranks[v.group][side].push_back(rank(id, position, side));
    }
  }
  Rank limit[2][2];
  double expected = free_;
  for (int g = 0; g < groups_; ++g) {
    auto& [rising, falling] = ranks[g];
    std::ranges::sort(rising), std::ranges::sort(falling);
    // The multiplier would leave as many violators on one side as on the other.
    const auto below = [](const std::vector<Rank>& side, double key) {
      return std::ranges::lower_bound(side, Rank(key, 0)) - side.begin();
    };
    std::vector<double>& all = free[g];
    Index rank_of_multiplier = std::ssize(all) / 2 + std::ssize(falling);
    for (const Rank& r : rising) all.push_back(r.first);
    for (const Rank& r : falling) all.push_back(-r.first);
    double multiplier = 0;
    if (problem_.group && !all.empty()) {
      rank_of_multiplier = std::min(rank_of_multiplier, std::ssize(all) - 1);
      std::ranges::nth_element(all, all.begin() + rank_of_multiplier);
      multiplier = all[rank_of_multiplier];
    }
    const double tie = 1e-12;
    const double violators =
        weight * std::max(below(rising, multiplier + tie), below(falling, -multiplier + tie));
    const double wanted = std::min(TUNE(KAPPA, 2) * violators,
                                   TUNE(LAMBDA, 1e9) * (support_ + least) / (2 * groups_));
    const auto kept = static_cast<std::size_t>(
                          std::max(wanted + (least + TUNE(MU, 0.3) * free_) / (2.0 * groups_),
                                   (size / TUNE(GRADE, 1e9) - free_) / (2 * groups_)) /
                          weight) +
                      1;
    for (int side : {kRising, kFalling}) {
      const auto& sorted = ranks[g][side];
      limit[g][side] = kept < sorted.size() ? sorted[kept] : Rank(kInfinity, 0);
      expected += std::min(kept, sorted.size()) * weight;
    }
  }
  if (expected > TUNE(FRAC, 0.6) * size) return false;

  std::vector<char> keep(size_);
  for (Index id : pinned) keep[id % size_] = true;
  team_.for_ranges(size, 5.0 * problem_.layers, [&](Index first, Index last) {
    for (Index k = first; k < last; ++k) {
      const Index position = active_[k];
      for (Index id = position; id < std::ssize(variables_); id += size_) {
        const Variable& v = variables_[id];
        const int side = v.rises ? kRising : kFalling;
        keep[position] |= (v.rises & v.falls) |
                          ((v.rises | v.falls) & (rank(id, position, side) < limit[v.group][side]));
      }
    }
  });
  Level level;
  std::vector<Index> kept;
  for (Index position : active_) (keep[position] ? kept : level.positions).push_back(position);
  if (4 * std::ssize(level.positions) < size) return false;
  for (Index position : level.positions) is_active_[position] = false;
  for (Index position : kept) {
    level.coefficients.push_back(coefficients_[position]);
    level.fitted.push_back(problem_.fitted[position]);
  }
  levels_.push_back(std::move(level));
  set_active(std::move(kept));
  return true;
}

// For a kernel with k(x, x) = 1, no value of Kβ has moved by more than |Δw|, where
// |Δw|² = Δβᵀ K Δβ. Positions with more slack than that keep their stale value, and the certificate
// counts |Δw| as its error.
void Shard::restore_doubtful(const Multipliers& multipliers) {
  Level& level = levels_.back();
  double squared = 0, rounding = 0;
  for (std::size_t k = 0; k < active_.size(); ++k) {
    const double change = coefficients_[active_[k]] - level.coefficients[k];
    squared += change * (problem_.fitted[active_[k]] - level.fitted[k]);
    rounding += change * change * gram_.roughness(problem_.samples[active_[k]]) * 0x1p-20;
  }
  const double drift = std::sqrt(std::max(squared, 0.0) + rounding);
  error_.resize(size_);
  const auto near = [&](Index position) {
    return !(slack(position, multipliers) > TUNE(DRIFT, 1.5) * drift + error_[position]);
  };
  const auto far = std::ranges::stable_partition(level.positions, near);
  const std::vector<Index> stale(far.begin(), far.end());
  level.positions.resize(level.positions.size() - stale.size());
  restore();
  for (Index position : stale) error_[position] += static_cast<float>(drift);
  activate(stale);
}

void Shard::activate(const std::vector<Index>& positions) {
  for (Index position : positions) is_active_[position] = true;
  std::vector<Index> merged(active_.size() + positions.size());
  std::ranges::merge(active_, positions, merged.begin(),
                     [this](Index a, Index b) { return before(a, b); });
  set_active(std::move(merged));
}

bool Shard::restore() {
  if (levels_.empty()) return false;
  const Level level = std::move(levels_.back());
  levels_.pop_back();
  product_.reset();
  std::vector<Index> sources;
  std::vector<double> changes;
  for (std::size_t k = 0; k < active_.size(); ++k) {
    const double change = coefficients_[active_[k]] - level.coefficients[k];
    if (change != 0) sources.push_back(active_[k]), changes.push_back(change);
  }
  if (TUNE(TRACE, 0))
    std::fprintf(stderr, "  restore %zu x %zu (%.0fM)\n", level.positions.size(), sources.size(),
                 level.positions.size() * sources.size() / 1e6);
  add_product(level.positions, sources, changes, precision_);
  if (TUNE(PROXY, 0)) gram_.add(150.0 * (active_.size() + level.positions.size()));
  activate(level.positions);
  return true;
}

double Shard::allowance(const Level& level) const {
  const double sources = std::min<double>(level.coefficients.size(), free_ + level.moved_to_bounds);
  const double cost = level.positions.size() * (20 + sources * gram_.product_cost(precision_));
  return TUNE(RHO, 2) * cost - level.spent;
}

double Shard::allowance() const { return levels_.empty() ? kInfinity : allowance(levels_[0]); }

// Work on a subset is wasted if the rest turns out to matter, and restoring is wasted if it does
// not. Restoring once the work has cost a few times as much bounds both kinds of waste.
bool Shard::restore_overdue(double nanoseconds_spent, Index moved_to_bounds) {
  Index overdue = depth();
  for (Index k = depth() - 1; k >= 0; --k) {
    Level& level = levels_[k];
    level.spent += nanoseconds_spent;
    level.moved_to_bounds += moved_to_bounds;
    if (allowance(level) + (k > 0) * (TUNE(DEEP, 0) * level.positions.size() * free_ *
                                      gram_.product_cost(precision_)) <
        0)
      overdue = k;
  }
  if (overdue == depth()) return false;
  while (depth() > overdue) restore();
  return true;
}

}  // namespace fastsvm
