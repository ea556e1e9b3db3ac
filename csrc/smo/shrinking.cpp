// Which of a shard's positions are active.
#include "smo/shard.hpp"

namespace fastsvm {
namespace {

// Beside the free variables, a level keeps the bound ones that are nearest to violating:
constexpr double kPerViolator = 3, kPerFree = 0.2, kAtLeast = 320;
// but not many more than there are support vectors so far, since few of them could become one,
constexpr double kPerSupportVector = 10;
// and at least this share, so that a mistake is mostly caught by a cheap level, not the largest.
constexpr double kLeastShare = 1.0 / 13;

// From a cold start, the first level keeps a random sample instead. The worst violators of a model
// that has seen almost nothing are outliers, and a model of those says little about the rest.
constexpr double kSampleShare = 1.0 / 16, kLeastSample = 600;

// A level is restored once the violation has fallen to this fraction, unless the end is near,
constexpr double kLevelReduction = 0.08, kNearTarget = 6;
// or once the work on it has cost this many times as much as restoring. Work on a subset is wasted
// if the rest turns out to matter, and restoring is wasted if it does not; this bounds both.
constexpr double kPatience = 3;

// Nanoseconds of work between attempts to shrink.
constexpr double kShrinkInterval = 1.5e5;

}  // namespace

Shard::Rank Shard::rank(Index id, Index position) const {
  const double g = sampling_ ? 0 : gradient(id, position);
  return {variables_[id].rises ? g : -g, scramble(id)};
}

// Estimates, on a sample, the rank up to which each group and side is kept. Returns how many
// variables that would be in all.
double Shard::choose_limits(Rank (&limits)[2][2]) {
  const Index size = std::ssize(active_), drawn = std::min(size, 256 + size / 64);
  const double weight = static_cast<double>(size) / drawn;
  std::vector<Rank> bound[2][2];
  std::vector<double> gradients[2];
  for (Index k = 0; k < drawn; ++k) {
    const Index first = k * size / drawn, width = (k + 1) * size / drawn - first;
    const Index position = active_[first + scramble(++draws_) % width];
    for (Index id = position; id < std::ssize(variables_); id += size_) {
      const Variable& v = variables_[id];
      if (v.rises || v.falls) gradients[v.group].push_back(gradient(id, position));
      if (v.rises != v.falls)
        bound[v.group][v.rises ? kRising : kFalling].push_back(rank(id, position));
    }
  }
  const double sides = 2.0 * groups_;
  double expected = free_;
  for (int g = 0; g < groups_; ++g) {
    auto& [rising, falling] = bound[g];
    // The multiplier will be about where it leaves as many violators on one side as on the other.
    double multiplier = 0;
    if (auto& all = gradients[g]; problem_.group && !all.empty()) {
      const auto middle =
          all.begin() + std::min(all.size() - 1, (all.size() - rising.size() + falling.size()) / 2);
      std::ranges::nth_element(all, middle);
      multiplier = *middle;
    }
    const auto up_to = [](const std::vector<Rank>& side, double key) {
      return std::ranges::count_if(side, [=](Rank rank) { return rank.first <= key; });
    };
    const double violators =
        weight * std::max(up_to(rising, multiplier), up_to(falling, -multiplier));
    const double likely =
        std::min(kPerViolator * violators, kPerSupportVector * (support_ + kAtLeast) / sides);
    const double wanted = std::max(likely + (kAtLeast + kPerFree * free_) / sides,
                                   (kLeastShare * size - free_) / sides);
    const double number = sampling_ ? kSampleShare * size / sides : wanted;
    const auto kept = static_cast<std::size_t>(number / weight) + 1;
    for (int side : {kRising, kFalling}) {
      auto& ranks = bound[g][side];
      const auto limit = ranks.begin() + std::min(kept, ranks.size());
      std::ranges::nth_element(ranks, limit);
      limits[g][side] = limit < ranks.end() ? *limit : Rank(kInfinity, 0);
      expected += (limit - ranks.begin()) * weight;
    }
  }
  return expected;
}

bool Holder::shrink_if_due(const Survey& survey, double violation) {
  return plan_shrinking() <= 0.5 * active_positions() && shrink(survey, violation);
}

double Shard::plan_shrinking() {
  if (since_shrinking_ < kShrinkInterval || active_positions() < 2 * kAtLeast) {
    for (auto& sides : limits_) std::ranges::fill(sides, Rank(kInfinity, 0));
    return static_cast<double>(active_variables());
  }
  since_shrinking_ = 0;
  const double rows = size_ * (whole_ ? whole_->scale : 1);
  sampling_ = std::exchange(cold_, false) && kSampleShare * rows >= kLeastSample;
  return choose_limits(limits_);
}

bool Shard::shrink(const Survey& survey, double violation) {
  const Index size = std::ssize(active_);
  std::vector<char> keep(size_);
  for (const auto& sides : survey.worst) {
    for (const auto& worst : sides) {
      if (!worst.empty()) keep[worst[0].id % size_] = true;
    }
  }
  team_.for_ranges(size, 5.0 * problem_.layers, [&](Index first, Index last) {
    for (Index k = first; k < last; ++k) {
      const Index position = active_[k];
      for (Index id = position; id < std::ssize(variables_); id += size_) {
        const Variable& v = variables_[id];
        const bool near = rank(id, position) < limits_[v.group][v.rises ? kRising : kFalling];
        keep[position] |= (v.rises & v.falls) | ((v.rises | v.falls) & near);
      }
    }
  });
  Level level;
  const Index staying = std::ranges::count(keep, 1);
  const bool useful = 4 * (size - staying) >= size;
  if (!useful && !whole_) return false;
  std::vector<Index> kept(staying);
  level.positions.resize(size - staying);
  Index* ends[] = {level.positions.data(), kept.data()};
  for (Index position : active_) *ends[keep[position] != 0]++ = position;
  for (Index position : level.positions) is_active_[position] = false;
  level.coefficients.reserve(staying), level.fitted.reserve(staying);
  for (Index position : kept) {
    level.coefficients.push_back(coefficients_[position]);
    level.fitted.push_back(problem_.fitted[position]);
  }
  level.violation = violation;
  levels_.push_back(std::move(level));
  set_active(std::move(kept));
  if (useful) since_shrinking_ = kInfinity;
  return true;
}

Drift Shard::drift() {
  const Level& level = levels_.back();
  Drift sum;
  for (std::size_t k = 0; k < active_.size(); ++k) {
    const double change = coefficients_[active_[k]] - level.coefficients[k];
    sum.squared += change * (problem_.fitted[active_[k]] - level.fitted[k]);
    sum.rounding += change * change * gram_.roughness(problem_.samples[active_[k]]) * 0x1p-20;
  }
  return sum;
}

// For a kernel with k(x, x) = 1, no value of Kβ has moved by more than |Δw|, where
// |Δw|² = Δβᵀ K Δβ. Positions with more slack than that keep their stale value, and the certificate
// counts |Δw| as its error.
void Shard::restore_doubtful(const Multipliers& multipliers, Drift moved) {
  Level& level = levels_.back();
  const double drift = std::sqrt(std::max(moved.squared, 0.0) + moved.rounding);
  error_.resize(size_);
  const auto near = [&](Index position) {
    return !(slack(position, multipliers) > 1.5 * drift + error_[position]);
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
  add_product(level.positions, sources, changes, precision_);
  since_shrinking_ = kInfinity;
  activate(level.positions);
  return true;
}

// Restoring updates the level from the variables that have moved, and breaks off a working set.
double Shard::allowance(Index number) const {
  const Level& level = levels_[number];
  const double scale = whole_ ? whole_->scale : 1;
  const double kept = scale * static_cast<double>(level.coefficients.size());
  const double sources = std::min<double>(kept, scale * (free_ + level.moved_to_bounds));
  const double members = std::min<double>(kept, kLargestWorkingSet);
  const double value = gram_.product_cost(precision_);
  const double cost =
      level.positions.size() * (20 + sources * value) + members * (200 + members * value);
  return kPatience * cost - level.spent;
}

bool Holder::restore_if_due(double violation, double target) {
  if (depth() == 0) return false;
  Index overdue = 0;
  while (overdue < depth() && !(allowance(overdue) < 0)) ++overdue;
  if (overdue == depth()) {
    const bool reduced = violation < kLevelReduction * level_violation();
    return reduced && violation > kNearTarget * target && restore();
  }
  while (depth() > overdue) restore();
  return true;
}

}  // namespace fastsvm
