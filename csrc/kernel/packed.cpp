// The built-in kernels, on features packed as the Encoding says.
#include <bit>
#include <numeric>

#include "base/buffer.hpp"
#include "kernel/kernels.hpp"
#include "simd/dispatch.hpp"

namespace fastsvm {
namespace {

using simd::Entry;
using simd::Term;

// Rows are picked from all over the matrix, so each would wait on memory in turn.
void prefetch_ahead_of(Rows rows, Index k) {
  constexpr Index kAhead = 6, kMostBytes = 512;  // the processor follows a longer row by itself
  const Matrix& x = *rows.matrix;
  if (k + kAhead >= rows.size() || x.sparse() || x.column_stride != 1) return;
  const Index size = x.single ? 4 : 8;
  const char* row =
      static_cast<const char*>(x.values) + rows.index[k + kAhead] * x.row_stride * size;
  const Index bytes = std::min(x.columns * size, kMostBytes);
  for (Index at = 0; at < bytes; at += 64) prefetch(row + at);
  prefetch(row + bytes);
}

template <class T>
struct PackedChunk : Chunk {
  PackedChunk(const Encoding& encoding, Rows rows) : Chunk(rows) {
    const Index width = encoding.common_count;
    const bool walks = encoding.walks<T>();
    dense = Buffer<T>(walks ? width : width * rows.size());
    Index used = 0;
    for (Index s = 0; s < rows.size(); ++s) {
      T* row = dense.data() + (walks ? 0 : s * width);
      double squares;
      prefetch_ahead_of(rows, s);
      bias[s] = static_cast<T>(encoding.encode(*rows.matrix, rows.index[s], row, rare, squares));
      largest_bias = std::max(largest_bias, std::abs(bias[s]));
      rare_offsets[s + 1] = std::ssize(rare);
      if (!walks) continue;
      common.resize(std::max(std::ssize(common), used + width));
      for (Index j = 0; j < width; ++j) {
        common[used] = {static_cast<std::int32_t>(j), row[j]};
        used += row[j] != 0;
      }
      common_offsets[s + 1] = used;
    }
  }

  Buffer<T> dense;                     // the common features, row by row, unless they are walked
  std::vector<Entry<T>> common, rare;  // non-zeros, row by row
  Index common_offsets[kChunk + 1] = {}, rare_offsets[kChunk + 1] = {};
  T bias[kChunk], largest_bias = 0;
};

// For each rare feature, the targets of a page that have it. Features share buckets when there are
// more of them than entries, so the size does not depend on the number of columns.
template <class T>
class InvertedIndex {
 public:
  InvertedIndex() = default;
  InvertedIndex(const std::vector<Entry<T>>& entries, const std::vector<Index>& offsets,
                Index columns)
      : mask_(std::bit_ceil<std::size_t>(std::min(columns, 2 * std::ssize(entries))) - 1),
        starts_(mask_ + 3, 0),
        postings_(std::ssize(entries)) {
    for (const auto& entry : entries) ++starts_[(entry.index & mask_) + 2];
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    for (std::int32_t target = 0; target + 1 < std::ssize(offsets); ++target) {
      for (Index k = offsets[target]; k < offsets[target + 1]; ++k) {
        const auto [feature, value] = entries[k];
        postings_[starts_[(feature & mask_) + 1]++] = {feature, target, value};
      }
    }
  }

  // out[target] += overlap, for every target that shares a feature with these entries.
  template <Term term>
  void add_overlaps(const Entry<T>* entry, const Entry<T>* end, T* out) const {
    for (; entry < end; ++entry) {
      const auto [feature, value] = *entry;
      const Index bucket = feature & mask_;
      for (Index k = starts_[bucket], last = starts_[bucket + 1]; k < last; ++k) {
        const Posting& p = postings_[k];
        if (p.feature != feature) continue;
        out[p.target] = simd::add_overlap<term, T>(out[p.target], p.value, value);
      }
    }
  }

