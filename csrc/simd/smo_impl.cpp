// Each step raises the variable i with the lowest gradient and lowers the partner j that promises
// the largest decrease, (g_j - g_i)² / (Q_ii + Q_jj - 2 Q_ij). Fan, Chen and Lin, JMLR 6 (2005).
#include "simd/smo.hpp"
#include "simd/vector.hpp"

namespace fastsvm::simd {
namespace {

// The largest of a stream of vectors, and the first place that has it.
template <class T>
class Largest {
 public:
  explicit Largest(T floor) : values_(floor) {}

  void add(Vector<T> candidates, Vector<T> places) {
    places_ = xsimd::select(candidates > values_, places, places_);
    values_ = xsimd::max(values_, candidates);
  }
  T value() const { return xsimd::reduce_max(values_); }
  Index place(T value) const {
    const Vector<T> nowhere(T(1 << 24));
    return static_cast<Index>(xsimd::reduce_min(xsimd::select(values_ == value, places_, nowhere)));
  }

 private:
  Vector<T> values_, places_{T(0)};
};

// Calls f(k, places) for each vector of a group, where `places` holds k, k + 1, ...
template <class T, class F>
XSIMD_INLINE void for_group(const Subproblem<T>& p, int group, F&& f) {
  alignas(64) static constexpr T kCount[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  const Index first = p.starts[group], last = p.starts[group + 1];
  Vector<T> places = xsimd::load_aligned(kCount) + static_cast<T>(first);
  for (Index k = first; k < last; k += kLanes<T>, places += T(kLanes<T>)) f(k, places);
}

template <class T>
FASTSVM_FLATTEN SmoResult run(const Subproblem<T>& problem, double tolerance, Index most_steps) {
  const Subproblem<T> p = problem;  // a copy, which the stores below cannot alias
  constexpr T infinity = std::numeric_limits<T>::infinity();
  const auto load = [](const T* at) { return xsimd::load_aligned(at); };
  const T *row_i = p.diagonal, *row_j = p.diagonal;
  T step = 0;
  double decrease = 0;
  for (Index steps = 0;; ++steps) {
    // Apply the previous step to the gradient, and find the group with the worst violation.
    T violation = -infinity;
    Index i = 0;
    int chosen = 0;
    for (int group = 0; group < p.groups; ++group) {
      Largest<T> lowest(-infinity);
      Vector<T> highest(-infinity);
      for_group(p, group, [&](Index k, Vector<T> places) {
        const Vector<T> g =
            xsimd::fma(Vector<T>(step), load(row_i + k) - load(row_j + k), load(p.gradient + k));
        g.store_aligned(p.gradient + k);
        lowest.add(-g - load(p.rise_barrier + k), places);
        highest = xsimd::max(highest, g - load(p.fall_barrier + k));
      });
      const T low = lowest.value(), gap = xsimd::reduce_max(highest) + low;
      if (gap > violation) violation = gap, i = lowest.place(low), chosen = group;
    }
    if (!(violation > tolerance) || steps >= most_steps) return {steps, decrease};

    row_i = p.q[i];
    const Vector<T> g_i(p.gradient[i]), q_ii(p.diagonal[i]), least(p.least_curvature);
    const Vector<T> unit(1 / violation);  // keeps the squares within range
    Largest<T> best(T(0));
    for_group(p, chosen, [&](Index k, Vector<T> places) {
      const Vector<T> slope = (load(p.gradient + k) - g_i) * unit - load(p.fall_barrier + k);
      const Vector<T> curvature =
          xsimd::fnma(Vector<T>(2), load(row_i + k), load(p.diagonal + k) + q_ii);
      best.add(slope * xsimd::abs(slope) / xsimd::max(curvature, least), places);
    });
    const T gain = best.value();
    if (!(gain > 0)) return {steps, decrease};
    const Index j = best.place(gain);
    row_j = p.q[j];

    // The variables are float64 whatever T is, and land exactly on their bounds.
    const double curvature = double{p.diagonal[i]} + p.diagonal[j] - 2.0 * row_i[j];
    const double room_i = p.upper[i] - p.value[i], room_j = p.value[j] - p.lower[j];
    const double slope = double{p.gradient[j]} - p.gradient[i];
    double length = slope / (curvature > p.least_curvature ? curvature : p.least_curvature);
    if (length > room_i) length = room_i;
    if (length > room_j) length = room_j;
    const double reach = length * (1 + 1e-13);
    p.value[i] = reach >= room_i ? p.upper[i] : p.value[i] + length;
    p.value[j] = reach >= room_j ? p.lower[j] : p.value[j] - length;
    p.set_barriers(i), p.set_barriers(j);
    decrease += length * (slope - length * curvature / 2);
    step = static_cast<T>(length);
  }
}

}  // namespace

FASTSVM_PROVIDE(SmoOps<float>, {run<float>})
FASTSVM_PROVIDE(SmoOps<double>, {run<double>})

}  // namespace fastsvm::simd
