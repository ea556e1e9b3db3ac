// The built-in kernels on grid data. With x = origin + step × a for integer levels a,
//
//     |x - z|² = step² (|a|² + |b|² - 2 a·b),
//     x·z      = step² a·b + origin × step × (Σa + Σb) + columns × origin².

#include "kernel/grid.hpp"
#include "simd/dispatch.hpp"

namespace fastsvm {
namespace {

using simd::Word;

template <class T>
class GridKernel : public Kernel<T> {
 public:
  GridKernel(const Encoding& encoding, const Grid& grid, const Kernel<T>& fallback)
      : encoding_(encoding),
        grid_(grid),
        fallback_(fallback),
        distances_(encoding.term == simd::Term::square),
        unit_(encoding.scale() * grid.step) {
    const double cycles = (grid.cycles + 2) * 4 / sizeof(T) + encoding.link_cycles<T>();
    this->costs = {.value = nanoseconds_per_value<T>(cycles),
                   .row = 20.0 + grid.words,
                   .bytes = 4 * (4 + grid.words),
                   .page = std::clamp<Index>(kPageBytes / 4 / grid.words, kRowPadding, 1024),
                   .whole_pages = false};
    this->symmetric = true;
  }

  std::unique_ptr<Chunk> chunk(Rows rows) const override {
    return std::make_unique<GridChunk>(*this, rows);
  }

  std::unique_ptr<Page<T>> page(Rows rows) const override {
    auto page = std::make_unique<GridPage>(*this, rows.size());
    if (page->pack(rows)) return page;
    return std::make_unique<OffGridPage>(fallback_, rows);
  }

 private:
  // The part of a row's share of the argument that is not an integer.
  T bias(Grid::Sums sums) const {
    if (distances_) return 0;
    const double origin = encoding_.scale() * grid_.origin;
    return static_cast<T>(encoding_.constant_bias() +
                          origin * (unit_ * sums.levels + origin * grid_.columns / 2));
  }

  struct GridChunk : Chunk {
    GridChunk(const GridKernel& kernel, Rows rows) : Chunk(rows) {
      for (Index s = 0; s < rows.size(); ++s) {
        Grid::Sums sums;
        words[s] = kernel.grid_.stored(*rows.matrix, rows.index[s], sums);
        const Word unflip = kernel.grid_.format.flip ? 128 * sums.levels : 0;
        offset[s] = kernel.distances_ ? 2 * unflip - sums.squares : unflip;
        bias[s] = kernel.bias(sums);
      }
      if (kernel.grid_.walks) list_entries(static_cast<std::int32_t>(kernel.grid_.words));
    }

    void list_entries(std::int32_t width) {
      Index size = rows.size();
      for (Index s = 0; s < rows.size(); ++s)
        size += width - std::count(words[s], words[s] + width, Word{0});
      entries = Buffer<simd::WordEntry>(size);
      simd::WordEntry* next = entries.data();
      for (Index s = 0; s < rows.size(); ++s) {
        lists[s] = next;
        for (std::int32_t place = 0; place < width; ++place) {
          *next = {place, words[s][place]};
          next += words[s][place] != 0;
        }
        *next++ = {width, 0};
      }
    }

    const Word* words[kChunk];
    Buffer<simd::WordEntry> entries;
    const simd::WordEntry* lists[kChunk];
    Word offset[kChunk];
    T bias[kChunk];
    mutable std::mutex mutex;
    mutable std::unique_ptr<Chunk> packed;  // made when a page off the grid first needs it
  };

  class GridPage : public Page<T> {
   public:
    GridPage(const GridKernel& kernel, Index size)
        : kernel_(kernel),
          strips_(round_up(size, kRowPadding) * kernel.grid_.words),
          offsets_(round_up(size, kRowPadding), 0),
          bias_(round_up(size, kRowPadding), T(0)),
          squares_(size) {}

    // Returns whether all the rows are on the grid.
    bool pack(Rows rows) {
      const Grid& grid = kernel_.grid_;
      const Index stride = round_up(grid.words, floats_.lanes);
      Buffer<Word> staged(floats_.lanes * stride, 0);
      for (Index first = 0; first < round_up(rows.size(), floats_.strip); first += floats_.lanes) {
        for (Index t = first; t < std::min(first + floats_.lanes, rows.size()); ++t) {
          Word* row = &staged[(t - first) * stride];
          Grid::Sums sums;
          const Word* words = grid.stored(*rows.matrix, rows.index[t], sums);
          if (!words) {
            const double distance = grid.quantise(*rows.matrix, rows.index[t], row, sums);
            if (!grid.negligible<T>(distance)) return false;
            distance_ = std::max(distance_, distance);
            words = row;
          }
          for (Index w = 0; w < grid.words; ++w) row[w] = words[w] ^ grid.format.flip;
          offsets_[t] = kernel_.distances_ ? -sums.squares : 0;
          bias_[t] = kernel_.bias(sums);
          squares_[t] = sums.squares;
        }
        const Index lane = first % floats_.strip;
        floats_.pack(reinterpret_cast<const float*>(staged.data()), stride, grid.words,
                     reinterpret_cast<float*>(&strips_[(first - lane) * grid.words + lane]));
      }
      return true;
    }

