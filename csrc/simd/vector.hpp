// For *_impl.cpp only. Those files keep their code in an unnamed namespace and use no standard
// containers, so that no function compiled for one level can be called at another.
#pragma once

// GCC 12 warns about the deliberately undefined registers in its own AVX-512 header.
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#include <xsimd/xsimd.hpp>
#pragma GCC diagnostic pop
#else
#include <xsimd/xsimd.hpp>
#endif

#include <type_traits>

#include "base/types.hpp"
#include "simd/dispatch.hpp"

namespace fastsvm::simd {

template <class T>
using Vector = xsimd::batch<T>;

template <class T>
constexpr Index kLanes = Vector<T>::size;

// The vectors of targets that a tile spans.
constexpr int kStripVectors = 4;

// Sources whose sums stay in registers together: 6 × 4 vectors of 32 registers, or 3 × 4 of 16.
#if defined(__AVX512F__) || defined(__aarch64__) || defined(_M_ARM64)
constexpr int kTileRows = 6;
#else
constexpr int kTileRows = 3;
#endif

// Calls f(0), ..., f(N - 1) with no loop, so that arrays indexed by the argument become registers.
template <int N, class F>
XSIMD_INLINE void unrolled(F&& f) {
  if constexpr (N > 0) {
    unrolled<N - 1>(f);
    f(std::integral_constant<int, N - 1>());
  }
}

}  // namespace fastsvm::simd

// Defines this level's table of `Ops` as the value of the expression. Use in fastsvm::simd.
#define FASTSVM_PROVIDE(Ops, ...)                  \
  template <>                                      \
  const Ops& ops_at<Ops, Level::FASTSVM_LEVEL>() { \
    static constexpr Ops table = __VA_ARGS__;      \
    return table;                                  \
  }

// Inlines everything that a function calls, so that its lambdas cost nothing.
#ifdef __GNUC__
#define FASTSVM_FLATTEN [[gnu::flatten]]
#else
#define FASTSVM_FLATTEN
#endif
