#include "kernel/expansion.hpp"

#include <tuple>

#include "base/accurate_sum.hpp"
#include "kernel/weights.hpp"
#include "simd/dispatch.hpp"

namespace fastsvm {
namespace {

template <class T>
void take_magnitudes(const RowBlock<T>& tile, Index count, Index width) {
  for (Index s = 0; s < count; ++s) {
    std::transform(tile[s], tile[s] + width, tile[s], [](T value) { return std::abs(value); });
  }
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

// After the true outputs comes one more, with each support vector's largest |coefficient|. With
// |k| for k, it bounds the sum of |terms| in every output, and so their rounding errors.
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

template <class T>
void Expansion::for_strips(Rows x, Team& team, const Consumer<T>& consume) const {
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
          if (output == outputs() && kernels_.spec.kind == KernelSpec::Kind::poly) {
            take_magnitudes(tile, count, span);
          }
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
          const T value = values[t][c * kChunk + s];
          sum += coef * (output < outputs() ? value : std::abs(value));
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

template void Expansion::for_strips<float>(Rows, Team&, const Consumer<float>&) const;
template void Expansion::for_strips<double>(Rows, Team&, const Consumer<double>&) const;
template void Expansion::evaluate_few<float>(Rows, double*, Team&) const;

}  // namespace fastsvm
