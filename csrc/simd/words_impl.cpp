#include "simd/vector.hpp"
#include "simd/words.hpp"

// These two instructions are newer than the rest of the AVX-512 level. Writing them in assembly
// keeps the compiler from using their extensions anywhere else.
#if defined(__AVX512BW__) && defined(__GNUC__)
#define FASTSVM_BYTES_AND_BITS
#endif

namespace fastsvm::simd {
namespace {

using Words = Vector<std::int32_t>;
constexpr Index kWordStrip = kStripVectors * kLanes<float>;

WordFormat format([[maybe_unused]] int largest) {
#ifdef FASTSVM_BYTES_AND_BITS
  if (largest == 1 && __builtin_cpu_supports("avx512vpopcntdq")) return {1, 0.8, 0};
  if (__builtin_cpu_supports("avx512vnni")) return {8, 0.5, 0x80808080};
#endif
#ifdef FASTSVM_X86
  return {16, 0.6, 0};
#else
  return {0, 0, 0};
#endif
}

// sum + the dot product of the features in each lane of x and z
template <int bits>
XSIMD_INLINE Words add_dot(Words sum, [[maybe_unused]] Words x, [[maybe_unused]] Words z) {
#ifdef FASTSVM_BYTES_AND_BITS
  if constexpr (bits == 1) {
    __m512i shared = x & z;
    asm("vpopcntd %0, %0" : "+v"(shared));
    return sum + Words(shared);
  }
  if constexpr (bits == 8) {
    __m512i total = sum;
    asm("vpdpbusd %2, %1, %0" : "+v"(total) : "v"(__m512i(z)), "v"(__m512i(x)));
    return total;
  }
#endif
#if defined(__AVX2__) && defined(__GNUC__)
  // Left to itself, GCC copies every sum to another register and back.
  Words::register_type total = sum, product;
  asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
      : "+v"(total), "=v"(product)
      : "v"(Words::register_type(z)), "v"(Words::register_type(x)));
  return total;
#elif defined(__AVX512BW__)
  return sum + Words(_mm512_madd_epi16(x, z));
#elif defined(__AVX2__)
  return sum + Words(_mm256_madd_epi16(x, z));
#elif defined(FASTSVM_X86)
  return sum + Words(_mm_madd_epi16(x, z));
#else
  return sum;
#endif
}

XSIMD_INLINE Words load(const Word* at) {
  return Words::load_aligned(reinterpret_cast<const std::int32_t*>(at));
}

// Turns the dot products of source `s` with the targets from `t` on into their part of the tile.
template <int V, class T>
XSIMD_INLINE void store_sums(const Words (&sum)[V], const WordTile<T>& in, Index s, Index t,
                             const Tile<T>& tile) {
  constexpr Index L = kLanes<float>;
  const T scale = in.scale;
  const int doublings = in.doublings;
  const Word* target_offset = in.target_offset + t;
  const Words own(static_cast<std::int32_t>(in.source_offset[s]));
  T* out = tile.rows[s] + tile.column + t;
  unrolled<V>([&](auto v) {
    const Words total = (sum[v] << doublings) + (load(target_offset + v * L) + own);
    if constexpr (sizeof(T) == 4) {
      (xsimd::to_float(total) * scale).store_unaligned(out + v * L);
    } else {
      alignas(64) std::int32_t totals[L];
      total.store_aligned(totals);
      for (Index k = 0; k < L; ++k) out[v * L + k] = totals[k] * scale;
    }
  });
}

// R sources from `s` on, against V vectors of targets from `t` on.
template <int bits, int R, int V, class T>
FASTSVM_FLATTEN void word_tile(const WordTile<T>& in, Index s, Index t, const Tile<T>& tile) {
  constexpr Index L = kLanes<float>;
  Words sum[R][V];
  const Word* sources[R];
  unrolled<R>([&](auto r) {
    sources[r] = in.sources[s + r];
    unrolled<V>([&](auto v) { sum[r][v] = Words(0); });
  });
  const Word* strip = in.strip + t;
  for (Index j = 0, words = in.words; j < words; ++j, strip += kWordStrip) {
    Words x[V];
    unrolled<V>([&](auto v) { x[v] = load(strip + v * L); });
    unrolled<R>([&](auto r) {
      const Words z(static_cast<std::int32_t>(sources[r][j]));
      unrolled<V>([&](auto v) { sum[r][v] = add_dot<bits>(sum[r][v], x[v], z); });
    });
  }
  unrolled<R>([&](auto r) { store_sums(sum[r], in, s + r, t, tile); });
}

template <int kStrips, class T>
FASTSVM_FLATTEN void walk_strips(const WordEntry* const* sources, const WordTile<T>& in,
                                 Tile<T> tile) {
  constexpr int V = kStrips * kStripVectors;
  const Word* const strips[] = {in.strip, in.strip + in.words * kWordStrip};
  // A group of sources passes over as much of the strip as the first-level cache holds.
  constexpr Index kGroup = 48, kBlock = 20'000 / sizeof(Word) / kWordStrip / kStrips;
  for (Index first = 0; first < tile.count; first += kGroup) {
    const Index count = tile.count - first < kGroup ? tile.count - first : kGroup;
    Words sums[kGroup][V];
    const WordEntry* next[kGroup];
    for (Index s = 0; s < count; ++s) {
      next[s] = sources[first + s];
      unrolled<V>([&](auto v) { sums[s][v] = Words(0); });
    }
    for (Index end = 0; end < in.words;) {
      end = in.words - end < kBlock ? in.words : end + kBlock;
      for (Index s = 0; s < count; ++s) {
        Words sum[V];
        unrolled<V>([&](auto v) { sum[v] = sums[s][v]; });
        const WordEntry* e = next[s];
        for (; e->place < end; ++e) {
          const Index place = e->place * kWordStrip;
          const Words z(static_cast<std::int32_t>(e->word));
          unrolled<V>([&](auto v) {
            const Word* x = strips[v / kStripVectors] + place + v % kStripVectors * kLanes<float>;
            sum[v] = add_dot<16>(sum[v], load(x), z);
          });
        }
        next[s] = e;
        unrolled<V>([&](auto v) { sums[s][v] = sum[v]; });
      }
    }
    for (Index s = 0; s < count; ++s) store_sums(sums[s], in, first + s, 0, tile);
  }
}

template <class T>
void walk(const WordEntry* const* sources, const WordTile<T>& in, Tile<T> tile) {
  (tile.width > kWordStrip ? walk_strips<2, T> : walk_strips<1, T>)(sources, in, tile);
}

template <class T>
void dots([[maybe_unused]] int bits, const WordTile<T>& in, Tile<T> tile) {
  const auto run = [&]<int B, int R, int V>() {
    for (Index t = 0; t < kWordStrip; t += V * kLanes<float>) {
      Index s = 0;
      for (; s + R <= tile.count; s += R) word_tile<B, R, V>(in, s, t, tile);
      for (; s < tile.count; ++s) word_tile<B, 1, V>(in, s, t, tile);
    }
  };
#ifdef FASTSVM_BYTES_AND_BITS
  if (bits == 1) return run.template operator()<1, 4, kStripVectors>();
  if (bits == 8) return run.template operator()<8, 6, kStripVectors>();
#endif
  // Six sources share each vector of targets, which the second-level cache can then keep up with.
  run.template operator()<16, 6, kStripVectors * kTileRows / 6>();
}

template <class T>
double round_to_levels(const T* __restrict x, Index n, double origin, double step, int largest,
                       std::uint8_t* __restrict levels) {
  using V = Vector<double>;
  constexpr Index L = kLanes<double>, kBlock = 64;
  V worst(0);
  for (Index first = 0; first < n; first += kBlock) {
    const Index count = n - first < kBlock ? n - first : kBlock;
    alignas(64) double block[kBlock];
    for (Index k = 0; k < count; ++k) block[k] = x[first + k];
    for (Index k = count; k % L != 0; ++k) block[k] = origin;
    for (Index k = 0; k < count; k += L) {
      const V place = (V::load_aligned(block + k) - origin) * (1 / step);
      const V level = xsimd::clip(place + 0x1.8p52 - 0x1.8p52, V(0), V(largest));
      const V distance = xsimd::abs(place - level);
      worst = xsimd::max(worst, xsimd::select(distance < 1.0, distance, V(1)));  // NaN is far
      xsimd::select(distance < 1.0, level, V(0)).store_aligned(block + k);
    }
    for (Index k = 0; k < count; ++k) {
      levels[first + k] = static_cast<std::uint8_t>(static_cast<std::int32_t>(block[k]));
    }
  }
  return xsimd::reduce_max(worst);
}

}  // namespace

FASTSVM_PROVIDE(WordOps<float>, {format, dots<float>, walk<float>, round_to_levels<float>})
FASTSVM_PROVIDE(WordOps<double>, {format, dots<double>, walk<double>, round_to_levels<double>})

}  // namespace fastsvm::simd
