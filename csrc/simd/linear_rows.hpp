// For linear_impl.cpp only: products with one row, for every storage type.
#pragma once

#include "simd/linear.hpp"
#include "simd/vector.hpp"

namespace fastsvm::simd {
namespace {

using Doubles = Vector<double>;
constexpr Index kWidth = kLanes<double>;

// One problem works on doubles, and a bundle on as many vectors as it fills.
template <Index Problems>
using Lane = std::conditional_t<Problems == 1, double, Doubles>;
template <Index Problems>
constexpr Index kParts = Problems == 1 ? 1 : kBundle / kWidth;

template <class T, class V>
T load(const V* from) {
  if constexpr (std::is_same_v<T, double>) {
    return *from;
  } else if constexpr (std::is_same_v<V, double>) {
    return Doubles::load_unaligned(from);
  } else {
    alignas(64) double wide[kWidth];  // compiles to one conversion
    for (Index k = 0; k < kWidth; ++k) wide[k] = from[k];
    return Doubles::load_aligned(wide);
  }
}
inline void store(double* to, double value) { *to = value; }
inline void store(double* to, Doubles value) { value.store_unaligned(to); }

// std::fma is a slow library call where the instruction is missing.
inline double madd(double a, double b, double c) { return a * b + c; }
inline Doubles madd(Doubles a, Doubles b, Doubles c) { return xsimd::fma(a, b, c); }

// GCC takes a function that only prefetches for one without effect, and drops the calls to it.
#ifdef __GNUC__
#define FASTSVM_FETCHER [[gnu::always_inline]] inline
#else
#define FASTSVM_FETCHER inline
#endif

FASTSVM_FETCHER void fetch_range(const void* start, Index bytes) {
  if (bytes > 1024) bytes = 1024;  // the hardware follows a long row by itself
  for (Index k = 0; k < bytes + 63; k += 64) prefetch(static_cast<const char*>(start) + k);
}

template <class V>
double dense_dot(const V* x, const double* w, Index size) {
  Doubles sum[] = {0.0, 0.0, 0.0, 0.0};  // as many chains as hide a multiply-add's latency
  Index j = 0;
  const auto take = [&](Doubles& chain) {
    chain = madd(load<Doubles>(x + j), load<Doubles>(w + j), chain);
    j += kWidth;
  };
  while (j + 4 * kWidth <= size) {
    for (Doubles& chain : sum) take(chain);
  }
  while (j + kWidth <= size) take(sum[0]);
  double rest = 0;
  for (; j < size; ++j) rest += x[j] * w[j];
  return xsimd::reduce_add((sum[0] + sum[1]) + (sum[2] + sum[3])) + rest;
}

template <class V>
void dense_axpy(double a, const V* x, double* w, Index size) {
  Index j = 0;
  for (; j + kWidth <= size; j += kWidth) {
    store(w + j, madd(Doubles(a), load<Doubles>(x + j), load<Doubles>(w + j)));
  }
  for (; j < size; ++j) w[j] += a * x[j];
}

// I is the type of a sparse matrix's indices, or void for a dense one.
template <class V, class I>
struct Row {
  static constexpr bool dense = std::is_void_v<I>;
  const V* values;
  const I* indices = nullptr;
  Index size;
  Index intercept = -1;  // its column
  double bias = 0;

  Row(const RowView& rows, Index i) {
    const Index sample = rows.samples ? rows.samples[i] : i;
    values = static_cast<const V*>(rows.x.values);
    if constexpr (dense) {
      values += sample * rows.x.row_stride;
      size = rows.x.columns;
    } else {
      const I* offsets = static_cast<const I*>(rows.x.offsets) + sample;
      values += offsets[0];
      indices = static_cast<const I*>(rows.x.indices) + offsets[0];
      size = offsets[1] - offsets[0];
    }
    if (rows.intercepts == 0) return;
    intercept = rows.x.columns + (rows.group ? rows.group[i] : 0);
    bias = rows.sign ? rows.sign[i] * rows.bias : rows.bias;
  }

