#include "kernel/encoding.hpp"

#include <algorithm>
#include <bit>
#include <numbers>
#include <stdexcept>

#include "simd/dispatch.hpp"

namespace fastsvm {
namespace {

using simd::Term;

// Up to this many columns, a strip of all of them fits the second-level cache with room to spare.
constexpr Index kAlwaysCommon = 512;

// A feature of density p costs p/16 cycles for each value when packed, and about 1.5 p² in the
// inverted index.
constexpr double kRareBelow = 1.0 / 24;

// Visiting one non-zero costs as much as this many features of a dense register tile.
constexpr double kWalkCost = 2.5;

// Up to `count` rows, one from each of as many equal stretches.
std::vector<Index> draw(Rows rows, Index count) {
  count = std::min(count, rows.size());
  std::vector<Index> sample(count);
  for (Index k = 0; k < count; ++k) {
    const Index first = k * rows.size() / count, last = (k + 1) * rows.size() / count;
    sample[k] = rows.index[first + scramble(k + 1) % (last - first)];
  }
  return sample;
}

}  // namespace

Encoding::Encoding(const KernelSpec& spec, Rows rows)
    : columns(rows.matrix->columns), common_count(columns) {
  using Kind = KernelSpec::Kind;
  if (columns > std::numeric_limits<std::int32_t>::max()) {
    throw std::invalid_argument("kernels take at most 2,147,483,647 features");
  }
  if (spec.exponential()) {
    const double rate = spec.gamma * std::numbers::log2e;
    link = simd::Link::exp2;
    term = spec.kind == Kind::rbf ? Term::square
                                  : (spec.kind == Kind::chi2 ? Term::chi : Term::absolute);
    scale_ = term == Term::square ? std::sqrt(2 * rate) : rate;
  } else {
    link = spec.kind == Kind::sigmoid ? simd::Link::tanh : simd::Link::power;
    term = Term::product;
    if (spec.kind == Kind::poly) degree = spec.degree;
    if (spec.kind != Kind::linear) scale_ = std::sqrt(spec.gamma), constant_bias_ = spec.coef0 / 2;
  }
  if (columns > kAlwaysCommon) split_features(rows);
  centre_.assign(common_count, 0.0);
  if (rows.size() == 0) return;
  if (term == Term::square || term == Term::absolute) centre_on_medians(rows);
  measure(rows);
}

void Encoding::split_features(Rows rows) {
  const auto sample = draw(rows, rows.matrix->sparse() ? 512 : 96);
  const double size = std::max<double>(sample.size(), 2);
  // Columns share buckets when there are very many. A bucket can hold one common feature; any other
  // that lands there stays rare.
  constexpr Index kMostBuckets = 1 << 17;
  std::vector<Bucket> buckets(std::bit_ceil<std::size_t>(std::min(columns, kMostBuckets)));
  std::vector<std::int32_t> counts(buckets.size());
  rows.matrix->visit([&](const auto& x) {
    for (Index i : sample) {
      x.for_row(i, [&](Index j, auto value) {
        if (value == 0) return;
        const std::size_t b = j & (buckets.size() - 1);
        if (counts[b] == 0) buckets[b].column = static_cast<std::int32_t>(j);
        counts[b] += buckets[b].column == j ? 1 : -1;  // the majority's column survives
      });
    }
  });
  const auto is_common = [&](std::int32_t count) {
    return count > 1 && count >= size * kRareBelow;
  };
  if (2 * std::ranges::count_if(counts, is_common) > columns) return;
  common_count = 0;
  for (std::size_t b = 0; b < buckets.size(); ++b) {
    if (is_common(counts[b])) {
      buckets[b].slot = static_cast<std::int32_t>(common_count++);
    } else {
      rare_matches += counts[b] * (counts[b] - 1.0) / (size * (size - 1));
    }
  }
  buckets_ = std::move(buckets);
}

// Distances do not change under a shift. Subtracting medians removes large offsets, which would
// cost accuracy, and turns the most frequent value of a standardised indicator back into zero.
void Encoding::centre_on_medians(Rows rows) {
  const auto sample = draw(rows, 15);
  const Index size = std::ssize(sample);
  std::vector<double> values(common_count * size);
  rows.matrix->visit([&](const auto& x) {
    for (Index k = 0; k < size; ++k) {
      x.for_row(sample[k], [&](Index j, auto value) {
        const Index slot = has_rare() ? slot_of(j) : j;
        if (slot >= 0) values[slot * size + k] = value;
      });
    }
  });
  for (Index j = 0; j < common_count; ++j) {
    double* column = &values[j * size];
    std::nth_element(column, column + size / 2, column + size);
    centre_[j] = column[size / 2];
  }
}

void Encoding::measure(Rows rows) {
  const auto sample = draw(rows, 32);
  std::vector<double> common(common_count), biases;
  std::vector<simd::Entry<double>> rare;
  for (Index i : sample) {
    double squares;
    const double bias = encode(*rows.matrix, i, common.data(), rare, squares);
    biases.push_back(term == Term::product ? squares : std::abs(bias));
    common_entries += static_cast<double>(common_count - std::ranges::count(common, 0.0));
  }
  common_entries /= static_cast<double>(sample.size());
  rare_entries = static_cast<double>(rare.size()) / static_cast<double>(sample.size());
  sparse_ = common_entries * (term == Term::product || term == Term::square ? kWalkCost : 2) <
            static_cast<double>(common_count);
  const auto high = biases.begin() + biases.size() * 7 / 8;
  std::nth_element(biases.begin(), high, biases.end());
  typical_bias = *high;
}

template <class T>
double Encoding::encode(const Matrix& matrix, Index row, T* common,
                        std::vector<simd::Entry<T>>& rare, double& squares) const {
  const auto& ops = simd::ops<simd::TileOps<T>>();
  const std::size_t first_rare = rare.size();
  double common_squares = 0;
  matrix.visit([&]<class View>(const View& x) {
    if constexpr (!View::sparse) {
      if (x.column_stride == 1 && !has_rare()) {
        if constexpr (sizeof(typename View::Value) == 4) {
          common_squares = ops.standardise32(x.row(row), centre_.data(), scale_, columns, common);
        } else {
          common_squares = ops.standardise64(x.row(row), centre_.data(), scale_, columns, common);
        }
        return;
      }
    }
    thread_local std::vector<double> gathered;
    gathered.assign(common_count, 0.0);
    double* values = gathered.data();
    if (has_rare()) {
      x.for_row(row, [&](Index j, double value) {
        if (value == 0) return;
        if (const Index slot = slot_of(j); slot >= 0) {
          values[slot] = value;
        } else {
          rare.push_back({static_cast<std::int32_t>(j), static_cast<T>(value * scale_)});
        }
      });
    } else {
      x.for_row(row, [values](Index j, double value) { values[j] = value; });
    }
    common_squares = ops.standardise64(values, centre_.data(), scale_, common_count, common);
  });

  // The bias is Σ term(x_j, 0) over the features that are summed as overlaps.
  double rare_squares = 0, absolutes = 0;
  for (std::size_t k = first_rare; k < rare.size(); ++k) {
    const double value = rare[k].value;
    rare_squares += value * value;
    absolutes += std::abs(value);
  }
  squares = common_squares + rare_squares;
  if (term == Term::product) return constant_bias_;
  if (term == Term::square) return -(by_difference<T>() ? rare_squares : squares) / 2;
  if (walks<T>()) {
    for (Index j = 0; j < common_count; ++j) absolutes += std::abs(common[j]);
  }
  return -absolutes;
}

template double Encoding::encode(const Matrix&, Index, float*, std::vector<simd::Entry<float>>&,
                                 double&) const;
template double Encoding::encode(const Matrix&, Index, double*, std::vector<simd::Entry<double>>&,
                                 double&) const;

double Encoding::exact_sum(const Matrix& a, Index i, const Matrix& b, Index j) const {
  std::vector<std::pair<Index, double>> left;
  a.visit([&](const auto& x) {
    x.for_row(i, [&](Index column, double value) {
      if (value != 0) left.emplace_back(column, value);
    });
  });
  double sum = 0;
  simd::with_term(term, [&]<Term t>() {
    const auto add = [&](double x, double z) {
      if (t != Term::chi) x -= z, z = 0;  // subtract before scaling rounds
      sum = simd::add_term<t, double>(sum, x * scale_, z * scale_);
    };
    auto next = left.begin();
    b.visit([&](const auto& z) {
      z.for_row(j, [&](Index column, double value) {
        for (; next != left.end() && next->first < column; ++next) add(next->second, 0);
        add(next != left.end() && next->first == column ? (next++)->second : 0, value);
      });
    });
    for (; next != left.end(); ++next) add(next->second, 0);
  });
  return sum;
}

}  // namespace fastsvm
