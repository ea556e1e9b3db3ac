// Float64 confirmation of a shard's Kβ.
//
// Recomputing all of it would cost more than the fit. Instead, probes measure how large the
// rounding errors are, relative to each row's roughness. A position is cleared if many times the
// largest error seen would leave it within tolerance; every other one is recomputed, and in turn
// counts as a probe.
#include "smo/shard.hpp"

namespace fastsvm {
namespace {

constexpr double kSafety = 8;  // times the largest of the errors seen
constexpr Index kProbes = 32;  // of each kind

}  // namespace

// How far the position's variables are from violating, at the least. Negative if one does.
double Shard::slack(Index position, const Multipliers& multipliers) const {
  double least = kInfinity;
  for (Index id = position; id < std::ssize(variables_); id += size_) {
    const Variable& v = variables_[id];
    const double excess = gradient(id, position) - multipliers[v.group];
    if (v.rises) least = std::min(least, excess);
    if (v.falls) least = std::min(least, -excess);
  }
  return least;
}

// Returns the largest error found beyond what was known, in units of roughness.
double Shard::recompute(const std::vector<Index>& positions) {
  std::vector<Index> sources;
  std::vector<double> coef, old;
  for (Index position = 0; position < size_; ++position) {
    if (coefficients_[position] == 0) continue;
    sources.push_back(position);
    coef.push_back(coefficients_[position]);
  }
  for (Index position : positions) old.push_back(std::exchange(problem_.fitted[position], 0));
  add_product(positions, sources, coef, Precision::full);
  double rate = 0;
  for (std::size_t k = 0; k < positions.size(); ++k) {
    const Index position = positions[k];
    const double error = std::abs(problem_.fitted[position] - old[k]);
    const double unexplained = error - std::exchange(error_[position], 0.0f);
    rate = std::max(rate, unexplained / gram_.roughness(problem_.samples[position]));
  }
  return rate;
}

// Errors are largest among the support vectors, so half of the probes lie on the margin. All had
// no error at the last recheck, so they show what has been added since.
void Shard::probe(const Multipliers& multipliers, double allowed) {
  std::vector<Index> on_margin, others, chosen;
  for (Index position : active_) {
    if (error_[position] > 0) continue;
    (slack(position, multipliers) <= allowed ? on_margin : others).push_back(position);
  }
  const Index marginal = std::min(kProbes, std::ssize(on_margin));
  const Index rest = std::min(2 * kProbes - marginal, std::ssize(others));
  for (Index k = 0; k < marginal; ++k) chosen.push_back(on_margin[k * on_margin.size() / marginal]);
  for (Index k = 0; k < rest; ++k) chosen.push_back(others[k * others.size() / rest]);
  std::ranges::sort(chosen, [this](Index a, Index b) { return before(a, b); });
  const double rate = kSafety * recompute(chosen);
  for (Index position = 0; position < size_; ++position) {
    error_[position] += static_cast<float>(rate * gram_.roughness(problem_.samples[position]));
  }
  for (Index position : chosen) error_[position] = 0;
}

bool Shard::recheck(const Multipliers& multipliers, double allowed) {
  error_.resize(size_);
  const bool moved = std::exchange(moved_since_recheck_, false);
  if (moved) probe(multipliers, allowed);
  std::vector<Index> doubtful;
  for (Index position : active_) {
    const double error = error_[position];
    if (error > 0 && slack(position, multipliers) + allowed < error) doubtful.push_back(position);
  }
  if (doubtful.empty()) return moved;
  // An error beyond its bound shows that all the bounds are too low.
  if (recompute(doubtful) > 0) {
    for (float& error : error_) error *= kSafety;
  }
  return true;
}

void Shard::refresh() {
  for (const Level& level : std::exchange(levels_, {})) activate(level.positions);
  product_.reset();
  precision_ = Precision::full;
  error_.resize(size_);
  recompute(active_);
  moved_since_recheck_ = false;
}

}  // namespace fastsvm
