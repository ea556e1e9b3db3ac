#include "kernel/gram.hpp"

#include <numeric>
#include <optional>

#include "kernel/weights.hpp"
#include "simd/dispatch.hpp"

namespace fastsvm {
namespace {

// Nanoseconds for each value. Memory is slow: reading a cached value costs about kReadCost, and
// touching fresh memory to store it several times that, so cheaper kernels are recomputed.
constexpr double kReadCost = 0.8, kWorthCaching = 3.5;

// Below this many samples in a class, looking up its piece of a row costs more than the values.
constexpr Index kSmallClass = 128;

Index class_count(Indices classes) { return classes.empty() ? 1 : std::ranges::max(classes) + 1; }

// One request's view of the cache: which sources it has, and their values for some targets.
template <class T>
class CachedRows {
 public:
  using Use = typename RowCache<T>::Use;

  CachedRows(RowCache<T>* cache, const std::optional<Use>& use, Indices sources, bool eager,
             Team& team) {
    if (cache) {
      runs_ = use->runs;
      cache->borrow(sources, *use, eager,
                    lease_.emplace(*cache, std::ssize(sources), std::ssize(runs_)), team);
    }
    for (Index s = 0; s < std::ssize(sources); ++s) {
      if (!has(s)) missing.push_back(sources[s]);
    }
  }

  bool has(Index source) const { return lease_ && lease_->has(source); }

  // The source's values for targets [first, last), whose places in their segments are `places`.
  // They are read in place where possible, and gathered into `scratch` otherwise.
  const T* read(Index source, const Index* places, Index first, Index last, T* scratch) const {
    for (Index r = 0; r < std::ssize(runs_); ++r) {
      const Index from = std::max(first, runs_[r].first), to = std::min(last, runs_[r].last);
      if (from >= to) continue;
      const T* row = lease_->row(source, r);
      if (!runs_[r].consecutive) {
        for (Index t = from; t < to; ++t) scratch[t - first] = row[places[t]];
      } else if (to - from == last - first) {
        return row + places[first];
      } else {
        std::copy_n(row + places[from], to - from, scratch + (from - first));
      }
    }
    return scratch;
  }

  // Starts to fetch what read() will want.
  void prefetch(Index source, const Index* places, Index first, Index last) const {
    constexpr Index kLine = 64 / sizeof(T);
    for (Index r = 0; r < std::ssize(runs_); ++r) {
      const Index from = std::max(first, runs_[r].first), to = std::min(last, runs_[r].last);
      if (from >= to || places[to - 1] - places[from] > kLine * (to - from)) continue;
      const T* row = lease_->row(source, r);
      for (Index k = places[from]; k <= places[to - 1]; k += kLine) fastsvm::prefetch(row + k);
    }
  }

  std::vector<Index> missing;

