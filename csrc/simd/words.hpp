// Exact dot products of small integers, several of which share a 32-bit word.
#pragma once

#include "simd/tile.hpp"

namespace fastsvm::simd {

using Word = std::uint32_t;

// A word holds 32 / bits features.
struct WordFormat {
  int bits;
  double cycles;  // for one word of a vector of targets, where a float multiply-add takes 1/2
  Word flip;      // targets are stored with these bits flipped, which makes their bytes signed
};

// tile = scale × (times × dot + target_offset + source_offset), in wrapping 32-bit arithmetic.
template <class T>
struct WordTile {
  const Word* strip;  // laid out as a strip of floats
  const Word* const* sources;
  Index words;
  int doublings;  // times = 2^doublings
  const Word *target_offset, *source_offset;
  T scale;
};

// A non-zero word of a source. A source's list rises, and ends with a place past the last word.
struct WordEntry {
  std::int32_t place;
  Word word;
};

template <class T>
struct WordOps {
  // The quickest format of this processor for integers up to `largest`; bits is 0 if it has none.
  WordFormat (*format)(int largest);
  void (*dots)(int bits, const WordTile<T>&, Tile<T>);
  // The same in the 16-bit format, from each source's non-zero words, for up to two strips.
  void (*walk)(const WordEntry* const* sources, const WordTile<T>&, Tile<T>);

  // levels = (x - origin) / step, rounded. Returns the largest distance from a level in
  // [0, largest], in steps.
  double (*round)(const T* x, Index n, double origin, double step, int largest,
                  std::uint8_t* levels);
};

}  // namespace fastsvm::simd
