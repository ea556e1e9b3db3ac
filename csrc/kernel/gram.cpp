#include "kernel/gram.hpp"

#include <numeric>
#include <optional>

#include "kernel/cached_rows.hpp"

namespace fastsvm {
namespace {

// Nanoseconds for each value. Touching fresh memory to store one is slow, so cheaper kernels are
// recomputed. Over many fits, storing is paid for by the first.
constexpr double kWorthCaching = 3, kWorthCachingForMany = 1.2;

// Below this many samples in a class, looking up its piece of a row costs more than the values.
constexpr Index kSmallClass = 128;

// The working set's block and a batch of sources, which count against the cache's size.
constexpr Index kWorkingBytes = 16 << 20;

Index class_count(Indices classes) { return classes.empty() ? 1 : std::ranges::max(classes) + 1; }

}  // namespace

std::vector<Index> first_indices(Index count) {
  std::vector<Index> indices(count);
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

Gram::Gram(KernelSpec spec, Matrix x, Index cache_bytes, Indices classes, Team& team,
           bool many_fits)
    : x_(x),
      all_rows_(first_indices(x.rows)),
      kernels_(std::move(spec), {&x_, all_rows_}, team),
      whole_(wants_whole_matrix(cache_bytes, classes)),
      single_(kernels_.has_single() && !whole_),
      segments_(x.rows, classes, whole_),
      roughness_(single_ ? x.rows : 0),
      most_kept_(std::max(cache_bytes / 32, kBatchBytes)),
      budget_(bytes_for_rows(cache_bytes)) {
  if (kernels_.spec.any_sources) return;
  const bool small_classes =
      x.rows < kSmallClass * class_count(classes) && class_count(classes) > 2;
  if (!whole_ && (uses_weights() || (small_classes && kernels_.spec.built_in()))) return;
  const double worth = many_fits ? kWorthCachingForMany : kWorthCaching;
  const auto make_cache = [&]<class T>(std::unique_ptr<RowCache<T>>& cache) {
    const Kernel<T>& kernel = kernels_.in<T>();
    if (kernel.costs.value < worth * sizeof(T) / 4 && !whole_) return;
    cache = std::make_unique<RowCache<T>>(kernel, x_, segments_, budget_, computed_,
                                          roughness_table<T>(), keeps<T>(x_.rows));
  };
  if (single_) make_cache(single_cache_);
  make_cache(double_cache_);
}

Index Gram::bytes_for_rows(Index cache_bytes) const {
  return std::max(cache_bytes - kernels_.stored_bytes() - kWorkingBytes, cache_bytes / 2);
}

// With many small classes every value is needed, most of them by one small problem only. Computing
// the matrix once in float64 beats preparing each class for each of its pairs, twice.
bool Gram::wants_whole_matrix(Index cache_bytes, Indices classes) const {
  const double rows = static_cast<double>(x_.rows);
  return class_count(classes) > 2 && x_.rows < kSmallClass * class_count(classes) &&
         kernels_.in<double>().costs.value + kernels_.in<double>().costs.row / 32 >=
             kWorthCaching &&
         8 * rows * (rows + 4 * kRowPadding) < static_cast<double>(bytes_for_rows(cache_bytes));
}

double Gram::product_cost(Precision precision) const {
  const double cost = precision == Precision::single ? kernels_.in<float>().costs.value
                                                     : kernels_.in<double>().costs.value;
  return uses_weights() ? cost / 32 : cost;
}

void Gram::prepare(Team& team) {
  if (!whole_) return;
  std::optional<CachedTargets<double>> in_cache;
  in_cache.emplace(*double_cache_, all_rows_, segments_);
  CachedRows<double>(in_cache, all_rows_, true, team);
}

double Gram::roughness(Index row) {
  if (!single_) return 1;
  if (roughness_[row] > 0) return roughness_[row];
  return static_cast<float>(kernels_.in<float>().page({&x_, {&row, 1}})->roughness(0));
}

}  // namespace fastsvm
