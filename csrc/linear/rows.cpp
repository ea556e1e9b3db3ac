#include "linear/rows.hpp"

#include <cmath>
#include <numeric>
#include <stdexcept>

#include "base/accurate_sum.hpp"

namespace fastsvm::linear {

Rows::Rows(const simd::RowView& view)
    : view_(view),
      ops_(&linear::ops().rows[view.x.single][view.x.sparse() ? 1 + view.x.wide : 0]),
      entries_(1 + static_cast<double>(view.x.stored()) / std::max<Index>(view.x.rows, 1)) {}

void Rows::multiply(Team& team, Picks picks, const double* w, double* out) const {
  const Index count = picks.last - picks.first, step = 1 + static_cast<Index>(1e4 / cost());
  for_stretches(team, ceil_div(count, step), count * cost(), [&](Index k) {
    const Index first = picks.first + k * step;
    ops_->dots(view_, {picks.list, first, std::min(first + step, picks.last)}, w, out + k * step);
  });
}

void Rows::multiply_many(Team& team, Index vectors, const double* w, double* out) const {
  const Index band = 1 + static_cast<Index>(std::max(8192.0, 8.0 * width()) / entries_);
  team.for_ranges(ceil_div(count(), band) * vectors, std::min(band, count()) * cost() + 1,
                  [&](Index task, Index end) {
                    for (; task < end; ++task) {
                      const Index k = task % vectors, first = task / vectors * band;
                      ops_->dots(view_, {nullptr, first, std::min(first + band, count())},
                                 w + k * width(), out + k * count() + first);
                    }
                  });
}

void Rows::accumulate(Team& team, Picks picks, const double* coef, double* w) const {
  constexpr Index kBatch = 512;
  const Index count = picks.last - picks.first;
  Index hits = 1, probes = 1;
  for (Index k = 0; k < count; k += 1 + count / 256, ++probes) hits += coef[k] != 0;
  const double each = 0.7 + 1.5 * cost() * hits / probes;
  sum_ranges(team, count, each, w, width(), [&](Index k, Index last, double* sum) {
    Index list[kBatch];
    double scale[kBatch];
    while (k < last) {
      Index found = 0;
      for (; k < last && found < kBatch; ++k) {
        list[found] = picks.list ? picks.list[picks.first + k] : picks.first + k;
        scale[found] = coef[k];
        found += coef[k] != 0;
      }
      ops_->add(view_, {list, 0, found}, scale, sum);
    }
  });
}

void Rows::combine(const double* coef, double* w) const {
  double mass = 0;
  for (Index i = 0; i < count(); ++i) mass += std::abs(coef[i]);
  sum_weights({w, static_cast<std::size_t>(width())}, mass, [&](auto&& term) {
    for (Index i = 0; i < count(); ++i) {
      if (coef[i] != 0) for_row(i, [&](Index j, double a) { term(j, coef[i], a); });
    }
  });
}

Vector Rows::norms(Team& team) const {
  Vector result(count());
  team.for_ranges(count(), cost(), [&](Index first, Index last) {
    ops_->norms(view_, {nullptr, first, last}, result.data() + first);
  });
  if (!std::isfinite(std::accumulate(result.begin(), result.end(), 0.0))) {
    throw std::overflow_error("the squares of X are not finite");
  }
  return result;
}

}  // namespace fastsvm::linear