  Index column(Index k) const {
    if constexpr (dense) {
      return k;
    } else {
      return indices[k];
    }
  }

  FASTSVM_FETCHER void fetch_entries() const {
    fetch_range(values, size * sizeof(V));
    if constexpr (!dense) fetch_range(indices, size * sizeof(I));
  }

  template <Index Problems>
  void dot(const double* w, double* out) const {
    using T = Lane<Problems>;
    if constexpr (dense && Problems == 1) {
      *out = dense_dot(values, w, size) + (intercept < 0 ? 0 : bias * w[intercept]);
    } else {
      constexpr Index parts = kParts<Problems>, chains = parts > 2 ? 1 : Problems == 1 ? 2 : 4;
      T sum[chains][parts];
      for (auto& chain : sum) {
        for (T& part : chain) part = T(0.0);
      }
      const auto take = [&](T* chain, Index j, double value) {
        for (Index p = 0; p < parts; ++p) {
          chain[p] = madd(T(value), load<T>(w + j * Problems + p * kWidth), chain[p]);
        }
      };
      Index k = 0;
      for (; k + chains <= size; k += chains) {
        for (Index c = 0; c < chains; ++c) take(sum[c], column(k + c), values[k + c]);
      }
      for (; k < size; ++k) take(sum[0], column(k), values[k]);
      if (intercept >= 0) take(sum[chains - 1], intercept, bias);
      for (Index p = 0; p < parts; ++p) {
        for (Index c = 1; c < chains; ++c) sum[0][p] += sum[c][p];
        store(out + p * kWidth, sum[0][p]);
      }
    }
  }

  template <Index Problems>
  void add(const double* coef, double* w) const {
    using T = Lane<Problems>;
    T scale[kParts<Problems>];
    for (Index p = 0; p < kParts<Problems>; ++p) scale[p] = load<T>(coef + p * kWidth);
    const auto give = [&](Index j, double value) {
      for (Index p = 0; p < kParts<Problems>; ++p) {
        double* to = w + j * Problems + p * kWidth;
        store(to, madd(T(value), scale[p], load<T>(to)));
      }
    };
    if constexpr (dense && Problems == 1) {
      dense_axpy(*coef, values, w, size);
    } else {
      for (Index k = 0; k < size; ++k) give(column(k), values[k]);
    }
    if (intercept >= 0) give(intercept, bias);
  }