 private:
  struct Posting {
    std::int32_t feature, target;
    T value;
  };
  Index mask_ = 0;
  Buffer<Index> starts_;
  Buffer<Posting> postings_;
};

template <class T>
class PackedPage : public Page<T> {
 public:
  PackedPage(const Encoding& encoding, Rows rows)
      : encoding_(encoding),
        rows_(rows),
        strips_(round_up(rows.size(), ops_.strip) * encoding.common_count),
        bias_(round_up(rows.size(), ops_.strip), T(0)),
        squares_(rows.size()) {
    const Index width = encoding.common_count, stride = round_up(width, ops_.lanes);
    Buffer<T> staged(ops_.lanes * stride, T(0));
    std::vector<Entry<T>> rare;
    for (Index first = 0; first < bias_.size(); first += ops_.lanes) {
      for (Index t = first; t < std::min(first + ops_.lanes, rows.size()); ++t) {
        T* row = staged.data() + (t - first) * stride;
        prefetch_ahead_of(rows, t);
        bias_[t] =
            static_cast<T>(encoding.encode(*rows.matrix, rows.index[t], row, rare, squares_[t]));
        if (encoding.has_rare()) rare_offsets_.push_back(std::ssize(rare));
        if (encoding.link == simd::Link::exp2 && -bias_[t] > kLarge / 8) large_.push_back(t);
      }
      const Index lane = first % ops_.strip;
      ops_.pack(staged.data(), stride, width, strips_.data() + (first - lane) * width + lane);
    }
    if (encoding.has_rare()) index_ = InvertedIndex<T>(rare, rare_offsets_, encoding.columns);
  }

  void compute(const Chunk& any, Index first, simd::Tile<T> tile) const override {
    const auto& chunk = static_cast<const PackedChunk<T>&>(any);
    const bool rare = encoding_.has_rare();
    if (rare) start_with_rare(chunk, tile);
    const Term term = encoding_.common_term<T>();
    const Index features = encoding_.common_count;
    for (Index t = 0; t < tile.width; t += ops_.strip) {
      const simd::Tile<T> part{tile.rows, tile.count, tile.column + t,
                               std::min(ops_.strip, tile.width - t)};
      const T* strip = strips_.data() + (first + t) * features;
      if (!encoding_.walks<T>()) {
        ops_.dense(term, strip, chunk.dense.data(), features, rare, part);
      } else if (t % (2 * ops_.strip) == 0) {
        ops_.walk(term, strip, features, chunk.common.data(), chunk.common_offsets, rare,
                  {tile.rows, tile.count, part.column, std::min(2 * ops_.strip, tile.width - t)});
      }
      const auto repairs = find_cancellations(chunk, first + t, part);
      ops_.finish(encoding_.link, encoding_.degree, &bias_[first + t], chunk.bias, part);
      for (const auto& [place, value] : repairs) *place = value;
    }
  }

  double roughness(Index t) const override {
    const double size = squares_[t];
    if (encoding_.link != simd::Link::exp2) return std::pow(1 + size, encoding_.degree / 2.0);
    // The exponent's error grows with the sums that cancel in it, and with the rounding of each
    // coordinate where differences are taken.
    const double terms = encoding_.common_entries + encoding_.rare_entries;
    const double coordinates = std::sqrt(encoding_.term == Term::square ? size : size * terms);
    return (1 + std::sqrt(terms) / 8) * (2 + 2 * std::abs(bias_[t]) + coordinates);
  }

  // Adding a zero is exact, and a dense tile sums a block of features at a time.
  double additions(Index t) const override {
    const Index features = encoding_.common_count, lane = t % ops_.strip;
    Index count = encoding_.has_rare() ? rare_offsets_[t + 1] - rare_offsets_[t] : 0;
    if (!encoding_.walks<T>()) {
      count += std::min(features, simd::kFeatureBlock) + features / simd::kFeatureBlock;
    } else {
      const T* values = strips_.data() + (t - lane) * features + lane;
      for (Index j = 0; j < features; ++j) count += values[j * ops_.strip] != 0;
    }
    return static_cast<double>(count);
  }

  double norm(Index t) const override {
    const double biases = 2 * std::abs(bias_[t]);
    if (encoding_.link != simd::Link::exp2) return std::sqrt(squares_[t] + biases);
    const bool by_difference = !encoding_.walks<T>() && encoding_.common_term<T>() != Term::product;
    return std::sqrt(biases + (by_difference ? 8 : 1));
  }

