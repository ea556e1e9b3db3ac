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
  std::vector<Rank> ranks[2][2];
  for (Index k = 0; k < drawn; ++k) {
    const Index first = k * size / drawn, width = (k + 1) * size / drawn - first;
    const Index position = active_[first + scramble(++shrink_attempts_) % width];
    for (Index id = position; id < std::ssize(variables_); id += size_) {
      const Variable& v = variables_[id];
      if (v.rises) ranks[v.group][kRising].push_back(rank(id, position, kRising));
      if (v.falls) ranks[v.group][kFalling].push_back(rank(id, position, kFalling));
    }
  }
  Rank limit[2][2];
  double expected = 0;
  for (int g = 0; g < groups_; ++g) {
    auto& [rising, falling] = ranks[g];
    std::ranges::sort(rising), std::ranges::sort(falling);
    std::size_t pairs = 0;
    while (pairs < std::min(rising.size(), falling.size()) &&
           rising[pairs].first < -falling[pairs].first) {
      ++pairs;
    }
    if (!problem_.group) {  // each variable is compared with zero
      const auto violators = [](auto& side) {
        return std::ranges::lower_bound(side, Rank()) - side.begin();
      };
      pairs = std::max(violators(rising), violators(falling));
    }
    const double wanted = std::min(TUNE(KAPPA, 3) * pairs * weight,
                                   TUNE(LAMBDA, 1e9) * (support_ + least) / (2 * groups_));
    const auto kept = static_cast<std::size_t>((wanted + least / (2.0 * groups_)) / weight) + 1;
    for (int side : {kRising, kFalling}) {
      const auto& sorted = ranks[g][side];
      limit[g][side] = kept < sorted.size() ? sorted[kept] : Rank(kInfinity, 0);
      expected += std::min(kept, sorted.size()) * weight;
    }
  }
  if (expected > TUNE(FRAC, 0.5) * size) return false;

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
  for (Index position : kept) level.coefficients.push_back(coefficients_[position]);
  levels_.push_back(std::move(level));
  set_active(std::move(kept));
  return true;
}

bool Shard::restore() {
  if (levels_.empty()) return false;
  const Level level = std::move(levels_.back());
  levels_.pop_back();
  product_.reset();
  std::vector<Index> sources, merged(active_.size() + level.positions.size());
  std::vector<double> changes;
  for (std::size_t k = 0; k < active_.size(); ++k) {
    const double change = coefficients_[active_[k]] - level.coefficients[k];
    if (change != 0) sources.push_back(active_[k]), changes.push_back(change);
  }
  if (TUNE(TRACE, 0))
    std::fprintf(stderr, "  restore %zu x %zu (%.0fM)\n", level.positions.size(), sources.size(),
                 level.positions.size() * sources.size() / 1e6);
  add_product(level.positions, sources, changes, precision_);
  for (Index position : level.positions) is_active_[position] = true;
  std::ranges::merge(active_, level.positions, merged.begin(),
                     [this](Index a, Index b) { return before(a, b); });
  set_active(std::move(merged));
  return true;
}

// Work on a subset is wasted if the rest turns out to matter, and restoring is wasted if it does
// not. Restoring once the work has cost a few times as much bounds both kinds of waste.
bool Shard::restore_overdue(double nanoseconds_spent) {
  Index overdue = depth();
  for (Index k = depth() - 1; k >= 0; --k) {
    Level& level = levels_[k];
    level.spent += nanoseconds_spent;
    const double sources = std::min<double>(level.coefficients.size(), support_);
    const double cost = level.positions.size() * (20 + sources * gram_.product_cost(precision_));
    if (level.spent > TUNE(RHO, 2) * cost) overdue = k;
  }
  if (overdue == depth()) return false;
  while (depth() > overdue) restore();
  return true;
}

}  // namespace fastsvm