  double norm() const {
    Doubles sum(0.0);
    double rest = bias * bias;
    Index k = 0;
    for (; k + kWidth <= size; k += kWidth) {
      const Doubles x = load<Doubles>(values + k);
      sum = madd(x, x, sum);
    }
    for (; k < size; ++k) rest += double{values[k]} * values[k];
    return xsimd::reduce_add(sum) + rest;
  }
};

// Calls f(k, row) for the k-th pick. Scattered dense rows are fetched early.
template <class R, class F>
void for_picks(const RowView& shared, Picks picks, F&& f) {
  constexpr Index kAhead = 4;
  const RowView rows = shared;  // a local copy, which stores through a double* cannot alias
  const bool scattered = R::dense && (picks.list || rows.samples);
  const auto at = [&](Index k) { return R(rows, picks.list ? picks.list[k] : k); };
  for (Index k = picks.first; k < picks.last; ++k) {
    if (scattered && k + kAhead < picks.last) at(k + kAhead).fetch_entries();
    f(k - picks.first, at(k));
  }
}

// Before the k-th listed row is used, fetches a later row and the offset of a still later one.
template <class R>
FASTSVM_FETCHER void fetch_ahead(const RowView& rows, const Index* list, Index k, Index last) {
  if (k + 12 >= last) return;
  if constexpr (!R::dense) {
    const Index far = rows.samples ? rows.samples[list[k + 12]] : list[k + 12];
    prefetch(static_cast<decltype(R::indices)>(rows.x.offsets) + far);
  }
  R(rows, list[k + 4]).fetch_entries();
}

template <class R>
double dot_ahead(const RowView& rows, const Index* list, Index count, const double* w) {
  fetch_ahead<R>(rows, list, 0, count);
  double result;
  R(rows, *list).template dot<1>(w, &result);
  return result;
}

template <class R>
void add_twice(const RowView& rows, Index i, double p, double* v, double q, double* u) {
  const R a(rows, i);
  const auto give = [&](Index j, double value) {
    v[j] += p * value;
    u[j] += q * value;
  };
  if constexpr (R::dense) {
    dense_axpy(p, a.values, v, a.size);
    dense_axpy(q, a.values, u, a.size);
  } else {
    for (Index k = 0; k < a.size; ++k) give(a.indices[k], a.values[k]);
  }
  if (a.intercept >= 0) give(a.intercept, a.bias);
}

// A loop over a short sparse row spends most of its time on mispredicting its own end. So the
// products of many consecutive rows are formed in one loop, and then each row's are summed under a
// mask. Returns the first row that it left undone, because it is long.
template <class R>
Index short_dots(const RowView& shared, Index first, Index last, const double* w, double* out) {
  constexpr Index kEntries = 1024, kRows = 32, kSpan = 4 * kWidth;
  static constexpr double kCount[] = {0, 1, 2, 3, 4, 5, 6, 7};
  const RowView rows = shared;
  const Doubles place = load<Doubles>(kCount);
  double products[kEntries + kSpan];
  for (; first + kRows <= last; first += kRows) {
    const R top(rows, first), bottom(rows, first + kRows - 1);
    const Index entries = bottom.values + bottom.size - top.values;
    if (entries > kEntries) break;
    for (Index k = 0; k < entries; ++k) products[k] = top.values[k] * w[top.indices[k]];
    for (Index k = 0; k < kSpan; k += kWidth) store(products + entries + k, Doubles(0.0));
    for (Index i = first; i < first + kRows; ++i) {
      const R a(rows, i);
      const double* own = products + (a.values - top.values);
      Doubles sum(0.0), left(static_cast<double>(a.size));
      Index k = 0;
      do {
        for (Index part = 0; part < 4; ++part, k += kWidth, left -= double{kWidth}) {
          sum += xsimd::select(place < left, load<Doubles>(own + k), Doubles(0.0));
        }
      } while (k < a.size);
      *out++ = xsimd::reduce_add(sum) + (a.intercept < 0 ? 0 : a.bias * w[a.intercept]);
    }
  }
  return first;
}

template <class R, Index Problems>
void dots(const RowView& rows, Picks picks, const double* w, double* out) {
  if constexpr (!R::dense && Problems == 1) {
    while (!picks.list && !rows.samples && picks.last - picks.first > 64) {
      const Index done = short_dots<R>(rows, picks.first, picks.last, w, out);
      const Index next = done + 32 < picks.last ? done + 32 : picks.last;
      dots<R, 1>(rows, {nullptr, done, next}, w, out + (done - picks.first));
      out += next - picks.first;
      picks.first = next;
    }
  }
  for_picks<R>(rows, picks,
               [&](Index k, const R& a) { a.template dot<Problems>(w, out + k * Problems); });
}

template <class R, Index Problems>
void add(const RowView& rows, Picks picks, const double* coef, double* w) {
  for_picks<R>(rows, picks,
               [&](Index k, const R& a) { a.template add<Problems>(coef + k * Problems, w); });
}

template <class R>
void norms(const RowView& rows, Picks picks, double* out) {
  for_picks<R>(rows, picks, [&](Index k, const R& a) { out[k] = a.norm(); });
}

}  // namespace
}  // namespace fastsvm::simd
