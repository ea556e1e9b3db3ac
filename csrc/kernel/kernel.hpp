// The one interface through which kernel values are computed.
//
// Values come in rectangles: a few sources (changed rows, support vectors) against a page of
// targets (rows whose gradient or decision value is wanted).
#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <stdexcept>
#include <vector>

#include "base/matrix.hpp"
#include "simd/tile.hpp"

namespace fastsvm {

// Some rows of a matrix.
struct Rows {
  const Matrix* matrix;
  Indices index;

  Index size() const { return std::ssize(index); }
  Rows part(Index first, Index count) const {
    return {matrix, index.subspan(first, std::min(count, size() - first))};
  }
};

struct KernelSpec {
  enum class Kind { linear, poly, rbf, sigmoid, laplacian, chi2, precomputed, callable, compiled };
  using Pointwise = double (*)(const double* x, const double* z, std::ptrdiff_t size,
                               const double* parameters);

  Kind kind = Kind::rbf;
  double gamma = 1, coef0 = 0;
  int degree = 3;
  // callable: writes k(target t, source s) to out[t * sources.size() + s].
  std::function<void(Rows targets, Rows sources, double* out)> block = {};
  Pointwise pointwise = nullptr;  // compiled
  std::vector<double> parameters = {};
  bool any_sources = false;  // sources may be rows of other matrices, so no grid and no cache

  bool built_in() const { return kind < Kind::precomputed; }
  // Whether values are exp(-distance), so in [0, 1].
  bool exponential() const {
    return kind == Kind::rbf || kind == Kind::laplacian || kind == Kind::chi2;
  }
};

[[noreturn]] inline void throw_overflow() {
  throw std::overflow_error("the kernel overflowed or gave a value that is not finite");
}

inline void require_finite(const double* values, Index count) {
  if (!std::all_of(values, values + count, [](double v) { return std::isfinite(v); })) {
    throw_overflow();
  }
}

// Sources are prepared, and their contributions summed in T, this many at a time.
inline constexpr Index kChunk = 48;

// A product prepares about this many bytes of sources at a time.
inline constexpr Index kBatchBytes = 8 << 20;

// Rows of kernel values are padded to a multiple of this: the widest strip of any SIMD level.
inline constexpr Index kRowPadding = 64;

// Up to kChunk sources, in the form that the kernel which made them reads.
struct Chunk {
  explicit Chunk(Rows rows) : rows(rows) {}
  virtual ~Chunk() = default;
  const Rows rows;
};

// Targets, in the form that the kernel which made them reads.
template <class T>
class Page {
 public:
  virtual ~Page() = default;

  // Fills the tile with the values of the chunk against targets [first, first + tile.width).
  // `first` is a multiple of kRowPadding.
  virtual void compute(const Chunk& chunk, Index first, simd::Tile<T> tile) const = 0;

  // How many units of rounding error to expect in this target's values: relative to each value
  // for an exponential kernel, and up to a factor common to all targets for the others.
  virtual double roughness(Index /*target*/) const { return 1; }

  // The sum that goes into the link is rounded up to additions(x) times. Its terms add up to at
  // most norm(x) × norm(z), or for an exponential kernel, about norm(x)² where the value matters.
  virtual double additions(Index /*target*/) const { return 0; }
  virtual double norm(Index /*target*/) const { return kInfinity; }
};

template <class T>
class Kernel {
 public:
  // Times are rough nanoseconds on one core. They steer choices and never affect accuracy.
  struct Costs {
    double value;      // to compute one value
    double row;        // to prepare one source or target
    Index bytes;       // that one of them then takes
    Index page;        // the most targets that a page should hold
    bool whole_pages;  // compute() should be given whole pages, not strips of them
  };

  virtual ~Kernel() = default;
  virtual std::unique_ptr<Chunk> chunk(Rows rows) const = 0;
  virtual std::unique_ptr<Page<T>> page(Rows rows) const = 0;

  Costs costs{};
  bool symmetric = false;  // whether k(x, z) and k(z, x) always have the same bits
};

}  // namespace fastsvm