    void compute(const Chunk& any, Index first, simd::Tile<T> tile) const override {
      const auto& chunk = static_cast<const GridChunk&>(any);
      const Grid& grid = kernel_.grid_;
      const bool distances = kernel_.distances_;
      const T scale = static_cast<T>(kernel_.unit_ * kernel_.unit_ / (distances ? 2 : 1));
      const auto part = [&](Index t, Index width) {
        return simd::Tile<T>{tile.rows, tile.count, tile.column + t,
                             std::min(width, tile.width - t)};
      };
      const Index step = floats_.strip * (grid.walks ? 2 : 1);
      for (Index t = 0; t < tile.width; t += step) {
        const simd::WordTile<T> in{&strips_[(first + t) * grid.words],
                                   chunk.words,
                                   grid.words,
                                   distances,
                                   &offsets_[first + t],
                                   chunk.offset,
                                   scale};
        if (grid.walks) {
          words_.walk(chunk.lists, in, part(t, step));
        } else {
          words_.dots(grid.format.bits, in, part(t, step));
        }
        for (Index u = t; u < std::min(t + step, tile.width); u += ops_.strip) {
          ops_.finish(kernel_.encoding_.link, kernel_.encoding_.degree, &bias_[first + u],
                      chunk.bias, part(u, ops_.strip));
        }
      }
    }

    double roughness(Index t) const override {
      const Grid& grid = kernel_.grid_;
      const double unit = kernel_.unit_;
      if (!kernel_.distances_)
        return std::pow(1 + unit * unit * squares_[t], kernel_.encoding_.degree / 2.0);
      return 8 + (grid.distance + std::max(distance_, grid.distance)) * unit *
                     std::sqrt(grid.columns) * 0x1p23;
    }

    double norm(Index) const override {
      const Grid& grid = kernel_.grid_;
      const double reach = kernel_.unit_ * (grid.largest + std::abs(grid.origin / grid.step));
      return std::sqrt(grid.columns * reach * reach +
                       2 * std::abs(kernel_.encoding_.constant_bias()));
    }

   private:
    const simd::TileOps<T>& ops_ = simd::ops<simd::TileOps<T>>();
    const simd::TileOps<float>& floats_ = simd::ops<simd::TileOps<float>>();
    const simd::WordOps<T>& words_ = simd::ops<simd::WordOps<T>>();
    const GridKernel& kernel_;
    Buffer<Word> strips_, offsets_;
    Buffer<T> bias_;
    Buffer<Word> squares_;
    double distance_ = 0;
  };

  class OffGridPage : public Page<T> {
   public:
    OffGridPage(const Kernel<T>& kernel, Rows rows) : kernel_(kernel), page_(kernel.page(rows)) {}

    void compute(const Chunk& any, Index first, simd::Tile<T> tile) const override {
      const auto& chunk = static_cast<const GridChunk&>(any);
      if (std::lock_guard lock(chunk.mutex); !chunk.packed)
        chunk.packed = kernel_.chunk(chunk.rows);
      page_->compute(*chunk.packed, first, tile);
    }
    double roughness(Index t) const override { return page_->roughness(t); }
    double additions(Index t) const override { return page_->additions(t); }
    double norm(Index t) const override { return page_->norm(t); }

   private:
    const Kernel<T>& kernel_;
    const std::unique_ptr<Page<T>> page_;
  };

  const Encoding& encoding_;
  const Grid& grid_;
  const Kernel<T>& fallback_;
  const bool distances_;
  const double unit_;  // one step, scaled as the encoding scales features
};

}  // namespace

template <class T>
std::unique_ptr<Kernel<T>> make_grid_kernel(const Encoding& encoding, const Grid& grid,
                                            const Kernel<T>& fallback) {
  return std::make_unique<GridKernel<T>>(encoding, grid, fallback);
}

template std::unique_ptr<Kernel<float>> make_grid_kernel(const Encoding&, const Grid&,
                                                         const Kernel<float>&);
template std::unique_ptr<Kernel<double>> make_grid_kernel(const Encoding&, const Grid&,
                                                          const Kernel<double>&);

}  // namespace fastsvm
