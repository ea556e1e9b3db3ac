// What one feature adds to a kernel's argument, for scalars and SIMD vectors alike.
#pragma once

#include <cmath>
#include <limits>

namespace fastsvm::simd {

enum class Term {
  product,   //  x z
  square,    // -(x - z)² / 2
  absolute,  // -|x - z|
  chi,       // -(x - z)² / (x + z), for x, z >= 0
};

// Unnamed, so that each instruction set's copy stays in its own object file.
namespace {

template <class V>
V multiply_add(V a, V b, V c) {
  if constexpr (std::numeric_limits<V>::is_specialized) {
    return a * b + c;
  } else {
    return fma(a, b, c);
  }
}

// sum + term(x, z)
template <Term term, class T, class V>
V add_term(V sum, V x, V z) {
  using std::abs;
  if constexpr (term == Term::product) return multiply_add(x, z, sum);
  if constexpr (term == Term::absolute) return sum - abs(x - z);
  const V d = x - z;
  if constexpr (term == Term::square) return multiply_add(d * T(-0.5), d, sum);
  return sum - d * (d / (x + z + std::numeric_limits<T>::min()));
}

// sum + term(x, z) - term(x, 0) - term(0, z). This is zero where x or z is, so sparse rows need
// it only on the features that they share; the rest is one bias for each row.
template <Term term, class T, class V>
V add_overlap(V sum, V x, V z) {
  using std::abs;
  if constexpr (term == Term::absolute) return sum + (abs(x) + abs(z) - abs(x - z));
  if constexpr (term == Term::chi) {
    return multiply_add(x * T(4), z / (x + z + std::numeric_limits<T>::min()), sum);
  }
  return multiply_add(x, z, sum);
}

// Calls f.operator()<term>().
template <class F>
decltype(auto) with_term(Term term, F&& f) {
  if (term == Term::product) return f.template operator()<Term::product>();
  if (term == Term::square) return f.template operator()<Term::square>();
  if (term == Term::absolute) return f.template operator()<Term::absolute>();
  return f.template operator()<Term::chi>();
}

}  // namespace
}  // namespace fastsvm::simd