 private:
  std::span<const Run> runs_;
  std::optional<typename RowCache<T>::Lease> lease_;
};

std::vector<Index> places_of(Indices rows, const Segments& segments) {
  std::vector<Index> places(rows.size());
  std::ranges::transform(rows, places.begin(), [&](Index row) { return segments.place[row]; });
  return places;
}

}  // namespace

std::vector<Index> first_indices(Index count) {
  std::vector<Index> indices(count);
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

template <class T>
class Gram::KernelProduct : public Product {
 public:
  KernelProduct(Gram& gram, std::vector<Index> rows, bool reused, Team& team)
      : gram_(gram),
        kernel_(gram.kernels_.in<T>()),
        rows_(std::move(rows)),
        targets_(kernel_, {&gram.x_, rows_}, team.size(), reused,
                 sizeof(T) == 4 ? gram.roughness_.data() : nullptr) {
    // Float64 values that only check float ones are not wanted again.
    if (sizeof(T) == 4 || reused || !gram.single_) cache_ = gram.cache<T>();
    if (!cache_) return;
    use_.emplace(*cache_, runs_of(rows_, gram.segments_));
    places_ = places_of(rows_, gram.segments_);
  }

  void add(Rows sources, const double* coef, double* out, Team& team) override {
    const Index count = sources.size(), size = targets_.size();
    if (count == 0) return;
    std::vector<simd::Entry<T>> terms(count);
    for (Index s = 0; s < count; ++s) {
      terms[s] = {static_cast<std::int32_t>(s % kChunk), static_cast<T>(coef[s])};
    }
    const CachedRows<T> cached(cache_, use_, sources.index, false, team);
    const Sources<T> missing(kernel_, {sources.matrix, cached.missing}, team);
    gram_.computed_ += missing.size() * size;

    if (missing.size() == 0) {
      constexpr Index kSpan = 512;
      team.for_each(ceil_div(size, kSpan), kReadCost * count * size, [&](Index k) {
        const Index width = std::min(kSpan, size - k * kSpan);
        add_span(terms, cached, missing, nullptr, k * kSpan, width, width, out, team);
      });
      return;
    }
    targets_.for_pages(team, count, [&](const Page<T>& page, Index first, Index width) {
      const Index step = missing.size() < count ? width : targets_.step(width);
      add_span(terms, cached, missing, &page, first, width, step, out, team);
    });
  }

 private:
  // Sources are summed a chunk at a time in their given order, wherever their values come from.
  // The missing ones among a chunk span at most two chunks of `missing`, which take turns in a
  // ring.
  void add_span(const std::vector<simd::Entry<T>>& terms, const CachedRows<T>& cached,
                const Sources<T>& missing, const Page<T>* page, Index first, Index width,
                Index step, double* out, Team& team) const {
    const auto& ops = simd::ops<simd::TileOps<T>>();
    const Index count = std::ssize(terms), ring = missing.size() < count ? 2 * kChunk : kChunk;
    RowBlock<T> computed(missing.size() > 0 ? ring : 0, step);
    RowBlock<T> gathered(missing.size() < count ? kChunk : 0, step);
    for (Index t = 0; t < width; t += step) {
      const Index span = std::min(step, width - t);
      for (Index base = 0, next = 0; base < count; base += kChunk) {
        if (base % (16 * kChunk) == 15 * kChunk || kernel_.costs.whole_pages) team.check();
        const Index size = std::min(kChunk, count - base);
        const T* rows[kChunk];
        const T* const* values = rows;
        const auto compute = [&] {
          const Chunk& chunk = missing[next / kChunk];
          page->compute(chunk, t, {computed.rows() + next % ring, chunk.rows.size(), 0, span});
        };
        if (missing.size() == count) {
          compute();
          next += kChunk;
          values = computed.rows();
        } else {
          for (Index s = 0; s < size; ++s) {
            if (const Index soon = base + s + 2; soon < count && cached.has(soon)) {
              cached.prefetch(soon, places_.data(), first + t, first + t + span);
            }
            if (cached.has(base + s)) {
              rows[s] =
                  cached.read(base + s, places_.data(), first + t, first + t + span, gathered[s]);
              continue;
            }
            if (next % kChunk == 0) compute();
            rows[s] = computed[next++ % ring];
          }
        }
        ops.accumulate(values, &terms[base], size, span, out + first + t);
      }
    }
  }

  Gram& gram_;
  const Kernel<T>& kernel_;
  const std::vector<Index> rows_;
  Targets<T> targets_;
  RowCache<T>* cache_ = nullptr;
  std::optional<typename RowCache<T>::Use> use_;
  std::vector<Index> places_;
};

class Gram::LinearProduct : public Product {
 public:
  LinearProduct(Gram& gram, std::vector<Index> rows) : gram_(gram), rows_(std::move(rows)) {}

  void add(Rows sources, const double* coef, double* out, Team& team) override {
    if (sources.size() == 0) return;
    add_linear({&gram_.x_, rows_}, combine_rows(sources, coef).data(), 1, out, team);
    gram_.computed_ += std::ssize(rows_) + sources.size();
  }

 private:
  Gram& gram_;
  const std::vector<Index> rows_;
};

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
  // Over many fits, storing a value is paid for by the first.
  const double worth = many_fits ? 1.5 * kReadCost : kWorthCaching;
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

template <class T>
RowCache<T>* Gram::cache() const {
  if constexpr (sizeof(T) == 4) {
    return single_cache_.get();
  } else {
    return double_cache_.get();
  }
}

double Gram::product_cost(Precision precision) const {
  const double cost = precision == Precision::single ? kernels_.in<float>().costs.value
                                                     : kernels_.in<double>().costs.value;
  return uses_weights() ? cost / 32 : cost;
}

std::unique_ptr<Product> Gram::product(std::vector<Index> rows, Precision precision, bool reused,
                                       Team& team) {
  if (uses_weights() && !whole_) return std::make_unique<LinearProduct>(*this, std::move(rows));
  if (precision == Precision::single) {
    return std::make_unique<KernelProduct<float>>(*this, std::move(rows), reused, team);
  }
  return std::make_unique<KernelProduct<double>>(*this, std::move(rows), reused, team);
}

template <class T>
void Gram::block(Indices rows, RowBlock<T>& out, Team& team) {
  const Index size = std::ssize(rows);
  out.reshape(size, size);
  std::optional<typename RowCache<T>::Use> use;
  if (cache<T>()) use.emplace(*cache<T>(), runs_of(rows, segments_));
  const CachedRows<T> cached(cache<T>(), use, rows, false, team);
  const Kernel<T>& kernel = kernels_.in<T>();
  const Sources<T> sources(kernel, {&x_, cached.missing}, team);
  float* const roughness = sizeof(T) == 4 ? roughness_.data() : nullptr;

  // A value and its mirror image can differ in the last bit, so not where a cache holds some.
  if (!cache<T>() && !kernel.costs.whole_pages) {
    Targets<T>(kernel, {&x_, rows}, team.size(), false, roughness, kRowPadding)
        .write_symmetric(sources, out.rows(), team);
    computed_ += size * std::min(size, (size + kRowPadding + kChunk) / 2);
    return;
  }
  std::vector<T*> unknown;
  for (Index s = 0; s < size; ++s) {
    if (!cached.has(s)) unknown.push_back(out[s]);
  }
  Targets<T>(kernel, {&x_, rows}, team.size(), false, roughness)
      .write(sources, unknown.data(), team);
  computed_ += std::ssize(unknown) * size;
  if (std::ssize(unknown) == size) return;

  const std::vector<Index> places = places_of(rows, segments_);
  team.for_ranges(size, 2.0 * size, [&](Index first, Index last) {
    for (Index s = first; s < last; ++s) {
      if (!cached.has(s)) continue;
      const T* values = cached.read(s, places.data(), 0, size, out[s]);
      if (values != out[s]) std::copy_n(values, size, out[s]);
    }
  });
}

template void Gram::block(Indices, RowBlock<float>&, Team&);
template void Gram::block(Indices, RowBlock<double>&, Team&);

void Gram::prepare(Team& team) {
  if (!whole_) return;
  std::optional<RowCache<double>::Use> use;
  use.emplace(*double_cache_, runs_of(all_rows_, segments_));
  CachedRows<double>(double_cache_.get(), use, all_rows_, true, team);
}

double Gram::roughness(Index row) {
  if (!single_) return 1;
  if (roughness_[row] > 0) return roughness_[row];
  return static_cast<float>(kernels_.in<float>().page({&x_, {&row, 1}})->roughness(0));
}

}  // namespace fastsvm
