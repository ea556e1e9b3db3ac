// Each step pairs a pivot i, one of the worst violators, with the partner j that promises the
// largest decrease, (g_j - g_i)² / (Q_ii + Q_jj - 2 Q_ij). Fan, Chen and Lin, JMLR 6 (2005).
//
// One pass over the variables serves a whole step. It applies the previous step to the gradient,
// finds the pivot's partner, and finds the next pivot: the worst violator on the other side.
//
// Steps zigzag along the narrow valleys of an ill-conditioned Q. After each lap of steps, the point
// therefore leaps on in the direction of the lap, with Nesterov's momentum. The gradient is linear
// in the point, so it leaps alike and no row of Q is read.
#include "simd/smo.hpp"
#include "simd/vector.hpp"

namespace fastsvm::simd {
namespace {

// The next pivot is chosen before the step is made. It must have this share of the worst violation.
constexpr double kLeastPivot = 0.7;

// Steps within one group before the other has a chance.
constexpr Index kTurn = 6;

// Rounding errors in the gradient grow by 1 / (1 - momentum).
constexpr double kMostMomentum = 0.97;

// The leading bits of a positive number, read as an integer, are nearly its logarithm. Candidates
// are ranked on these, which needs no division. A double's low 32 bits are masked to zero.
using Keys = Vector<std::int32_t>;

template <class U>
XSIMD_INLINE Keys bits(Vector<U> x) {
  return xsimd::bitwise_cast<std::int32_t>(x);
}

template <class U>
XSIMD_INLINE Vector<U> load(const U* at) {
  return xsimd::load_aligned(at);
}

template <class T>
XSIMD_INLINE Keys tagged(Keys keys, Keys tags) {
  return (keys | ~bits(Vector<Tag<T>>(tag_of<T>(0)))) & tags;
}

// The place of a tagged key, or -1 if its number is zero.
XSIMD_INLINE Index place_of(std::int32_t key) { return key < kPlaces ? -1 : key % kPlaces; }

// The point, and its gradient, which lags behind by one pending step.
template <class T>
class Smo {
 public:
  struct Worst {
    T violation;
    int group;
    T lowest;  // gradient among the group's variables that can rise
  };

  explicit Smo(const Subproblem<T>& problem) : p_(problem) {}

  // Brings the gradient up to date, and finds the exact violation.
  Worst survey() {
    constexpr T infinity = std::numeric_limits<T>::infinity();
    const auto where = [](const Tag<T>* tags, Vector<T> g, T otherwise) {
      const auto stuck = xsimd::batch_bool_cast<T>(load(tags) == Tag<T>{0});
      return xsimd::select(stuck, Vector<T>(otherwise), g);
    };
    Worst worst{-infinity, 0, 0};
    for (int group = 0; group < p_.groups; ++group) {
      Vector<T> lowest(infinity), highest(-infinity);
      for_group(group, [&](Index k, Vector<T> g) {
        lowest = xsimd::min(lowest, where(p_.rise_tag + k, g, infinity));
        highest = xsimd::max(highest, where(p_.fall_tag + k, g, -infinity));
      });
      const T low = xsimd::reduce_min(lowest), violation = xsimd::reduce_max(highest) - low;
      if (violation > worst.violation) worst = {violation, group, low};
    }
    pending_ = 0;
    return worst;
  }

  // Steps within the worst group while there are good pivots. Returns whether it made any step.
  bool descend(Worst worst, double tolerance, Index most_steps) {
    const Index before = result.steps;
    if (p_.groups > 1 && most_steps > before + kTurn) most_steps = before + kTurn;
    Index pivot = first_pivot(worst);
    for (bool rises = true; pivot >= 0 && result.steps < most_steps; rises = !rises) {
      const Choice choice = choose(worst.group, pivot, rises);
      if (choice.partner < 0 || (result.steps > before && choice.violation <= tolerance)) break;
      step(rises ? pivot : choice.partner, rises ? choice.partner : pivot);
      pivot = choice.next_pivot;
    }
    return result.steps > before;
  }

  // Brings a variable back within its bounds. Its nearest neighbours make up the group's sum, since
  // that disturbs the gradient least. They are free ones as long as there are any.
  void clip(Index i) {
    if (p_.free(i)) return;
    const double target = p_.value[i] <= p_.lower[i] ? p_.lower[i] : p_.upper[i];
    const int group = i >= p_.starts[1];
    p_.rise_tag[i] = p_.fall_tag[i] = 0;
    for (double excess = p_.value[i] - target; excess != 0;) {
      const Tag<T>* const movable = excess > 0 ? p_.rise_tag : p_.fall_tag;
      Index j = nearest(group, i, p_.rise_tag, p_.fall_tag);
      if (j < 0) j = nearest(group, i, movable, movable);
      if (j < 0) break;  // the excess is rounding error
      const double bound = excess > 0 ? p_.upper[j] : p_.lower[j], room = bound - p_.value[j];
      const bool fits = excess > 0 ? excess < room : excess > room;
      const double share = fits ? excess : room;
      p_.value[j] = fits ? p_.value[j] + share : bound;
      p_.set_tags(j);
      defer(j, i, share);
      excess -= share;
    }
    p_.value[i] = target;
    p_.set_tags(i);
  }

