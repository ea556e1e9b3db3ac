#include "simd/linear_rows.hpp"

namespace fastsvm::simd {
namespace {

constexpr double kTiny = 1e-300;  // keeps 0 / 0 out of the rows that have no weight

// The formulas of linear/problem.hpp, for doubles and for vectors.

template <class T>
T pick(const auto& condition, T yes, T no) {
  if constexpr (std::is_same_v<T, double>) {
    return condition ? yes : no;
  } else {
    return xsimd::select(condition, yes, no);
  }
}
inline double larger(double a, double b) { return a > b ? a : b; }
inline double smaller(double a, double b) { return a < b ? a : b; }
inline Doubles larger(Doubles a, Doubles b) { return xsimd::max(a, b); }
inline Doubles smaller(Doubles a, Doubles b) { return xsimd::min(a, b); }

template <class T>
T clip(T x, T lower, T upper) {
  return smaller(larger(x, lower), upper);
}

template <class T>
T soft(T x, T threshold) {
  return x - clip(x, -threshold, threshold);
}

template <class T>
struct Term {
  T lower, upper, weight, epsilon;
  T softness;  // 1 / c for a smooth loss, else 0

  // What β earns at the residual r. The loss is the most that any β in the box earns.
  T earning(T beta, T r) const {
    return beta * (r - T(0.5) * softness * beta) - epsilon * larger(beta, -beta);
  }

  T loss(T r, bool smooth) const {
    const T excess = soft(r, epsilon), zero(0.0);
    if (smooth) return earning(clip(weight * excess, lower, upper), r);
    return excess * pick(excess > zero, upper, pick(excess < zero, lower, zero));
  }

  // The steepest gain from moving β; negative if a bound or the kink at 0 holds it.
  T violation(T beta, T r) const {
    const T pull = r - softness * beta, zero(0.0), never(-kInfinity);
    const T up = pull - pick(beta >= zero, epsilon, -epsilon);
    const T down = pick(beta > zero, epsilon, -epsilon) - pull;
    return larger(pick(beta < upper, up, never), pick(beta > lower, down, never));
  }
};

template <class T>
struct Sums {
  T loss{0.0}, gap{0.0}, violation{0.0}, progress{0.0};

  // Counts one row and returns its violation.
  T count(const Term<T>& term, T beta, T r, bool smooth) {
    const T own_loss = term.loss(r, smooth), own_violation = term.violation(beta, r);
    loss += own_loss;
    gap += own_loss - term.earning(beta, r);
    violation = larger(violation, own_violation);
    return own_violation;
  }
};

inline bool any(bool condition) { return condition; }
inline double lane(double x, Index) { return x; }
inline double lane(Doubles x, Index k) { return x.get(k); }

template <class R, Index Problems>
Index sweep(const RowView& shared, const Sweep& settings, Index* order, Index count, Tally* tally) {
  using T = Lane<Problems>;
  constexpr Index kAhead = 8, kCell = Sweep::kFields * Problems;
  const RowView rows = shared;
  const Sweep s = settings;
  const double damping = 1 / s.stretch;
  Sums<T> sums[kParts<Problems>];
  Index kept = 0;
  for (Index k = 0; k < count; ++k) {
    fetch_ahead<R>(rows, order, k, count);
    if (k + kAhead < count) {
      fetch_range(s.cells + order[k + kAhead] * kCell, kCell * sizeof(double));
      prefetch(s.norms + order[k + kAhead]);
    }
    const Index i = order[k];
    const R a(rows, i);
    double fitted[Problems], change[Problems];
    a.template dot<Problems>(s.w, fitted);
    const T norm(s.norms[i]);
    bool stays = false, moved = false;
    for (Index p = 0; p < kParts<Problems>; ++p) {
      double* cell = s.cells + i * kCell + p * kWidth;
      const auto field = [&](Sweep::Field f) { return load<T>(cell + f * Problems); };
      const T weight = field(Sweep::kWeight), beta = field(Sweep::kBeta);
      const Term<T> term{field(Sweep::kLower), field(Sweep::kUpper), weight, T(s.epsilon),
                         s.smooth ? T(1.0) / larger(weight, T(kTiny)) : T(0.0)};
      const T r = field(Sweep::kTarget) - load<T>(fitted + p * kWidth);
      stays |= any(sums[p].count(term, beta, r, s.smooth) > T(-s.slack));
      if (!s.update) continue;
      const T curvature = larger((norm + term.softness) * T(damping), T(kTiny));
      const T best = clip(soft((curvature - term.softness) * beta + r, term.epsilon) / curvature,
                          term.lower, term.upper);
      const T step = best - beta;
      sums[p].progress +=
          term.earning(best, r) - term.earning(beta, r) - T(0.5) * norm * step * step;
      store(cell + Sweep::kBeta * Problems, best);
      store(change + p * kWidth, step);
      moved |= any(step != T(0.0));
    }
    if (moved) a.template add<Problems>(change, s.w);
    order[kept] = i;
    kept += stays;
  }
  for (Index k = 0; k < Problems; ++k) {
    const Sums<T>& part = sums[k / kWidth];
    const Index at = k % kWidth;
    tally[k].loss += lane(part.loss, at);
    tally[k].gap += lane(part.gap, at);
    tally[k].progress += lane(part.progress, at);
    tally[k].violation = larger(tally[k].violation, lane(part.violation, at));
  }
  return kept;
}

// A vector of rows' response to the residual r.
struct Reply {
  Doubles weight, lower, upper, anchor, stiffness, beta;
  xsimd::batch_bool<double> free;

