#include "kernel/expansion.hpp"

#include <tuple>

#include "base/accurate_sum.hpp"
#include "kernel/weights.hpp"
#include "simd/dispatch.hpp"

namespace fastsvm {
namespace {

constexpr double kWideNanoseconds = 10;  // for one kernel value: about 200 dense features

// Counts the votes of `width` rows at once. decide(pair, first_wins, second_wins) marks the rows in
// which either class of a pair is known to win. A row whose winner does not depend on the unmarked
// pairs gets it, and any other row gets -1.
template <class F>
void count_votes(Index classes, Index width, Index* winners, F&& decide) {
  std::vector<std::int32_t> wins(classes * width), losses(classes * width), marks(2 * width);
  std::int32_t *first = marks.data(), *second = first + width;
  for (Index i = 0, pair = 0; i < classes; ++i) {
    for (Index j = i + 1; j < classes; ++j, ++pair) {
      decide(pair, first, second);
      const auto add = [width](std::int32_t* total, const std::int32_t* mark) {
        for (Index t = 0; t < width; ++t) total[t] += mark[t];
      };
      add(&wins[i * width], first), add(&losses[j * width], first);
      add(&wins[j * width], second), add(&losses[i * width], second);
    }
  }
  for (Index t = 0; t < width; ++t) {
    Index best = 0;
    for (Index c = 1; c < classes; ++c) {
      if (wins[c * width + t] > wins[best * width + t]) best = c;
    }
    winners[t] = best;
    for (Index c = 0; c < classes; ++c) {
      const Index at_most = classes - 1 - losses[c * width + t];
      if (c != best && at_most + (c < best) > wins[best * width + t]) winners[t] = -1;
    }
  }
}

// The same from exact values: that of pair p in row t is values[p * pair_step + t * row_step].
void count_exact_votes(Index classes, Index width, const double* values, Index pair_step,
                       Index row_step, Index* winners) {
  count_votes(classes, width, winners, [&](Index pair, std::int32_t* first, std::int32_t* second) {
    for (Index t = 0; t < width; ++t) {
      first[t] = values[pair * pair_step + t * row_step] > 0;
      second[t] = !first[t];
    }
  });
}

}  // namespace

Expansion::Expansion(KernelSpec spec, Matrix support, std::vector<Index> rows, const Matrix& coef,
                     std::vector<double> intercept, Team& team)
    : support_(support),
      rows_(std::move(rows)),
      kernels_(std::move(spec), {&support_, rows_}, team),
      intercept_(std::move(intercept)),
      absolute_sums_(outputs()) {
  index_coefficients(coef);
  // An explicit w serves unless it is far larger than the support vectors that it replaces.
  const double size = static_cast<double>(support_.columns) * outputs();
  if (kernels_.linear() && size <= 4e6 + 4.0 * support_.stored()) collapse();
}

// After the true outputs comes one more, with each support vector's largest |coefficient|. Its
// value bounds the sum of |terms| in every output, and so their rounding errors.
void Expansion::index_coefficients(const Matrix& coef) {
  std::vector<std::vector<simd::Entry<double>>> by_output(outputs() + 1);
  std::vector<Index> touched;
  for (Index base = 0; base < coef.rows; base += kChunk) {
    for (std::int32_t s = 0; s < std::min(kChunk, coef.rows - base); ++s) {
      double largest = 0;
      coef.visit([&](const auto& c) {
        c.for_row(base + s, [&](Index output, double value) {
          if (value == 0) return;
          if (by_output[output].empty()) touched.push_back(output);
          by_output[output].push_back({s, value});
          absolute_sums_[output] += std::abs(value);
          largest = std::max(largest, std::abs(value));
        });
      });
      by_output[outputs()].push_back({s, largest});
    }
    touched.push_back(outputs());
    for (Index output : touched) {
      stretches_.push_back({output, std::ssize(terms_), std::ssize(by_output[output])});
      terms_.insert(terms_.end(), by_output[output].begin(), by_output[output].end());
      by_output[output].clear();
    }
    touched.clear();
    chunk_starts_.push_back(std::ssize(stretches_));
  }
}

void Expansion::collapse() {
  weights_ = Buffer<double>(std::max<Index>(1, support_.columns * outputs()), 0.0);
  const auto for_terms = [&](auto&& add) {
    support_.visit([&](const auto& z) {
      for (Index c = 0; c + 1 < std::ssize(chunk_starts_); ++c) {
        for (Index k = chunk_starts_[c]; k + 1 < chunk_starts_[c + 1]; ++k) {
          const auto [output, first, count] = stretches_[k];
          const Index column = output;
          for (const auto& term : std::span(&terms_[first], count)) {
            z.for_row(rows_[c * kChunk + term.index], [&](Index j, double value) {
              add(j * outputs() + column, term.value, value);
            });
          }
        }
      }
    });
  };
  sum_weights(weights_, outputs() > 0 ? std::ranges::max(absolute_sums_) : 0, for_terms);
}

template <class T>
const Expansion::Prepared<T>& Expansion::prepared(Team& team) const {
  auto& slot = std::get<std::shared_ptr<const Prepared<T>>&>(std::tie(single_, double_));
  if (std::lock_guard lock(mutex_); slot) return *slot;
  auto made = std::make_shared<Prepared<T>>(
      Prepared<T>{Sources<T>(kernels_.in<T>(), {&support_, rows_}, team), {}});
  made->terms.reserve(terms_.size());
  for (const auto& [s, value] : terms_) made->terms.push_back({s, static_cast<T>(value)});
  std::lock_guard lock(mutex_);
  if (!slot) slot = std::move(made);
  return *slot;
}

// Calls consume(page, place in page, place in x, width, values), with f_o of row t in
// values[o * width + t]. In float, the bounding output follows the true ones.
template <class T, class F>
void Expansion::for_strips(Rows x, Team& team, F&& consume) const {
  const auto& ops = simd::ops<simd::TileOps<T>>();
  const auto& [sources, terms] = prepared<T>(team);
  constexpr Index bounds = sizeof(T) == 4;
  // Pages are cut so that the values of one stay near the processor.
  const Index most = round_up((1 << 18) / (outputs() + 1) + 1, kRowPadding);
  const Kernel<T>& kernel = kernels_.in<T>();
  Targets<T> targets(kernel, x, team.size(), false, nullptr,
                     std::min(kernel.costs.page, std::max(most, 4 * kRowPadding)));
  const Index work = sources.size() + static_cast<Index>(0.1 * terms.size() / kernel.costs.value);
  targets.for_pages(team, work, [&](const Page<T>& page, Index first, Index width) {
    const Index step = targets.step(width);
    RowBlock<T> tile(kChunk, step);
    Buffer<double> values((outputs() + 1) * step);
    for (Index t = 0; t < width; t += step) {
      const Index span = std::min(step, width - t);
      for (Index o = 0; o <= outputs(); ++o) {
        std::fill_n(&values[o * span], span, o < outputs() ? intercept_[o] : 0);
      }
      for (Index c = 0; c < sources.chunks(); ++c) {
        if (c % 16 == 15 || kernel.costs.whole_pages) team.check();
        page.compute(sources[c], t, {tile.rows(), sources[c].rows.size(), 0, span});
        for (Index k = chunk_starts_[c]; k + 1 < chunk_starts_[c + 1] + bounds; ++k) {
          const auto [output, start, count] = stretches_[k];
          ops.accumulate(tile.rows(), &terms[start], count, span, &values[output * span]);
        }
      }
      consume(page, t, first + t, span, values.data());
    }
  });
}

// A handful of rows would leave most SIMD lanes empty, so the support vectors take the lanes.
bool Expansion::evaluates_by_row(Rows x) const {
  return weights_.size() > 0 || (x.size() <= 4 && kernels_.spec.built_in());
}

// Adds each row's sums to `out`. In float, the bounding output follows the true ones.
template <class T>
void Expansion::evaluate_few(Rows x, double* out, Team& team) const {
  constexpr Index bounds = sizeof(T) == 4;
  const Kernel<T>& kernel = kernels_.general<T>();
  auto& targets = std::get<std::optional<Targets<T>>>(support_as_targets_);
  if (std::lock_guard lock(mutex_); !targets) {
    targets.emplace(kernel, Rows{&support_, rows_}, 1, true);
  }
  RowBlock<T> values(x.size(), std::ssize(rows_));
  targets->write(Sources<T>(kernel, x, team), values.rows(), team);
  for (Index t = 0; t < x.size(); ++t) {
    for (Index c = 0; c + 1 < std::ssize(chunk_starts_); ++c) {
      for (Index k = chunk_starts_[c]; k + 1 < chunk_starts_[c + 1] + bounds; ++k) {
        const auto [output, first, count] = stretches_[k];
        double sum = 0;
        for (const auto& [s, coef] : std::span(&terms_[first], count)) {
          sum += coef * values[t][c * kChunk + s];
        }
        out[t * (outputs() + bounds) + output] += sum;
      }
    }
  }
}

void Expansion::evaluate(Rows x, double* out, Team& team) const {
  if (evaluates_by_row(x)) {
    for (Index t = 0; t < x.size(); ++t) std::ranges::copy(intercept_, out + t * outputs());
    if (weights_.size() > 0) {
      add_linear(x, weights_.data(), outputs(), out, team);
    } else {
      evaluate_few<double>(x, out, team);
    }
  } else {
    for_strips<double>(x, team, [&](auto&, Index, Index first, Index width, const double* values) {
      for (Index t = 0; t < width; ++t) {
        double* row = out + (first + t) * outputs();
        for (Index o = 0; o < outputs(); ++o) row[o] = values[o * width + t];
      }
    });
  }
  require_finite(out, x.size() * outputs());
}

// Votes in float, and returns the rows whose winner rounding could have changed.
std::vector<Index> Expansion::vote_roughly(Rows x, Index classes, Index* winners,
                                           Team& team) const {
  const auto decide = [&](const Page<float>& page, Index place, Index first, Index width,
                          const double* values) {
    // Each value is off by at most `rate` of itself, plus a trifle if it is nearly zero.
    std::vector<double> rate(width);
    for (Index t = 0; t < width; ++t) rate[t] = (16 + page.roughness(place + t)) * 0x1p-23;
    const double* sums = values + outputs() * width;
    count_votes(classes, width, winners + first,
                [&](Index o, std::int32_t* up, std::int32_t* down) {
                  const double total = absolute_sums_[o];
                  for (Index t = 0; t < width; ++t) {
                    const double error = rate[t] * (std::min(sums[t], total) + total / 256);
                    up[t] = values[o * width + t] > error;
                    down[t] = values[o * width + t] < -error;
                  }
                });
  };
  if (evaluates_by_row(x)) {
    std::vector<double> values(outputs() + 1);
    std::ranges::copy(intercept_, values.begin());
    evaluate_few<float>(x, values.data(), team);
    decide(*kernels_.general<float>().page(x), 0, 0, 1, values.data());
  } else {
    for_strips<float>(x, team, decide);
  }
  std::vector<Index> unsure;
  for (Index t = 0; t < x.size(); ++t) {
    if (winners[t] < 0) unsure.push_back(t);
  }
  return unsure;
}

void Expansion::vote_exactly(Rows x, Index classes, Index* winners, Team& team) const {
  if (!evaluates_by_row(x)) {
    for_strips<double>(x, team, [&](auto&, Index, Index first, Index width, const double* values) {
      require_finite(values, width * outputs());
      count_exact_votes(classes, width, values, width, 1, winners + first);
    });
    return;
  }
  const Index step = (1 << 18) / outputs() + 1;
  Buffer<double> values(std::min(step, x.size()) * outputs());
  for (Index first = 0; first < x.size(); first += step) {
    const Rows part = x.part(first, step);
    evaluate(part, values.data(), team);
    count_exact_votes(classes, part.size(), values.data(), 1, outputs(), winners + first);
  }
}

void Expansion::vote(Rows x, Index classes, Index* winners, Team& team) const {
  const double coefficients = std::ranges::max(absolute_sums_);
  const bool screen = kernels_.spec.exponential() && kernels_.has_single() &&
                      coefficients > 1e-12 && coefficients < 1e30;
  // One row against wide support vectors waits on memory, of which float needs half.
  const bool wide = x.size() == 1 && kernels_.general().costs.value > kWideNanoseconds;
  if (!screen || (evaluates_by_row(x) && !wide)) return vote_exactly(x, classes, winners, team);
  const std::vector<Index> unsure = vote_roughly(x, classes, winners, team);
  if (unsure.empty()) return;
  std::vector<Index> rows(unsure.size()), settled(unsure.size());
  std::ranges::transform(unsure, rows.begin(), [&](Index t) { return x.index[t]; });
  vote_exactly({x.matrix, rows}, classes, settled.data(), team);
  for (std::size_t k = 0; k < unsure.size(); ++k) winners[unsure[k]] = settled[k];
}

}  // namespace fastsvm
