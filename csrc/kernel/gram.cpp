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
      budget_(cache_bytes) {
  if (kernels_.spec.any_sources) return;
  const bool small_classes =
      x.rows < kSmallClass * class_count(classes) && class_count(classes) > 2;
  if (!whole_ && (uses_weights() || (small_classes && kernels_.spec.built_in()))) return;
  const double worth = many_fits ? kWorthCachingForMany : kWorthCaching;
  const auto make_cache = [&]<class T>(std::unique_ptr<RowCache<T>>& cache, float* roughness) {
    const Kernel<T>& kernel = kernels_.in<T>();
    if (kernel.costs.value < worth * sizeof(T) / 4 && !whole_) return;
    cache = std::make_unique<RowCache<T>>(kernel, x_, segments_, budget_, computed_, roughness);
  };
  if (single_) make_cache(single_cache_, roughness_.data());
  make_cache(double_cache_, nullptr);
}

// With many small classes every value is needed, most of them by one small problem only. Computing
// the matrix once in float64 beats preparing each class for each of its pairs, twice.
bool Gram::wants_whole_matrix(Index cache_bytes, Indices classes) const {
  const double rows = static_cast<double>(x_.rows);
  return class_count(classes) > 2 && x_.rows < kSmallClass * class_count(classes) &&
         kernels_.in<double>().costs.value + kernels_.in<double>().costs.row / 32 >=
             kWorthCaching &&
         8 * rows * (rows + 4 * kRowPadding) < static_cast<double>(cache_bytes);
}

double Gram::product_cost(Precision precision) const {
  const double cost = precision == Precision::single ? kernels_.in<float>().costs.value
                                                     : kernels_.in<double>().costs.value;
  return uses_weights() ? cost / 32 : cost;
}

template <class T>
void Gram::block(Indices rows, RowBlock<T>& out, Team& team) {
  const Index size = std::ssize(rows);
  out.reshape(size, size);
  std::optional<CachedTargets<T>> in_cache;
  if (cache<T>()) in_cache.emplace(*cache<T>(), rows, segments_);
  const CachedRows<T> cached(in_cache, rows, false, team);
  const Kernel<T>& kernel = kernels_.in<T>();
  const Sources<T> sources(kernel, {&x_, cached.missing}, team);
  const auto targets = [&](Indices list, Index widest) {
    return Targets<T>(kernel, {&x_, list}, team.size(), false,
                      sizeof(T) == 4 ? roughness_.data() : nullptr, widest);
  };

  // Where a value and its mirror image can differ in the last bit, using one for the other would
  // make the answer depend on what is cached.
  if (kernel.symmetric && sources.size() == size) {
    const Index widest = kernel.costs.whole_pages ? 6 * kRowPadding : kRowPadding;
    targets(rows, widest).write_symmetric(sources, out.rows(), team);
    computed_ += size * std::min(size, (size + widest + kChunk) / 2);
    return;
  }
  std::vector<Index> known, unknown;
  std::vector<T*> unknown_rows;
  for (Index s = 0; s < size; ++s) (cached.has(s) ? known : unknown).push_back(s);
  for (Index s : unknown) unknown_rows.push_back(out[s]);
  // Reading the cache waits on memory, so the half below the diagonal serves for both.
  const bool halves = kernel.symmetric && 4 * sources.size() < size;
  team.for_ranges(std::ssize(known), 2.0 * size, [&](Index first, Index last) {
    for (Index s : Indices(known).subspan(first, last - first)) {
      const Index width = halves ? round_up(s + 1, kSquare) : size;
      const T* values = cached.read(s, 0, width, out[s]);
      if (values != out[s]) std::copy_n(values, width, out[s]);
      cached.pick(s, {std::ranges::lower_bound(unknown, width), unknown.end()}, out[s]);
    }
  });
  if (!kernel.symmetric) {
    targets(rows, kernel.costs.page).write(sources, unknown_rows.data(), team);
    computed_ += sources.size() * size;
    return;
  }
  targets(cached.missing, kernel.costs.page).scatter(sources, unknown_rows.data(), unknown, team);
  computed_ += sources.size() * sources.size();
  std::vector<const T*> known_rows;
  for (Index s : known) known_rows.push_back(out[s]);
  mirror<T>(known_rows, known, unknown_rows, unknown, team);
  if (halves) mirror_lower_half(out.rows(), size, team);
}

template void Gram::block(Indices, RowBlock<float>&, Team&);
template void Gram::block(Indices, RowBlock<double>&, Team&);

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
