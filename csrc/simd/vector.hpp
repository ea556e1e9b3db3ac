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

#include "base/types.hpp"
#include "simd/dispatch.hpp"

namespace fastsvm::simd {

template <class T>
using Vector = xsimd::batch<T>;

template <class T>
constexpr Index kLanes = Vector<T>::size;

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