 private:
  static constexpr double kLarge = Encoding::kLargeBias<T>;

  // With rare features the tile is the whole page.
  void start_with_rare(const PackedChunk<T>& chunk, simd::Tile<T> tile) const {
    simd::with_term(encoding_.term, [&]<Term term>() {
      for (Index s = 0; s < tile.count; ++s) {
        T* out = tile.rows[s] + tile.column;
        std::fill_n(out, bias_.size(), T(0));
        const Entry<T>* entries = chunk.rare.data();
        index_.template add_overlaps<term>(entries + chunk.rare_offsets[s],
                                           entries + chunk.rare_offsets[s + 1], out);
      }
    });
  }

  // Two rows that are far from the centre but perhaps near each other lose their distance to
  // cancellation. Returns the right values for such pairs in a tile of sums.
  std::vector<std::pair<T*, T>> find_cancellations(const PackedChunk<T>& chunk, Index first,
                                                   simd::Tile<T> tile) const {
    std::vector<std::pair<T*, T>> repairs;
    if (large_.empty() || chunk.largest_bias < kLarge / 8) return repairs;
    constexpr T kNegligible = sizeof(T) == 4 ? -30 : -60;  // as a power of two
    for (auto t = std::ranges::lower_bound(large_, first);
         t != large_.end() && *t < first + tile.width; ++t) {
      if (std::max(-bias_[*t], chunk.largest_bias) <= kLarge) continue;
      for (Index s = 0; s < tile.count; ++s) {
        if (std::max(-bias_[*t], -chunk.bias[s]) <= kLarge) continue;
        T* sum = tile.rows[s] + tile.column + (*t - first);
        const T biases = bias_[*t] + chunk.bias[s];
        if (*sum + biases < kNegligible + biases * 256 * std::numeric_limits<T>::epsilon())
          continue;
        const double exact = encoding_.exact_sum(*rows_.matrix, rows_.index[*t], *chunk.rows.matrix,
                                                 chunk.rows.index[s]);
        repairs.emplace_back(sum, exact < kNegligible ? T(0) : static_cast<T>(std::exp2(exact)));
      }
    }
    return repairs;
  }

  const simd::TileOps<T>& ops_ = simd::ops<simd::TileOps<T>>();
  const Encoding& encoding_;
  const Rows rows_;
  Buffer<T> strips_, bias_;
  Buffer<double> squares_;
  std::vector<Index> rare_offsets_{0};  // where each target's rare features began
  InvertedIndex<T> index_;
  std::vector<Index> large_;  // the targets that can be near a row with a large bias
};

template <class T>
class PackedKernel : public Kernel<T> {
 public:
  explicit PackedKernel(const Encoding& encoding) : encoding_(encoding) {
    const double cycles = encoding.cycles<T>() + encoding.link_cycles<T>();
    const Index fitting = kPageBytes / Index{sizeof(T)} / (encoding.common_count + 1);
    this->costs = {
        .value = nanoseconds_per_value<T>(cycles) + 2 * encoding.rare_matches +
                 1.4 * encoding.has_rare(),
        .row = 20 + encoding.common_count / 2.0 + 10 * encoding.rare_entries,
        .bytes = std::lround(sizeof(T) * (2 + encoding.common_count + 4 * encoding.rare_entries)),
        .page = encoding.has_rare() ? 2048 : std::clamp<Index>(fitting, kRowPadding, 1024),
        .whole_pages = encoding.has_rare()};
    this->symmetric = encoding.term != Term::chi;
  }

  std::unique_ptr<Chunk> chunk(Rows rows) const override {
    return std::make_unique<PackedChunk<T>>(encoding_, rows);
  }
  std::unique_ptr<Page<T>> page(Rows rows) const override {
    return std::make_unique<PackedPage<T>>(encoding_, rows);
  }

 private:
  const Encoding& encoding_;
};

}  // namespace

template <class T>
std::unique_ptr<Kernel<T>> make_packed_kernel(const Encoding& encoding) {
  return std::make_unique<PackedKernel<T>>(encoding);
}

template std::unique_ptr<Kernel<float>> make_packed_kernel(const Encoding&);
template std::unique_ptr<Kernel<double>> make_packed_kernel(const Encoding&);

}  // namespace fastsvm
