// Rectangles of kernel values of any size, cut into chunks and pages and shared among threads.
#pragma once

#include <mutex>

#include "base/buffer.hpp"
#include "base/team.hpp"
#include "kernel/kernel.hpp"
#include "simd/dispatch.hpp"

namespace fastsvm {

// Rows of T, each padded as a Tile needs, and spaced so that they fall in different cache sets.
template <class T>
class RowBlock {
 public:
  RowBlock() = default;
  RowBlock(Index count, Index width) { reshape(count, width); }

  void reshape(Index count, Index width) {
    stride_ = round_up(width, kRowPadding) + (width > kRowPadding ? 64 / Index{sizeof(T)} : 0);
    values_.make_room(count * stride_);
    rows_.resize(count);
    for (Index s = 0; s < count; ++s) rows_[s] = values_.data() + s * stride_;
  }
  T* const* rows() const { return rows_.data(); }
  T* operator[](Index s) const { return rows_[s]; }

 private:
  Index stride_ = 0;
  Buffer<T> values_;
  std::vector<T*> rows_;
};

// to[s][to_columns[t]] = from[t][from_columns[s]]
template <class T>
void mirror(std::span<const T* const> from, Indices to_columns, std::span<T* const> to,
            Indices from_columns, Team& team) {
  // A band of rows is read at a time, so that many reads are under way at once and the writes to
  // each row are near each other.
  constexpr Index kBand = 32;
  const Index count = std::ssize(from), size = std::ssize(to);
  team.for_each(ceil_div(count, kBand), 3.0 * count * size, [&](Index band) {
    const Index first = band * kBand, last = std::min(count, first + kBand);
    for (Index s = 0; s < size; ++s) {
      T* const row = to[s];
      const Index column = from_columns[s];
      for (Index t = first; t < last; ++t) row[to_columns[t]] = from[t][column];
    }
  });
}

// A multiple of every SIMD level's lanes.
inline constexpr Index kSquare = 16;

// Copies columns [first, first + width) of rows [from, to) to their places above the diagonal.
template <class T>
void reflect(T* const* rows, Index from, Index to, Index first, Index width) {
  const auto& ops = simd::ops<simd::TileOps<T>>();
  for (Index s = from; s < to; s += ops.lanes)
    ops.transpose(rows + s, first, width, rows + first, s);
}

// Fills a square matrix from its kSquare × kSquare squares on and below the diagonal.
template <class T>
void mirror_lower_half(T* const* rows, Index size, Team& team) {
  team.for_each(size / kSquare, 0.3 * size * size, [&](Index band) {
    reflect(rows, (band + 1) * kSquare, size, band * kSquare, kSquare);
  });
}

template <class T>
class Sources {
 public:
  Sources(const Kernel<T>& kernel, Rows rows, Team& team)
      : size_(rows.size()), chunks_(ceil_div(size_, kChunk)) {
    team.for_each(chunks(), size_ * kernel.costs.row,
                  [&](Index c) { chunks_[c] = kernel.chunk(rows.part(c * kChunk, kChunk)); });
  }

  Index size() const { return size_; }
  Index chunks() const { return std::ssize(chunks_); }
  const Chunk& operator[](Index c) const { return *chunks_[c]; }

 private:
  Index size_;
  std::vector<std::unique_ptr<Chunk>> chunks_;
};

// Pages are packed when first needed. Unless `keep` is set they are dropped after use, while still
// in the processor's cache, and the targets take no memory.
template <class T>
class Targets {
 public:
  // `roughness`, if given, receives Page::roughness for each row of the matrix that is packed.
  Targets(const Kernel<T>& kernel, Rows rows, int threads, bool keep, float* roughness = nullptr,
          Index widest = 0)
      : kernel_(kernel),
        rows_(rows),
        roughness_(roughness),
        page_size_(choose_page_size(threads, widest > 0 ? widest : kernel.costs.page)),
        kept_(keep ? ceil_div(size(), page_size_) : 0) {}

  Index size() const { return rows_.size(); }

  // How many targets to compute at a time in a page of `width`.
  Index step(Index width) const { return kernel_.costs.whole_pages ? width : kRowPadding; }

  // Runs task(page, first, width) for each page, knowing that it meets this many sources.
  template <class F>
  void for_pages(Team& team, Index sources, F&& task) {
    const double packing = packed_ ? 0 : kernel_.costs.row;
    const double nanoseconds = size() * (sources * kernel_.costs.value + packing);
    team.for_each(ceil_div(size(), page_size_), nanoseconds, [&](Index p) {
      const Rows rows = rows_.part(p * page_size_, page_size_);
      if (kept_.empty()) return task(*pack(rows), p * page_size_, rows.size());
      {
        std::lock_guard lock(kept_[p].mutex);
        if (!kept_[p].page) kept_[p].page = pack(rows);
      }
      task(*kept_[p].page, p * page_size_, rows.size());
    });
    packed_ = !kept_.empty();
  }