  SmoResult result{0, 0};

 private:
  struct Choice {
    Index partner, next_pivot;  // -1 for none
    T violation;                // of the pivot
  };

  // Calls f(k, gradient) for each vector of a group, after applying the pending step to it.
  template <class F>
  void for_group(int group, F&& f) const {
    const Vector<T> length(pending_);
    for (Index k = p_.starts[group], last = p_.starts[group + 1]; k < last; k += kLanes<T>) {
      const Vector<T> change = load(risen_ + k) - load(fallen_ + k);
      const Vector<T> g = xsimd::fma(length, change, load(p_.gradient + k));
      g.store_aligned(p_.gradient + k);
      f(k, g);
    }
  }

  // Calls f(k, gradient, curvature of the pair with i) likewise, and updates the other group too.
  template <class F>
  void for_partners(int group, Index i, F&& f) {
    const T* const row = p_.q[i];
    const Vector<T> own(p_.diagonal[i]);
    const Keys least = bits(Vector<T>(p_.least_curvature));
    for_group(group, [&](Index k, Vector<T> g) {
      const auto curvature = xsimd::fnma(Vector<T>(2), load(row + k), load(p_.diagonal + k) + own);
      f(k, g, xsimd::max(bits(curvature), least));
    });
    if (p_.groups > 1) for_group(1 - group, [](Index, Vector<T>) {});
    pending_ = 0;
  }

  Index first_pivot(Worst worst) const {
    for (Index k = p_.starts[worst.group]; k < p_.starts[worst.group + 1]; k += kLanes<T>) {
      if (xsimd::none(load(p_.gradient + k) == worst.lowest)) continue;
      for (Index i = k; i < k + kLanes<T>; ++i) {
        if (p_.rise_tag[i] && p_.gradient[i] == worst.lowest) return i;
      }
    }
    return -1;
  }

  // Partners are ranked by log slope - ½ log curvature.
  Choice choose(int group, Index pivot, bool rises) {
    const T side = rises ? 1 : -1;
    const Tag<T>* const tags = rises ? p_.fall_tag : p_.rise_tag;
    const Vector<T> change(risen_[pivot] - fallen_[pivot]), stale(p_.gradient[pivot]);
    const Vector<T> own = side * xsimd::fma(Vector<T>(pending_), change, stale);
    const Keys leading = bits(Vector<Tag<T>>(tag_of<T>(0))), none(0);
    Keys steepest = none, best = none;
    for_partners(group, pivot, [&](Index k, Vector<T> g, Keys curvature) {
      const Keys downhill = xsimd::max(bits(xsimd::fms(g, Vector<T>(side), own)), none);
      const Keys slope = tagged<T>(downhill, bits(load(tags + k)));
      steepest = xsimd::max(steepest, slope);
      best = xsimd::max(best, slope - ((curvature >> 1) & leading));
    });

    const auto slope_at = [&](Index k) {
      return k < 0 ? 0 : side * (p_.gradient[k] - p_.gradient[pivot]);
    };
    const Index worst = place_of(xsimd::reduce_max(steepest));
    Index partner = place_of(xsimd::reduce_max(best));
    if (partner < 0) partner = worst;  // the slopes are too small to be ranked
    if (!(slope_at(partner) > 0)) return {-1, -1, 0};
    const auto spent = (steepest & (kPlaces - 1)) == static_cast<std::int32_t>(partner);
    const Index next = place_of(xsimd::reduce_max(xsimd::select(spent, none, steepest)));
    const T violation = slope_at(worst);
    return {partner, slope_at(next) > kLeastPivot * violation ? next : -1, violation};
  }

  // The variable with both tags whose pair with i has the least curvature, or -1.
  Index nearest(int group, Index i, const Tag<T>* tags, const Tag<T>* more_tags) {
    const Keys largest(std::numeric_limits<std::int32_t>::max());
    Keys best(0);
    for_partners(group, i, [&](Index k, Vector<T>, Keys curvature) {
      const Keys both = bits(load(tags + k) & load(more_tags + k));
      best = xsimd::max(best, tagged<T>(largest - curvature, both));
    });
    return place_of(xsimd::reduce_max(best));
  }

  // Raises i and lowers j. The variables are float64 whatever T is, and land exactly on bounds.
  void step(Index i, Index j) {
    const double curvature = double{p_.diagonal[i]} + p_.diagonal[j] - 2.0 * p_.q[i][j];
    const double room_i = p_.upper[i] - p_.value[i], room_j = p_.value[j] - p_.lower[j];
    const double slope = double{p_.gradient[j]} - p_.gradient[i];
    double length = slope / (curvature > p_.least_curvature ? curvature : p_.least_curvature);
    if (length > room_i) length = room_i;
    if (length > room_j) length = room_j;
    const double reach = length * (1 + 1e-13);
    p_.value[i] = reach >= room_i ? p_.upper[i] : p_.value[i] + length;
    p_.value[j] = reach >= room_j ? p_.lower[j] : p_.value[j] - length;
    p_.set_tags(i), p_.set_tags(j);
    defer(i, j, length);
    result.decrease += length * (slope - length * curvature / 2);
    ++result.steps;
  }