  Reply(const Response& s, Index i, Doubles r)
      : weight(load<Doubles>(s.weight + i)),
        lower(load<Doubles>(s.lower + i)),
        upper(load<Doubles>(s.upper + i)),
        anchor(s.anchor ? load<Doubles>(s.anchor + i) : Doubles(0.0)),
        stiffness(weight * s.kappa) {
    const Doubles pull = madd(stiffness, r, anchor), kink = stiffness * s.epsilon;
    const Doubles unbounded = soft(pull, kink);
    beta = clip(unbounded, lower, upper);
    free = (unbounded > lower) & (unbounded < upper) & (xsimd::abs(pull) >= kink);
  }
};

Tally respond(const Response& settings, Index first, Index last, double t, const double* u,
              double* change, double* is_free) {
  const Response s = settings;
  const Doubles zero(0.0);
  Sums<Doubles> sums;
  for (Index i = first; i < last; i += kWidth) {
    Doubles r = load<Doubles>(s.residual + i);
    if (t != 0) r = madd(Doubles(-t), load<Doubles>(u + i), r);
    const Reply reply(s, i, r);
    const Doubles give = 1.0 / larger(reply.stiffness, Doubles(kTiny));
    const Term<Doubles> term{reply.lower, reply.upper, reply.weight, Doubles(s.epsilon),
                             s.anchor ? zero : give};
    sums.count(term, reply.beta, r, !s.anchor);
    const Doubles moved = reply.beta - reply.anchor;
    sums.progress = madd(moved * give, moved, sums.progress);
    store(s.residual + i, r);
    store(change + i, reply.beta - load<Doubles>(s.beta + i));
    store(s.beta + i, reply.beta);
    store(is_free + (i - first), xsimd::select(reply.free, Doubles(1.0), zero));
  }
  return {xsimd::reduce_add(sums.loss), xsimd::reduce_add(sums.gap),
          xsimd::reduce_max(sums.violation), xsimd::reduce_add(sums.progress) / 2};
}

Slope slope(const Response& settings, Index first, Index last, double t, const double* u) {
  const Response s = settings;
  Doubles once(0.0), twice(0.0);
  for (Index i = first; i < last; i += kWidth) {
    const Doubles along = load<Doubles>(u + i);
    const Reply reply(s, i, madd(Doubles(-t), along, load<Doubles>(s.residual + i)));
    once = madd(load<Doubles>(s.beta + i) - reply.beta, along, once);
    twice = madd(xsimd::select(reply.free, reply.stiffness * along, Doubles(0.0)), along, twice);
  }
  return {xsimd::reduce_add(once), xsimd::reduce_add(twice)};
}

// A tile of C, held in registers.
template <Index Height, Index Vectors>
void tile(double* C, const double* A, const double* B, Index stride, Index depth) {
  Doubles sum[Height][Vectors];
  for (auto& row : sum) {
    for (Doubles& part : row) part = Doubles(0.0);
  }
  for (Index k = 0; k < depth; ++k, A += stride, B += stride) {
    Doubles b[Vectors];
    for (Index v = 0; v < Vectors; ++v) b[v] = Doubles::load_aligned(B + v * kWidth);
    for (Index i = 0; i < Height; ++i) {
      const Doubles a(A[i]);
      for (Index v = 0; v < Vectors; ++v) sum[i][v] = madd(a, b[v], sum[i][v]);
    }
  }
  for (Index i = 0; i < Height; ++i) {
    for (Index v = 0; v < Vectors; ++v) {
      double* to = C + i * stride + v * kWidth;
      store(to, load<Doubles>(to) + sum[i][v]);
    }
  }
}

void rank_update(double* C, const double* A, const double* B, Index stride, Index depth,
                 Index first, Index size) {
  constexpr Index kHeight = kWidth == 8 ? 8 : 4;  // 32 registers, or 16
  for (Index i = first; i < first + kBundle; i += kHeight) {
    double* row = C + i * stride;
    Index j = first;
    for (; j + 3 * kWidth <= size; j += 3 * kWidth) {
      tile<kHeight, 3>(row + j, A + i, B + j, stride, depth);
    }
    for (; j < size; j += kWidth) tile<kHeight, 1>(row + j, A + i, B + j, stride, depth);
  }
}

template <class V, class I>
constexpr RowOps row_ops() {
  using R = Row<V, I>;
  return {dots<R, 1>,      dots<R, kBundle>, dot_ahead<R>, add_twice<R>,     add<R, 1>,
          add<R, kBundle>, norms<R>,         sweep<R, 1>,  sweep<R, kBundle>};
}

}  // namespace

FASTSVM_PROVIDE(
    LinearOps,
    {{{row_ops<double, void>(), row_ops<double, std::int32_t>(), row_ops<double, std::int64_t>()},
      {row_ops<float, void>(), row_ops<float, std::int32_t>(), row_ops<float, std::int64_t>()}},
     respond,
     slope,
     rank_update,
     dense_dot<double>,
     dense_axpy<double>})

}  // namespace fastsvm::simd
