#pragma once

#include <utility>

#include "base/types.hpp"

namespace fastsvm::linear {

// A seeded stream of draws that is the same on every platform.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(scramble(seed)) {}

  Index below(Index bound) {
    const std::uint64_t bits = scramble(state_ += 0x9e3779b97f4a7c15);
    return bound >> 32 ? bits % bound : ((bits >> 32) * bound) >> 32;
  }
  void shuffle(Index* items, Index count) {
    for (Index k = count; k > 1; --k) std::swap(items[k - 1], items[below(k)]);
  }

 private:
  std::uint64_t state_;
};

}  // namespace fastsvm::linear