  // out[s][t] = k(target t, source s). Rows of `out` are padded to kRowPadding. This and the next
  // two return how many values they computed.
  Index write(const Sources<T>& sources, T* const* out, Team& team) {
    if (sources.size() == 0) return 0;
    for_pages(team, sources.size(), [&](const Page<T>& page, Index first, Index width) {
      for (Index c = 0; c < sources.chunks(); ++c) {
        if (c % 4 == 3 || kernel_.costs.whole_pages) team.check();
        page.compute(sources[c], 0, {out + c * kChunk, sources[c].rows.size(), first, width});
      }
    });
    return sources.size() * size();
  }

  // The same into out[s][columns[t]], which need no padding. The first `shared` targets are the
  // first sources, and a value between two of those is computed once for both its places.
  Index scatter(const Sources<T>& sources, Index shared, T* const* out, Indices columns,
                Team& team) {
    std::atomic<Index> computed{0};
    for_pages(team, sources.size(), [&](const Page<T>& page, Index first, Index width) {
      const Index last = first + width, whole = shared / page_size_ * page_size_;
      // Pages that lie wholly among the shared leave the sources before them to earlier pages.
      const Index skipped = last <= whole ? first : 0;
      RowBlock<T> tile(kChunk, width);
      for (Index c = skipped / kChunk; c < sources.chunks(); ++c) {
        if (c % 4 == 3) team.check();
        const Index base = c * kChunk, end = base + sources[c].rows.size();
        page.compute(sources[c], 0, {tile.rows(), end - base, 0, width});
        computed += (end - base) * width;
        for (Index s = std::max(base, skipped); s < end; ++s) {
          const T* values = tile[s - base];
          for (Index t = 0; t < width; ++t) out[s][columns[first + t]] = values[t];
        }
        const Index from = std::max(base, last), to = std::min(end, whole);
        for (Index t = 0; t < width && from < to; ++t) {
          T* row = out[first + t];
          for (Index s = from; s < to; ++s) row[columns[s]] = tile[s - base][t];
        }
      }
    });
    return computed;
  }

  // write() where the sources are the targets, and their number is a multiple of 16. Each page
  // computes the rows from its own first one on, and mirrors those that lie past its last.
  Index write_symmetric(const Sources<T>& sources, T* const* out, Team& team) {
    std::atomic<Index> computed{0};
    for_pages(team, size() / 2, [&](const Page<T>& page, Index first, Index width) {
      RowBlock<T> spare(1, width);
      for (Index c = first / kChunk; c < sources.chunks(); ++c) {
        if (c % 4 == 3) team.check();
        const Index base = c * kChunk, count = sources[c].rows.size();
        T* rows[kChunk];  // earlier rows are another page's to write
        for (Index s = 0; s < count; ++s)
          rows[s] = base + s < first ? spare[0] : out[base + s] + first;
        page.compute(sources[c], 0, {rows, count, 0, width});
        reflect(out, std::max(base, first + width), base + count, first, width);
        computed += count * width;
      }
    });
    return computed;
  }

  std::unique_ptr<Page<T>> pack(Rows rows) const {
    auto page = kernel_.page(rows);
    for (Index t = 0; roughness_ && t < rows.size(); ++t) {
      float& known = roughness_[rows.index[t]];  // other threads can only write the same value
      if (known == 0) known = static_cast<float>(page->roughness(t));
    }
    return page;
  }

 private:
  struct Kept {
    std::mutex mutex;
    std::unique_ptr<Page<T>> page;
  };

  // Small enough that every thread gets several, but whole pages pay for each source they meet.
  Index choose_page_size(int threads, Index widest) const {
    const Index tasks = threads == 1 ? 1 : threads * (kernel_.costs.whole_pages ? 1 : 8);
    const Index most = std::max(widest / kRowPadding, Index{1}) * kRowPadding;
    const Index pages = round_up(std::max<Index>(1, ceil_div(size(), most)), tasks);
    return round_up(std::max<Index>(1, ceil_div(size(), pages)), kRowPadding);
  }

  const Kernel<T>& kernel_;
  const Rows rows_;
  float* const roughness_;
  const Index page_size_;
  std::vector<Kept> kept_;
  std::atomic<bool> packed_{false};
};

}  // namespace fastsvm
