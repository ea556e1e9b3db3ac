#include "simd/dispatch.hpp"

#include <algorithm>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <xsimd/config/xsimd_cpuid.hpp>

namespace fastsvm::simd {
namespace {

Level requested_level() {
  const char* wanted = std::getenv("FASTSVM_SIMD");
  if (!wanted || !*wanted) return Level::avx512;
  for (Level candidate : {Level::baseline, Level::avx2, Level::avx512}) {
    if (std::string(wanted) == name(candidate)) return candidate;
  }
  throw std::invalid_argument("FASTSVM_SIMD must be baseline, avx2 or avx512, not '" +
                              std::string(wanted) + "'");
}

}  // namespace

Level best_level() {
#ifdef FASTSVM_X86
  const auto has = xsimd::available_architectures();
  if (has.avx512bw && has.avx512dq) return Level::avx512;
  if (has.fma3_avx2) return Level::avx2;
#endif
  return Level::baseline;
}

Level level() {
  static const Level chosen = std::min(best_level(), requested_level());
  return chosen;
}

const char* name(Level level) {
  return level == Level::avx512 ? "avx512" : level == Level::avx2 ? "avx2" : "baseline";
}

}  // namespace fastsvm::simd
