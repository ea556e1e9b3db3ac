// Rows of the kernel matrix times coefficients: from the cache, computed afresh, or through w.
#include "kernel/cached_rows.hpp"
#include "kernel/gram.hpp"
#include "kernel/weights.hpp"
#include "simd/dispatch.hpp"

namespace fastsvm {
namespace {

constexpr double kReadCost = 0.4;  // nanoseconds for each cached value
constexpr Index kFewTargets = 256;

}  // namespace

template <class T>
class Gram::KernelProduct : public Product {
 public:
  KernelProduct(Gram& gram, std::vector<Index> rows, bool reused, Team& team)
      : gram_(gram),
        kernel_(gram.kernels_.in<T>()),
        rows_(std::move(rows)),
        targets_(kernel_, {&gram.x_, rows_}, team.size(),
                 reused && gram.keeps<T>(std::ssize(rows_)), gram.roughness_table<T>(),
                 widest_page()) {
    // Float64 values that only check float ones are not wanted again.
    if (!gram.cache<T>() || (sizeof(T) == 8 && gram.single_ && !reused)) return;
    in_cache_.emplace(*gram.cache<T>(), rows_, gram.segments_);
    pieces_ = in_cache_->pieces(std::clamp<Index>(gram.samples() / 4 / team.size(), 512, 4080));
  }

  // Batches are whole chunks, so that they change no sum, and long enough to repay packing.
  void add(Rows sources, const double* coef, double* out, Team& team) override {
    const Index batch = round_up(std::max<Index>(1000, kBatchBytes / kernel_.costs.bytes), kChunk);
    for (Index first = 0; first < sources.size(); first += batch) {
      add_batch(sources.part(first, batch), coef + first, out, team);
    }
  }

 private:
  using Piece = typename CachedTargets<T>::Piece;

  void add_batch(Rows sources, const double* coef, double* out, Team& team) {
    const Index count = sources.size(), size = targets_.size();
    std::vector<simd::Entry<T>> terms(count);
    for (Index s = 0; s < count; ++s) {
      terms[s] = {static_cast<std::int32_t>(s % kChunk), static_cast<T>(coef[s])};
    }
    const CachedRows<T> cached(in_cache_, sources.index, false, team);
    gram_.computed_ += std::ssize(cached.missing) * size;
    if (std::ssize(cached.missing) == count && size <= kFewTargets && count > 4 * size) {
      return add_to_few(terms, sources, out, team);
    }
    const Sources<T> missing(kernel_, {sources.matrix, cached.missing}, team);
    if (missing.size() == 0 && !pieces_.empty()) {
      team.for_each(std::ssize(pieces_), kReadCost * count * size,
                    [&](Index k) { add_piece(terms, cached, pieces_[k], out, team); });
      return;
    }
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

  // Cached rows are read a page's width at a time, and memory is slow in short stretches.
  Index widest_page() const {
    return kernel_.costs.page * (gram_.cache<T>() && !kernel_.costs.whole_pages ? 4 : 1);
  }

  // Few targets make too few pages to share, so the threads take chunks of sources, and prepare
  // each just before its use.
  void add_to_few(const std::vector<simd::Entry<T>>& terms, Rows sources, double* out,
                  Team& team) const {
    const Index size = targets_.size(), chunks = ceil_div(sources.size(), kChunk);
    const auto page = targets_.pack({&gram_.x_, rows_});
    Buffer<double> sums(chunks * size, 0.0);
    const double each = kChunk * (kernel_.costs.row + size * kernel_.costs.value);
    team.for_ranges(chunks, each, [&](Index first, Index last) {
      RowBlock<T> tile(kChunk, size);
      for (Index c = first; c < last; ++c) {
        const Rows rows = sources.part(c * kChunk, kChunk);
        page->compute(*kernel_.chunk(rows), 0, {tile.rows(), rows.size(), 0, size});
        simd::ops<simd::TileOps<T>>().accumulate(tile.rows(), &terms[c * kChunk], rows.size(), size,
                                                 &sums[c * size]);
      }
    });
    for (Index c = 0; c < chunks; ++c) {
      for (Index t = 0; t < size; ++t) out[t] += sums[c * size + t];
    }
  }

  // Sums the rows as they lie, unwanted places included, and picks the targets out only once.
  void add_piece(const std::vector<simd::Entry<T>>& terms, const CachedRows<T>& cached, Piece piece,
                 double* out, Team& team) const {
    const std::vector<Index>& places = in_cache_->places;
    const Index start = places[piece.first] / 16 * 16, count = std::ssize(terms);
    Buffer<double> sums(places[piece.last - 1] + 1 - start, 0.0);
    for (Index t = piece.first; t < piece.last; ++t) sums[places[t] - start] = out[t];
    for (Index base = 0; base < count; base += kChunk) {
      if (base % (64 * kChunk) == 63 * kChunk) team.check();
      const Index size = std::min(kChunk, count - base);
      const T* rows[kChunk];
      for (Index s = 0; s < size; ++s) rows[s] = cached.row(base + s, piece.run) + start;
      simd::ops<simd::TileOps<T>>().stream(rows, &terms[base], size, sums.size(), sums.data());
    }
    for (Index t = piece.first; t < piece.last; ++t) out[t] = sums[places[t] - start];
  }

  // Sources are summed a chunk at a time in their given order, wherever their values come from.
  // The missing ones among a chunk span at most two chunks of `missing`, which take turns in a
  // ring.
  void add_span(const std::vector<simd::Entry<T>>& terms, const CachedRows<T>& cached,
                const Sources<T>& missing, const Page<T>* page, Index first, Index width,
                Index step, double* out, Team& team) const {
    const auto& ops = simd::ops<simd::TileOps<T>>();
    const Index count = std::ssize(terms), ring = missing.size() < count ? 2 * kChunk : kChunk;
    const auto accumulate = missing.size() < count ? ops.stream : ops.accumulate;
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
            if (cached.has(base + s)) {
              rows[s] = cached.read(base + s, first + t, first + t + span, gathered[s]);
              continue;
            }
            if (next % kChunk == 0) compute();
            rows[s] = computed[next++ % ring];
          }
        }
        accumulate(values, &terms[base], size, span, out + first + t);
      }
    }
  }

  Gram& gram_;
  const Kernel<T>& kernel_;
  const std::vector<Index> rows_;
  Targets<T> targets_;
  std::optional<CachedTargets<T>> in_cache_;
  std::vector<Piece> pieces_;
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

std::unique_ptr<Product> Gram::product(std::vector<Index> rows, Precision precision, bool reused,
                                       Team& team) {
  if (uses_weights() && !whole_) return std::make_unique<LinearProduct>(*this, std::move(rows));
  if (precision == Precision::single) {
    return std::make_unique<KernelProduct<float>>(*this, std::move(rows), reused, team);
  }
  return std::make_unique<KernelProduct<double>>(*this, std::move(rows), reused, team);
}

}  // namespace fastsvm
