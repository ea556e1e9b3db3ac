#pragma once

#include <cstdint>
#include <limits>
#include <span>

namespace fastsvm {

using Index = std::int64_t;
using Indices = std::span<const Index>;

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

constexpr Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }
constexpr Index round_up(Index a, Index multiple) { return ceil_div(a, multiple) * multiple; }

// A fixed bijection that looks random: breaks ties and draws samples without a generator's state.
constexpr std::uint64_t scramble(std::uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

// Asks for the cache line at this address, without waiting for it.
#ifdef __GNUC__
[[gnu::always_inline]] inline void prefetch(const void* address) {
  __builtin_prefetch(address);
  asm volatile("");  // or GCC drops calls to a function that does nothing else
}
#else
inline void prefetch(const void*) {}
#endif

}  // namespace fastsvm
