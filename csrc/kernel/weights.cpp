#include "kernel/weights.hpp"

#include "base/accurate_sum.hpp"

namespace fastsvm {
namespace {

template <class View>
double dot(const View& x, Index row, const double* w) {
  constexpr Index kChains = 8;
  double sums[kChains] = {};
  if constexpr (!View::sparse) {
    if (x.column_stride == 1) {
      const auto* values = x.row(row);
      Index j = 0;
      for (; j + kChains <= x.columns; j += kChains) {
        for (Index k = 0; k < kChains; ++k) sums[k] += values[j + k] * w[j + k];
      }
      double total = 0;
      for (; j < x.columns; ++j) total += values[j] * w[j];
      for (double sum : sums) total += sum;
      return total;
    }
  }
  double total = 0;
  x.for_row(row, [&](Index j, double value) { total += value * w[j]; });
  return total;
}

}  // namespace

void add_linear(Rows targets, const double* weights, Index outputs, double* out, Team& team) {
  const Matrix& matrix = *targets.matrix;
  const double entries = static_cast<double>(matrix.stored()) / std::max<Index>(matrix.rows, 1);
  matrix.visit([&](const auto& x) {
    team.for_ranges(targets.size(), 3 + entries * outputs / 2, [&](Index first, Index last) {
      for (Index t = first; t < last; ++t) {
        if (outputs == 1) {
          out[t] += dot(x, targets.index[t], weights);
          continue;
        }
        x.for_row(targets.index[t], [&](Index j, double value) {
          if (value == 0) return;
          for (Index o = 0; o < outputs; ++o)
            out[t * outputs + o] += value * weights[j * outputs + o];
        });
      }
    });
  });
}

Buffer<double> combine_rows(Rows sources, const double* coef) {
  Buffer<double> w(sources.matrix->columns);
  double mass = 0;
  for (Index s = 0; s < sources.size(); ++s) mass += std::abs(coef[s]);
  sources.matrix->visit([&](const auto& x) {
    sum_weights(w, mass, [&](auto&& term) {
      for (Index s = 0; s < sources.size(); ++s) {
        x.for_row(sources.index[s], [&, c = coef[s]](Index j, double value) { term(j, c, value); });
      }
    });
  });
  return w;
}

}  // namespace fastsvm
