#include <type_traits>

#include "simd/tile.hpp"
#include "simd/vector.hpp"

namespace fastsvm::simd {
namespace {

template <class T>
constexpr Index kStrip = kStripVectors * kLanes<T>;

// Calls f.operator()<V>() with the number of vectors that `width` needs, at most a strip's.
template <class T, class F>
XSIMD_INLINE void with_vectors(Index width, F&& f) {
  if (width > 2 * kLanes<T>) return f.template operator()<4>();
  if (width > kLanes<T>) return f.template operator()<2>();
  f.template operator()<1>();
}

template <Term term, int R, int V, class T>
FASTSVM_FLATTEN void dense_tile(const T* strip, const T* sources, Index stride, Index features,
                                bool add, T* const* rows, Index column) {
  Vector<T> sum[R][V];
  unrolled<R>([&](auto r) { unrolled<V>([&](auto v) { sum[r][v] = T(0); }); });
  for (Index j = 0; j < features; ++j, strip += kStrip<T>) {
    Vector<T> x[V];
    unrolled<V>([&](auto v) { x[v] = Vector<T>::load_aligned(strip + v * kLanes<T>); });
    unrolled<R>([&](auto r) {
      const Vector<T> z(sources[r * stride + j]);
      unrolled<V>([&](auto v) { sum[r][v] = add_term<term, T>(sum[r][v], x[v], z); });
    });
  }
  unrolled<R>([&](auto r) {
    T* out = rows[r] + column;
    if (add) unrolled<V>([&](auto v) { sum[r][v] += xsimd::load_unaligned(out + v * kLanes<T>); });
    unrolled<V>([&](auto v) { sum[r][v].store_unaligned(out + v * kLanes<T>); });
  });
}

template <class T>
void dense(Term which, const T* strip, const T* sources, Index features, bool add, Tile<T> tile) {
  with_term(which, [&]<Term term>() {
    with_vectors<T>(tile.width, [&]<int V>() {
      constexpr int R = term == Term::product ? kTileRows : kTileRows * 2 / 3;
      Index j = 0;
      do {
        const Index block = features - j < kFeatureBlock ? features - j : kFeatureBlock;
        Index s = 0;
        const auto tiles_of = [&]<int rows>() {
          for (; s + rows <= tile.count; s += rows) {
            dense_tile<term, rows, V>(strip + j * kStrip<T>, sources + s * features + j, features,
                                      block, add || j > 0, tile.rows + s, tile.column);
          }
        };
        tiles_of.template operator()<R>();
        tiles_of.template operator()<1>();
      } while ((j += kFeatureBlock) < features);
    });
  });
}

template <class T>
FASTSVM_FLATTEN void walk(Term which, const T* strip, Index features, const Entry<T>* entries,
                          const Index* offsets, bool add, Tile<T> tile) {
  const T* const strips[] = {strip, strip + features * kStrip<T>};
  with_term(which, [&]<Term term>() {
    const auto run = [&]<int V>() {
      for (Index s = 0; s < tile.count; ++s) {
        Vector<T> sum[V];
        unrolled<V>([&](auto v) { sum[v] = T(0); });
        // One chain in the order of the features, so that source and target can swap.
        const Entry<T>* const end = entries + offsets[s + 1];
        for (const Entry<T>* e = entries + offsets[s]; e < end; ++e) {
          const Index place = e->index * kStrip<T>;
          const Vector<T> z(e->value);
          unrolled<V>([&](auto v) {
            const T* x = strips[v / kStripVectors] + place + v % kStripVectors * kLanes<T>;
            sum[v] = add_overlap<term, T>(sum[v], xsimd::load_aligned(x), z);
          });
        }
        T* out = tile.rows[s] + tile.column;
        if (add) unrolled<V>([&](auto v) { sum[v] += xsimd::load_unaligned(out + v * kLanes<T>); });
        unrolled<V>([&](auto v) { sum[v].store_unaligned(out + v * kLanes<T>); });
      }
    };
    if (tile.width > kStrip<T>) return run.template operator()<2 * kStripVectors>();
    with_vectors<T>(tile.width, run);
  });
}

// x = 2^x for x <= 0, to about an ulp. With x = k + f and |f| <= 1/2, a minimax polynomial gives
// 2^f, and k is added to its exponent. Results too small to matter never become subnormal.
// The N vectors advance together, since each is one long chain of dependent operations.
template <int N, class T>
XSIMD_INLINE void exp2(Vector<T> (&x)[N]) {
  constexpr bool single = std::is_same_v<T, float>;
  using Bits = std::conditional_t<single, std::uint32_t, std::uint64_t>;
  constexpr int mantissa = single ? 23 : 52;
  constexpr T least = single ? -80 : -900, shifter = T(3) * T(Bits{1} << (mantissa - 1));
  Vector<T> k[N], f[N], p[N];
  unrolled<N>([&](auto v) { f[v] = xsimd::max(x[v], Vector<T>(least)); });
  unrolled<N>([&](auto v) { k[v] = f[v] + shifter; });  // an integer, in the low bits
  unrolled<N>([&](auto v) { f[v] -= k[v] - shifter; });
  const auto horner = [&](T first, auto... rest) {
    unrolled<N>([&](auto v) { p[v] = first; });
    for (const T coefficient : {rest...}) {
      unrolled<N>([&](auto v) { p[v] = xsimd::fma(p[v], f[v], Vector<T>(coefficient)); });
    }
  };
  if constexpr (single) {
    horner(1.32647198e-3f, 9.67151315e-3f, 5.55073377e-2f, 0.240222421f, 0.693146978f, 1.f);
  } else {
    horner(7.0381807948494925e-09, 1.0208323323363825e-07, 1.3215653591867136e-06,
           1.5252659425807206e-05, 0.00015403529994240965, 0.0013333558225803934,
           0.009618129107983153, 0.05550410866448179, 0.240226506959091, 0.6931471805599492, 1.);
  }
  unrolled<N>([&](auto v) {
    const auto exponent = xsimd::bitwise_cast<Bits>(k[v]) << mantissa;
    const auto result = xsimd::bitwise_cast<T>(xsimd::bitwise_cast<Bits>(p[v]) + exponent);
    x[v] = single ? result : xsimd::select(x[v] > least, result, Vector<T>(0));
  });
}

template <int N, class T>
XSIMD_INLINE void tanh(Vector<T> (&x)[N]) {
  Vector<T> e[N];  // exp(-2|x|)
  unrolled<N>([&](auto v) { e[v] = xsimd::abs(x[v]) * T(-2.8853900817779268); });
  exp2(e);
  unrolled<N>([&](auto v) { x[v] = xsimd::copysign((T(1) - e[v]) / (T(1) + e[v]), x[v]); });
}

template <int N, class T>
XSIMD_INLINE void power(Vector<T> (&x)[N], int degree) {
  Vector<T> square[N];
  unrolled<N>([&](auto v) { square[v] = x[v]; });
  if (degree % 2 == 0) unrolled<N>([&](auto v) { x[v] = T(1); });
  for (int rest = degree / 2; rest > 0; rest /= 2) {
    unrolled<N>([&](auto v) { square[v] *= square[v]; });
    if (rest % 2) unrolled<N>([&](auto v) { x[v] *= square[v]; });
  }
}

template <class T>
FASTSVM_FLATTEN void finish(Link link, int degree, const T* target_bias, const T* source_bias,
                            Tile<T> tile) {
  const auto apply = [&](auto function) {
    with_vectors<T>(tile.width, [&]<int V>() {
      const auto rows_from = [&]<int R>(Index s) {
        Vector<T> x[R * V];
        T* rows[R];
        unrolled<R>([&](auto r) { rows[r] = tile.rows[s + r] + tile.column; });
        unrolled<R * V>([&](auto k) {
          const Index t = k % V * kLanes<T>;
          x[k] = xsimd::load_unaligned(rows[k / V] + t) +
                 (xsimd::load_aligned(target_bias + t) + source_bias[s + k / V]);
        });
        function(x);
        unrolled<R * V>([&](auto k) { x[k].store_unaligned(rows[k / V] + k % V * kLanes<T>); });
      };
      constexpr int R = 2;
      Index s = 0;
      for (; s + R <= tile.count; s += R) rows_from.template operator()<R>(s);
      if (s < tile.count) rows_from.template operator()<1>(s);
    });
  };
  if (link == Link::exp2) return apply([](auto& x) { exp2(x); });
  if (link == Link::tanh) return apply([](auto& x) { tanh(x); });
  apply([degree](auto& x) { power(x, degree); });
}

template <class T>
FASTSVM_FLATTEN void accumulate(const T* const* rows, const Entry<T>* terms, Index count,
                                Index width, double* out) {
  for (Index t = 0; t < width; t += kStrip<T>) {
    with_vectors<T>(width - t, [&]<int V>() {
      Vector<T> sum[V], odd[V];  // two chains hide the latency of addition
      unrolled<V>([&](auto v) { sum[v] = odd[v] = T(0); });
      const auto add = [&](Vector<T>(&chain)[V], Entry<T> term) {
        const T* x = rows[term.index] + t;
        const Vector<T> z(term.value);
        unrolled<V>([&](auto v) {
          chain[v] = xsimd::fma(xsimd::load_unaligned(x + v * kLanes<T>), z, chain[v]);
        });
      };
      for (Index s = 0; s + 1 < count; s += 2) add(sum, terms[s]), add(odd, terms[s + 1]);
      if (count % 2) add(sum, terms[count - 1]);
      unrolled<V>([&](auto v) { sum[v] += odd[v]; });
      alignas(64) T sums[V * kLanes<T>];
      unrolled<V>([&](auto v) { sum[v].store_aligned(sums + v * kLanes<T>); });
      if (width - t >= V * kLanes<T>) {
        for (Index k = 0; k < V * kLanes<T>; ++k) out[t + k] += sums[k];
      } else {
        for (Index k = 0; k < width - t; ++k) out[t + k] += sums[k];
      }
    });
  }
}

// The processor fetches ahead along only a few rows at once, so the two chains of `accumulate`
// wait in the first-level cache while groups of rows pass.
template <class T>
FASTSVM_FLATTEN void stream(const T* const* rows, const Entry<T>* terms, Index count, Index width,
                            double* out) {
  constexpr Index kSpan = 4096;
  alignas(64) T chains[2][kSpan + 256];
  for (Index first = 0; first < width; first += kSpan) {
    const Index span = width - first < kSpan ? width - first : kSpan;
    for (Index t = 0; t < span; t += kLanes<T>) {
      unrolled<2>([&](auto c) { Vector<T>(0).store_aligned(chains[c] + t); });
    }
    Index s = 0;
    const auto groups_of = [&]<int R>() {
      for (; s + R <= count; s += R) {
        const T* row[R];
        Vector<T> z[R];
        unrolled<R>([&](auto r) {
          row[r] = rows[terms[s + r].index] + first;
          z[r] = terms[s + r].value;
        });
        for (Index t = 0; t < span; t += kLanes<T>) {
          Vector<T> sum[2];
          unrolled<2>([&](auto c) { sum[c] = xsimd::load_aligned(chains[c] + t); });
          unrolled<R>([&](auto r) {
            sum[r % 2] = xsimd::fma(xsimd::load_unaligned(row[r] + t), z[r], sum[r % 2]);
          });
          unrolled<2>([&](auto c) { sum[c].store_aligned(chains[c] + t); });
        }
      }
    };
    groups_of.template operator()<8>();
    groups_of.template operator()<2>();
    groups_of.template operator()<1>();
    for (Index t = 0; t < span; ++t) out[first + t] += chains[0][t] + chains[1][t];
  }
}

template <class T, class Input>
FASTSVM_FLATTEN double standardise(const Input* __restrict x, const double* __restrict centre,
                                   double scale, Index n, T* __restrict out) {
  for (Index j = 0; j < n; ++j) out[j] = static_cast<T>((x[j] - centre[j]) * scale);
  constexpr Index L = kLanes<double>;
  Vector<double> sums[4] = {0, 0, 0, 0};
  const auto add = [&](Vector<double>& sum, Index j) {
    const auto values = Vector<double>::load_unaligned(out + j);
    sum = xsimd::fma(values, values, sum);
  };
  Index j = 0;
  for (; j + 4 * L <= n; j += 4 * L) unrolled<4>([&](auto k) { add(sums[k], j + k * L); });
  for (; j + L <= n; j += L) add(sums[0], j);
  double total = xsimd::reduce_add((sums[0] + sums[1]) + (sums[2] + sums[3]));
  for (; j < n; ++j) total += double{out[j]} * out[j];
  return total;
}

// Calls store(j, column j) for the first `width` columns of the kLanes rows that start at row(r).
template <class T, class Row, class Store>
XSIMD_INLINE void for_columns(Row row, Index width, Store store) {
  constexpr int L = kLanes<T>;
  for (Index j = 0; j < width; j += L) {
    Vector<T> block[L];
    unrolled<L>([&](auto r) { block[r] = xsimd::load_aligned(row(r) + j); });
#ifdef __AVX512F__
    // xsimd has no quick transpose here. It is log2(L) perfect shuffles.
    for (int step = 1; step < L; step *= 2) {
      Vector<T> next[L];
      unrolled<L / 2>([&](auto r) {
        next[2 * r] = xsimd::zip_lo(block[r], block[r + L / 2]);
        next[2 * r + 1] = xsimd::zip_hi(block[r], block[r + L / 2]);
      });
      unrolled<L>([&](auto r) { block[r] = next[r]; });
    }
#else
    xsimd::transpose(block, block + L);
#endif
    unrolled<L>([&](auto r) {
      if (j + r < width) store(j + r, block[r]);
    });
  }
}

template <class T>
FASTSVM_FLATTEN void transpose(const T* const* from, Index from_column, Index width, T* const* to,
                               Index to_column) {
  for_columns<T>([=](Index r) { return from[r] + from_column; }, width,
                 [=](Index j, Vector<T> column) { column.store_aligned(to[j] + to_column); });
}

template <class T>
FASTSVM_FLATTEN void pack(const T* rows, Index stride, Index features, T* strip) {
  for_columns<T>([=](Index r) { return rows + r * stride; }, features,
                 [=](Index j, Vector<T> column) { column.store_aligned(strip + j * kStrip<T>); });
}

template <class T>
constexpr TileOps<T> kOps{kLanes<T>,
                          kStrip<T>,
                          dense<T>,
                          walk<T>,
                          finish<T>,
                          accumulate<T>,
                          stream<T>,
                          standardise<T, float>,
                          standardise<T, double>,
                          transpose<T>,
                          pack<T>};

}  // namespace

FASTSVM_PROVIDE(TileOps<float>, kOps<float>)
FASTSVM_PROVIDE(TileOps<double>, kOps<double>)

}  // namespace fastsvm::simd
