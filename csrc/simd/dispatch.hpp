// Run-time choice of instruction set.
//
// A header NAME.hpp declares a struct of function pointers. NAME_impl.cpp, compiled once per level,
// fills it in with FASTSVM_PROVIDE, and callers get the best one from ops<Struct>().
#pragma once

namespace fastsvm::simd {

// The baseline is SSE2 on x86-64 and NEON on ARM64.
enum class Level { baseline, avx2, avx512 };

// The best level of this processor, or the lower one that FASTSVM_SIMD names.
Level level();
Level best_level();
const char* name(Level level);

template <class Ops, Level L>
const Ops& ops_at();

template <class Ops>
const Ops& ops() {
#ifdef FASTSVM_X86
  if (level() == Level::avx512) return ops_at<Ops, Level::avx512>();
  if (level() == Level::avx2) return ops_at<Ops, Level::avx2>();
#endif
  return ops_at<Ops, Level::baseline>();
}

}  // namespace fastsvm::simd
