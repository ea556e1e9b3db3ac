#include "smo/shard.hpp"

#include <bit>

namespace fastsvm {
namespace {

// Up to this many rows, checking a float answer costs more than working in float64 throughout.
constexpr Index kLargestExact = 100;

}  // namespace

Shard::Shard(Gram& gram, const Problem& problem, Team& team, const Whole* whole)
    : gram_(gram),
      problem_(problem),
      team_(team),
      whole_(whole),
      size_(std::ssize(problem.samples)),
      precision_(!whole && size_ <= kLargestExact ? Precision::full : gram.first_precision()),
      variables_(size_ * problem.layers),
      coefficients_(size_),
      is_active_(size_, true) {
  for (Index id = 0; id < std::ssize(variables_); ++id) {
    update(id);
    groups_ = std::max(groups_, variables_[id].group + 1);
  }
  std::vector<Index> all = first_indices(size_), sources;
  const auto order = [this](Index a, Index b) { return before(a, b); };
  if (!std::ranges::is_sorted(all, order)) std::ranges::sort(all, order);
  std::vector<double> changes;
  for (Index position : all) {
    const double c = coefficients_[position] = coefficient(position);
    support_ += c != 0;
    squared_norm_ += c * c;
    const double change = c - (problem.anchor ? problem.anchor[position] : 0);
    if (change != 0) sources.push_back(position), changes.push_back(change);
  }
  cold_ = support_ == 0 && terms(sources) == 0;
  set_active(std::move(all));
  add_product(active_, sources, changes, precision_);
}

void Shard::update(Index id) {
  const Index k = at(id);
  const Problem& p = problem_;
  const std::int8_t sign = p.sign ? p.sign[k] : 1;
  const bool below = p.beta[k]<p.upper[k], above = p.beta[k]> p.lower[k];
  free_ += (below && above) - (variables_[id].rises && variables_[id].falls);
  variables_[id] = {sign * (p.linear[k] + (p.diagonal ? p.diagonal[k] * p.beta[k] : 0)), sign,
                    p.group ? p.group[k] : std::int8_t{0}, sign > 0 ? below : above,
                    sign > 0 ? above : below};
}

double Shard::coefficient(Index position) const {
  double sum = 0;
  for (int layer = 0; layer < problem_.layers; ++layer) {
    sum += problem_.beta[layer * problem_.stride + position];
  }
  return sum;
}

bool Shard::before(Index a, Index b) const {
  return std::pair(gram_.segment(problem_.samples[a]), a) <
         std::pair(gram_.segment(problem_.samples[b]), b);
}

void Shard::set_active(std::vector<Index> positions) {
  active_ = std::move(positions);
  product_.reset();
}

std::vector<Index> Shard::samples_of(const std::vector<Index>& positions) const {
  std::vector<Index> samples(positions.size());
  for (std::size_t k = 0; k < positions.size(); ++k) samples[k] = problem_.samples[positions[k]];
  return samples;
}

// fitted[positions] += K[positions, sources] × coef
void Shard::add_product(const std::vector<Index>& positions, const std::vector<Index>& sources,
                        const std::vector<double>& coef, Precision precision, Product* kept) {
  if (positions.empty() || terms(sources) == 0) return;
  const auto once = kept ? nullptr : gram_.product(samples_of(positions), precision, false, team_);
  Buffer<double> sums(std::ssize(positions), 0.0);
  Product& product = kept ? *kept : *once;
  if (whole_) {
    product.add(whole_->rows, whole_->coef, sums.data(), team_);
  } else {
    product.add({&gram_.matrix(), samples_of(sources)}, coef.data(), sums.data(), team_);
  }
  team_.for_ranges(sums.size(), 0.7, [&](Index first, Index last) {
    for (Index k = first; k < last; ++k) problem_.fitted[positions[k]] += sums[k];
  });
}

void keep_worst(std::vector<Candidate>& candidates, Index count) {
  if (candidates.empty()) return;
  if (std::ssize(candidates) > count) {
    std::ranges::nth_element(candidates, candidates.begin() + count, {}, &Candidate::key);
    candidates.resize(count);
  }
  std::iter_swap(candidates.begin(), std::ranges::min_element(candidates, {}, &Candidate::key));
}

// The active positions are dealt into buckets, and each bucket offers its worst violator. That
// takes one cheap pass, and spreads the choice better than the true ranking, whose top is alike.
Survey Shard::survey(Index count) {
  const Index size = std::ssize(active_);
  const bool all = active_variables() <= 2 * count;
  const Index buckets = all ? size : std::min(size, 2 * count), lanes = all ? problem_.layers : 1;
  Survey result;
  for (int g = 0; g < groups_; ++g) {
    for (auto& side : result.worst[g]) side.assign(buckets * lanes, {kInfinity, -1});
  }
  std::atomic<bool> finite{true};
  constexpr Index kSpan = 128;
  team_.for_each(ceil_div(buckets, kSpan), 1.5 * active_variables(), [&](Index task) {
    const Index first = task * kSpan, last = std::min(buckets, first + kSpan);
    double zero = 0;
    for (Index layer = 0; layer < problem_.layers; ++layer) {
      Candidate* best[2][2] = {};
      for (int g = 0; g < groups_; ++g) {
        for (int side : {kRising, kFalling})
          best[g][side] = &result.worst[g][side][all * layer * size];
      }
      for (Index base = 0; base < size; base += buckets) {
        for (Index b = first; b < std::min(last, size - base); ++b) {
          const Index position = active_[base + b], id = layer * size_ + position;
          const Variable& v = variables_[id];
          const double g = gradient(id, position);
          constexpr double kBarrier[] = {kInfinity, 0};
          const double rising = kBarrier[v.rises] + g, falling = kBarrier[v.falls] - g;
          Candidate &up = best[v.group][kRising][b], &down = best[v.group][kFalling][b];
          if (rising < up.key) up = {rising, id};
          if (falling < down.key) down = {falling, id};
          zero += 0 * g;
        }
      }
    }
    if (zero != 0) finite = false;
  });
  result.finite = finite;
  team_.for_each(2 * groups_, 12.0 * buckets * groups_, [&](Index k) {
    auto& side = result.worst[k / 2][k % 2];
    std::erase_if(side, [](const Candidate& c) { return c.id < 0; });
    keep_worst(side, count);
  });
  return result;
}

std::vector<Member> Shard::members(std::vector<Index> ids) {
  // Marking the ids and reading them off in order is quicker than sorting them.
  std::vector<std::uint64_t> marks(ceil_div(std::ssize(variables_), 64));
  for (Index id : ids) marks[id / 64] |= std::uint64_t{1} << id % 64;
  std::vector<std::pair<Index, Index>> keys;  // group and segment, and id
  keys.reserve(ids.size());
  for (Index w = 0; w < std::ssize(marks); ++w) {
    for (std::uint64_t word = marks[w]; word != 0; word &= word - 1) {
      const Index id = 64 * w + std::countr_zero(word), position = id < size_ ? id : id % size_;
      if (!is_active_[position]) continue;
      const Index segment = gram_.segment(problem_.samples[position]);
      keys.emplace_back((Index{variables_[id].group} << 32) + segment, id);
    }
  }
  if (!std::ranges::is_sorted(keys)) std::ranges::sort(keys);
  std::vector<Member> members;
  members.reserve(keys.size());
  const Problem& p = problem_;
  for (const auto& [key, id] : keys) {
    const Index k = at(id), position = id % size_;
    const Variable& v = variables_[id];
    members.push_back({id, p.samples[position], v.sign * p.beta[k],
                       v.sign > 0 ? p.lower[k] : -p.upper[k], v.sign > 0 ? p.upper[k] : -p.lower[k],
                       gradient(id, position), p.diagonal ? p.diagonal[k] : 0, v.sign, v.group});
  }
  return members;
}

void Shard::move(const std::vector<Member>& members, const InnerResult& result) {
  std::vector<Index> moved, sources;
  Index moved_to_bounds = 0;
  for (const Member& m : members) {
    double& beta = problem_.beta[at(m.id)];
    if (beta == m.sign * m.value) continue;
    beta = m.sign * m.value + 0.0;  // never -0
    update(m.id);
    moved.push_back(m.id % size_);
    moved_to_bounds += !m.free();
  }
  std::vector<double> changes;
  for (Index position : moved) {
    const double now = coefficient(position), old = std::exchange(coefficients_[position], now);
    if (now == old) continue;
    support_ += (now != 0) - (old != 0);
    squared_norm_ += now * now - old * old;
    sources.push_back(position);
    changes.push_back(now - old);
  }
  moved_since_recheck_ = true;

  double values = static_cast<double>(members.size() * members.size());
  if (std::ssize(result.fitted_changes) ==
      active_variables()) {  // the block held all that is needed
    for (std::size_t k = 0; k < members.size(); ++k) {
      if (members[k].id < size_) problem_.fitted[members[k].id] += result.fitted_changes[k];
    }
  } else {
    if (!product_) product_ = gram_.product(samples_of(active_), precision_, true, team_);
    add_product(active_, sources, changes, precision_, product_.get());
    values += static_cast<double>(terms(sources) * active_.size());
  }
  const double work =
      values * gram_.product_cost(precision_) + result.nanoseconds + 100.0 * members.size();
  since_shrinking_ += work;
  for (Level& level : levels_) level.spent += work, level.moved_to_bounds += moved_to_bounds;
}

double Shard::objective() {
  double sum = 0;
  for (Index id = 0; id < std::ssize(variables_); ++id) {
    const Index k = at(id);
    const double g = variables_[id].sign * gradient(id, id % size_);
    sum += problem_.beta[k] * (g + problem_.linear[k]) / 2;
  }
  return sum;
}

}  // namespace fastsvm