  // Leaves it to the next pass to update the gradient.
  void defer(Index risen, Index fallen, double length) {
    risen_ = p_.q[risen], fallen_ = p_.q[fallen], pending_ = static_cast<T>(length);
  }

  const Subproblem<T> p_;  // a copy, which the stores to the gradient cannot alias
  const T *risen_ = p_.diagonal, *fallen_ = p_.diagonal;
  T pending_ = 0;
};

template <class T>
class Momentum {
 public:
  explicit Momentum(const Subproblem<T>& problem)
      : p_(problem), size_(p_.starts[p_.groups]), lap_(12 + size_ / 8) {}

  Index lap() const { return lap_; }

  // Call at the end of each lap, with the gradient up to date.
  void leap(Smo<T>& smo) {
    // A leap may raise the objective if the lap after it makes up for that. Otherwise the momentum
    // is dropped and laps get longer, so that in the worst case this is plain SMO.
    if (laps_ > 0 && !(smo.result.decrease > decrease_)) laps_ = 0, lap_ *= 2;
    if (laps_ > 1 && !(along_lap(p_.gradient) < 0)) laps_ = 1;
    decrease_ = smo.result.decrease;
    const double nesterov = (laps_ - 1.0) / (laps_ + 2);
    if (laps_++ <= 1) {
      for (Index k = 0; k < size_; ++k) value_[k] = p_.value[k], gradient_[k] = p_.gradient[k];
      return;
    }
    extrapolate(nesterov < kMostMomentum ? nesterov : kMostMomentum);
    return_to_bounds(smo);
    smo.survey();
    smo.result.decrease -= (along_lap(p_.gradient) + along_lap(gradient_)) / 2;
  }

 private:
  // The product of a gradient with the move since the point that is remembered.
  double along_lap(const T* gradient) const {
    double sums[kGroupPadding] = {}, total = 0;
    for (Index first = 0; first < size_; first += kGroupPadding) {
      for (Index k = 0; k < kGroupPadding; ++k) {
        sums[k] += (p_.value[first + k] - value_[first + k]) * gradient[first + k];
      }
    }
    for (const double sum : sums) total += sum;
    return total;
  }

  // Remembers the point, and moves on from it.
  void extrapolate(double momentum) {
    const auto extend = [size = size_]<class U>(U* __restrict now, U* __restrict last, U factor) {
      for (Index k = 0; k < size; ++k) {
        const U move = now[k] - last[k];
        last[k] = now[k];
        now[k] += factor * move;
      }
    };
    extend(p_.value, value_, momentum);
    extend(p_.gradient, gradient_, static_cast<T>(momentum));
  }

  // The variables that have reached or crossed a bound go back onto it.
  void return_to_bounds(Smo<T>& smo) const {
    using Values = Vector<double>;
    std::int16_t outside[kPlaces];
    Index count = 0;
    for (Index first = 0; first < size_; first += kLanes<double>) {
      const Values now = load(p_.value + first);
      const auto inside = (now > load(p_.lower + first)) & (now < load(p_.upper + first));
      if (xsimd::all(inside | (now == load(value_ + first)))) continue;
      for (Index k = first; k < first + kLanes<double>; ++k) {
        if (p_.free(k) || p_.value[k] == value_[k]) continue;
        outside[count++] = static_cast<std::int16_t>(k);
        p_.set_tags(k);
      }
    }
    while (count > 0) smo.clip(outside[--count]);
  }

  const Subproblem<T>& p_;
  const Index size_;
  Index lap_, laps_ = 0;
  // At the end of the last lap:
  double decrease_ = 0;
  alignas(64) double value_[kPlaces];
  alignas(64) T gradient_[kPlaces];
};

template <class T>
FASTSVM_FLATTEN SmoResult run(const Subproblem<T>& problem, double tolerance, Index most_steps) {
  Smo<T> smo(problem);
  Momentum<T> momentum(problem);
  for (Index lap_end = momentum.lap();;) {
    const auto worst = smo.survey();
    if (!(worst.violation > tolerance) || smo.result.steps >= most_steps) return smo.result;
    if (smo.result.steps == lap_end) {
      momentum.leap(smo);
      lap_end += momentum.lap();
      if (lap_end > most_steps - momentum.lap()) lap_end = most_steps;  // never end on a leap
    } else if (!smo.descend(worst, tolerance, lap_end < most_steps ? lap_end : most_steps)) {
      return smo.result;
    }
  }
}

}  // namespace

FASTSVM_PROVIDE(SmoOps<float>, {run<float>})
FASTSVM_PROVIDE(SmoOps<double>, {run<double>})

}  // namespace fastsvm::simd
