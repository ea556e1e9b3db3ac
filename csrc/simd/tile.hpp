// The arithmetic of kernel values, a tile at a time: a few sources against a strip of targets.
//
// Targets lie along the SIMD lanes, and no lane affects another. A value therefore has the same
// bits wherever its target was packed. A strip holds `strip` targets, feature by feature.
#pragma once

#include "base/types.hpp"
#include "simd/terms.hpp"

namespace fastsvm::simd {

template <class T>
struct Entry {
  std::int32_t index;
  T value;
};

// Row s is rows[s][column, column + width), with room to round `width` up to whole strips.
template <class T>
struct Tile {
  T* const* rows;
  Index count, column, width;
};

// Features that `dense` sums at a time: so much of a strip stays in the first-level cache.
inline constexpr Index kFeatureBlock = 128;

// What turns a sum of terms into a kernel value.
enum class Link { power, exp2, tanh };

template <class T>
struct TileOps {
  Index lanes, strip;

  // tile (+)= the sum of terms over all features. Sources are rows of `features` values.
  void (*dense)(Term, const T* strip, const T* sources, Index features, bool add, Tile<T>);

  // tile (+)= the sum of overlaps over each source's entries[offsets[s], offsets[s + 1]). It takes
  // up to two neighbouring strips, which then share the mispredicted end of each source's loop.
  void (*walk)(Term, const T* strip, Index features, const Entry<T>* entries, const Index* offsets,
               bool add, Tile<T>);

  // tile = link(tile + target_bias + source_bias), for at most a strip
  void (*finish)(Link, int degree, const T* target_bias, const T* source_bias, Tile<T>);

  // out[0, width) += Σ value × rows[index][0, width), summed in T and then added in double.
  void (*accumulate)(const T* const* rows, const Entry<T>* terms, Index count, Index width,
                     double* out);

  // The same to the last bit, for long rows that come from main memory.
  void (*stream)(const T* const* rows, const Entry<T>* terms, Index count, Index width,
                 double* out);

  // out = (x - centre) × scale. Returns the sum of squares of `out`.
  double (*standardise32)(const float* x, const double* centre, double scale, Index n, T* out);
  double (*standardise64)(const double* x, const double* centre, double scale, Index n, T* out);

  // to[j][to_column + i] = from[i][from_column + j], for i below `lanes` and j below `width`.
  void (*transpose)(const T* const* from, Index from_column, Index width, T* const* to,
                    Index to_column);

  // Copies `lanes` rows of `features` values, `stride` apart, into that many lanes of a strip.
  // `stride` is a multiple of `lanes`.
  void (*pack)(const T* rows, Index stride, Index features, T* strip);
};

}  // namespace fastsvm::simd
