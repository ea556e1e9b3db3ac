// One-vs-one votes. Float settles most rows, with a bound on its error, and float64 the others.
#include <numbers>

#include "kernel/expansion.hpp"

namespace fastsvm {
namespace {

constexpr double kWideNanoseconds = 10;  // for one kernel value: about 200 dense features
constexpr Index kTrial = 256;            // rows that show whether screening pays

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

// A bound on the error of one row's float value of an output: rate × Σ|β k| + floor × Σ|β|. In the
// first sum, each support vector has its largest β of any output.
struct Rounding {
  double rate, floor;
};

Rounding rounding_of(const KernelSpec& spec, const Page<float>& page, Index t, double support_norm,
                     double typical_kernel) {
  constexpr double kUlp = 0x1p-23;
  // Equal terms, as in binary data, can all round the same way: by half an ulp in each addition.
  const double drift = page.additions(t) / 2, norm = page.norm(t);
  if (spec.exponential()) {  // each value is off by `rate` of itself, or a trifle if nearly zero
    const double rate = (16 + page.roughness(t) + std::numbers::ln2 * drift * norm * norm) * kUlp;
    return {rate, rate / 256};
  }
  const double shift = (24 + drift) * kUlp * norm * support_norm;  // the error of s = γ x·z + coef0
  if (spec.kind == KernelSpec::Kind::sigmoid) return {0, 20 * kUlp + shift};

  // k = s^d is off by d (|s| + shift)^(d-1) shift, which is below 3 d shift (|k| / τ + τ^(d-1)) for
  // any τ >= d shift. The bound is tightest where τ is a typical |s|.
  const int degree = spec.degree;
  const double tau = std::max(std::pow(typical_kernel, 1.0 / degree), degree * shift);
  const double slope = 3 * degree * shift;
  return {(16 + degree) * kUlp + slope / tau, slope * std::pow(tau, degree - 1) + 1e-25};
}

}  // namespace

// Found on first use. Threads that come at once each find the same value.
double Expansion::largest_norm(Team& team) const {
  if (const double known = largest_norm_; known >= 0) return known;
  Buffer<double> norms(std::ssize(rows_));
  Targets<float>(kernels_.in<float>(), {&support_, rows_}, team.size(), false)
      .for_pages(team, 0, [&](const Page<float>& page, Index first, Index width) {
        for (Index t = 0; t < width; ++t) norms[first + t] = page.norm(t);
      });
  return largest_norm_ = *std::max_element(norms.begin(), norms.end());
}

bool Expansion::screens(Rows x) const {
  const double coefficients = std::ranges::max(absolute_sums_);
  const bool constant = kernels_.spec.kind == KernelSpec::Kind::poly && kernels_.spec.degree == 0;
  if (!kernels_.has_single() || constant || !(coefficients > 1e-12 && coefficients < 1e30)) {
    return false;
  }
  if (!screening_pays_ && x.size() < 8 * kTrial) return false;
  // One row against wide support vectors waits on memory, of which float needs half.
  const bool wide = x.size() == 1 && kernels_.general().costs.value > kWideNanoseconds;
  return wide || !evaluates_by_row(x);
}

// Where the terms cancel heavily, as at large C, the bound settles too few rows to repay its pass.
// A large batch finds that out on its first rows, and small ones go by the last verdict.
void Expansion::screen(Rows x, Index classes, Band band, Index* winners, Team& team) const {
  std::fill_n(winners, x.size(), -1);
  if (!screens(x)) return;
  const Index tried = x.size() >= 8 * kTrial ? kTrial : x.size();
  screen_all(x.part(0, tried), classes, band, winners, team);
  if (tried >= kTrial / 8)
    screening_pays_ = 5 * std::count(winners, winners + tried, -1) < 2 * tried;
  if (tried == x.size() || !screening_pays_) return;
  screen_all(x.part(tried, x.size()), classes, band, winners + tried, team);
}

void Expansion::screen_all(Rows x, Index classes, Band band, Index* winners, Team& team) const {
  const KernelSpec& spec = kernels_.spec;
  const double support_norm = spec.exponential() ? 0 : largest_norm(team);
  const double largest_total = std::ranges::max(absolute_sums_);
  const auto decide = [&](const Page<float>& page, Index place, Index first, Index width,
                          const double* values) {
    const double* sums = values + outputs() * width;
    std::vector<double> rate(width), floor(width);
    for (Index t = 0; t < width; ++t) {
      const Rounding rounding =
          rounding_of(spec, page, place + t, support_norm, sums[t] / largest_total);
      rate[t] = rounding.rate, floor[t] = rounding.floor;
    }
    const bool below_one = spec.exponential();
    count_votes(classes, width, winners + first,
                [&](Index o, std::int32_t* up, std::int32_t* down) {
                  const double total = absolute_sums_[o], most = below_one ? total : kInfinity;
                  for (Index t = 0; t < width; ++t) {
                    const double error = rate[t] * std::min(sums[t], most) + floor[t] * total;
                    up[t] = values[o * width + t] > band.high + error;
                    down[t] = values[o * width + t] < band.low - error;
                  }
                });
  };
  if (!evaluates_by_row(x)) return for_strips<float>(x, team, decide);
  std::vector<double> values(outputs() + 1);
  std::ranges::copy(intercept_, values.begin());
  evaluate_few<float>(x, values.data(), team);
  decide(*kernels_.general<float>().page(x), 0, 0, 1, values.data());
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
  if (!screens(x)) return vote_exactly(x, classes, winners, team);
  screen(x, classes, {0, 0}, winners, team);
  std::vector<Index> unsure, rows;
  for (Index t = 0; t < x.size(); ++t) {
    if (winners[t] < 0) unsure.push_back(t), rows.push_back(x.index[t]);
  }
  if (unsure.empty()) return;
  std::vector<Index> settled(unsure.size());
  vote_exactly({x.matrix, rows}, classes, settled.data(), team);
  for (std::size_t k = 0; k < unsure.size(); ++k) winners[unsure[k]] = settled[k];
}

}  // namespace fastsvm
