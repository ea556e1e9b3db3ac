#include "kernel/moments.hpp"

#include <map>

namespace fastsvm {
namespace {

struct Sums {
  double weight = 0, first = 0, second = 0;  // of entries measured from an origin
};

template <class View>
Sums row_sums(const View& x, Index row, double origin) {
  constexpr Index kChains = 8;
  double first[kChains] = {}, second[kChains] = {};
  Sums sums{static_cast<double>(x.columns)};
  Index seen = 0;
  const auto add = [&](Index, double value) {
    sums.first += value - origin, sums.second += (value - origin) * (value - origin), ++seen;
  };
  if constexpr (View::sparse) {
    x.for_row(row, add);
    sums.first -= (x.columns - seen) * origin, sums.second += (x.columns - seen) * origin * origin;
  } else {
    const auto* values = x.row(row);
    for (; x.column_stride == 1 && seen + kChains <= x.columns; seen += kChains) {
      for (Index k = 0; k < kChains; ++k) {
        const double d = values[seen + k] - origin;
        first[k] += d, second[k] += d * d;
      }
    }
    while (seen < x.columns) add(seen, x.at(row, seen));
    for (Index k = 0; k < kChains; ++k) sums.first += first[k], sums.second += second[k];
  }
  return sums;
}

}  // namespace

std::pair<double, double> moments(const Matrix& matrix, const double* weights, Team& team) {
  if (matrix.rows == 0 || matrix.columns == 0) return {0, 0};
  return matrix.visit([&](const auto& x) {
    // Measuring from one row's mean keeps a large offset from cancelling the variance.
    const Index heaviest = weights ? std::max_element(weights, weights + x.rows) - weights : 0;
    const double origin = row_sums(x, heaviest, 0).first / x.columns;
    std::mutex mutex;
    std::map<Index, Sums> parts;  // ordered, so that the total does not depend on the threads
    team.for_ranges(x.rows, 5 + 0.4 * matrix.stored() / x.rows, [&](Index first, Index last) {
      Sums part;
      for (Index i = first; i < last; ++i) {
        const Sums row = row_sums(x, i, origin);
        const double w = weights ? weights[i] : 1;
        part.weight += w * row.weight, part.first += w * row.first, part.second += w * row.second;
      }
      std::lock_guard lock(mutex);
      parts[first] = part;
    });
    Sums all;
    for (const auto& [first, part] : parts) {
      all.weight += part.weight, all.first += part.first, all.second += part.second;
    }
    const double mean = all.first / all.weight, variance = all.second / all.weight - mean * mean;
    return std::pair(origin + mean, variance < 0 ? 0 : variance);
  });
}

}  // namespace fastsvm
