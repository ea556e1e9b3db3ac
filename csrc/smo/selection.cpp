#include "smo/selection.hpp"

namespace fastsvm {
namespace {

// Below this, rounds are so many that their fixed costs outweigh what the blocks save.
constexpr Index kSmallWorkingSet = 700;

}  // namespace

// Without constraints the multiplier is 0, as if each group had a free variable with gradient 0.
Gap::Gap(const Survey& survey, int groups, bool constrained) {
  for (int g = 0; g < groups; ++g) {
    const auto worst = [&](Side side) {
      const auto& candidates = survey.worst[g][side];
      return std::min(candidates.empty() ? kInfinity : candidates[0].key,
                      constrained ? kInfinity : 0);
    };
    const double low = worst(kRising), high = -worst(kFalling);
    violation = std::max(violation, high - low);
    const bool has_low = low<kInfinity, has_high = high> - kInfinity;
    multipliers[g] = has_low && has_high ? (low + high) / 2 : has_low ? low : has_high ? high : 0;
  }
  margin = groups == 2 ? (multipliers[0] - multipliers[1]) / 2 : multipliers[0];
}

// Free variables are coupled, and converge faster together than in turns, so a working set holds
// them all if it can. But its block costs members², against members × active for the update that
// follows. Where the coupling is weak, it is kept to a small share of the active variables.
Plan::Plan(Index active, Index free, int groups, const LastRound& last) {
  const Index wanted = 224 + free * 3 / 10 + last.settled;
  everything = active <= std::min(kLargestWorkingSet, 4 * (wanted * 6 / 5 + free));
  const double share = last.visits * last.visits / 10;
  const auto most =
      static_cast<Index>(std::clamp<double>(share * active, kSmallWorkingSet, kLargestWorkingSet));
  const Index newcomers = std::min(most / 2, wanted);
  members = everything ? active : std::min(most, newcomers * 6 / 5 + free);
  candidates = everything ? active : newcomers / (2 * groups);
}

std::vector<Index> Selection::choose(const Survey& survey, Index size) {
  ++round_;
  std::vector<Index> ids;
  ids.reserve(size);
  for (const auto& sides : survey.worst) {
    for (const auto& candidates : sides) {
      for (const Candidate& c : candidates) {
        if (c.id >= std::ssize(entered_)) entered_.resize(c.id + 1);
        if (std::exchange(entered_[c.id], round_) != round_) ids.push_back(c.id);
      }
    }
  }
  constexpr Index kBoundAgeing = 25;
  std::vector<std::pair<Index, Index>> ages;
  for (const auto& [id, free] : last_) {
    if (entered_[id] == round_) continue;
    ages.emplace_back((round_ - entered_[id]) * (free ? 1 : kBoundAgeing), id);
  }
  const Index room = std::clamp<Index>(size - std::ssize(ids), 0, std::ssize(ages));
  std::ranges::nth_element(ages, ages.begin() + room);
  for (Index k = 0; k < room; ++k) ids.push_back(ages[k].second);
  return ids;
}

void Selection::remember(const std::vector<Member>& members) {
  last_.clear();
  for (const Member& m : members) last_.emplace_back(m.id, m.free());
}

}  // namespace fastsvm
