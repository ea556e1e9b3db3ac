// The kernel matrix of one data set, as the solver sees it: blocks, and blocks times coefficients.
#pragma once

#include "kernel/cache.hpp"
#include "kernel/kernels.hpp"

namespace fastsvm {

enum class Precision { single, full };

// Some rows of the kernel matrix, ready to be multiplied.
class Product {
 public:
  virtual ~Product() = default;

  // out[t] += Σ_s K[row t, sources[s]] × coef[s]. The sources are rows of the Gram's matrix(),
  // unless its kernel takes any.
  virtual void add(Rows sources, const double* coef, double* out, Team& team) = 0;
};

class Gram {
 public:
  // `many_fits` says that the same rows will be trained on again and again, as in a search.
  Gram(KernelSpec spec, Matrix x, Index cache_bytes, Indices classes, Team& team,
       bool many_fits = false);

  // The cheapest precision that can be expected to make progress.
  Precision first_precision() const { return single_ ? Precision::single : Precision::full; }

  // Nanoseconds for each value of a product with this many sources, at best.
  double product_cost(Precision precision) const;

  // Lists of rows are quickest when sorted by this.
  Index segment(Index row) const { return segments_.of[row]; }

  // `reused` says that add() will be called several times.
  std::unique_ptr<Product> product(std::vector<Index> rows, Precision, bool reused, Team& team);

  // out[s][t] = K[rows[t], rows[s]], for a multiple of 16 rows.
  template <class T>
  void block(Indices rows, RowBlock<T>& out, Team& team);

  // Call before solving problems that together meet nearly every value.
  void prepare(Team& team);

  // Page::roughness of a row in single precision.
  double roughness(Index row);

  const Matrix& matrix() const { return x_; }
  Index samples() const { return x_.rows; }
  Index values_computed() const { return computed_; }
  const KernelSpec& spec() const { return kernels_.spec; }

 private:
  template <class T>
  class KernelProduct;
  class LinearProduct;

  template <class T>
  RowCache<T>* cache() const {
    if constexpr (sizeof(T) == 4) {
      return single_cache_.get();
    } else {
      return double_cache_.get();
    }
  }
  // Where pages record each row's roughness, which only float has.
  template <class T>
  float* roughness_table() {
    return sizeof(T) == 4 ? roughness_.data() : nullptr;
  }
  // Whether this many targets may stay packed. Packing one again costs about as much as fifty of
  // its values, so a small cache has better uses for the memory.
  template <class T>
  bool keeps(Index targets) const {
    return targets * kernels_.in<T>().costs.bytes <= most_kept_;
  }
  // An explicit w serves the linear kernel, unless it would be far larger than the data.
  bool uses_weights() const { return kernels_.linear() && x_.columns <= 100'000 + x_.stored(); }
  Index bytes_for_rows(Index cache_bytes) const;
  bool wants_whole_matrix(Index cache_bytes, Indices classes) const;

  const Matrix x_;
  const std::vector<Index> all_rows_;
  const Kernels kernels_;
  const bool whole_, single_;
  const Segments segments_;
  std::vector<float> roughness_;
  const Index most_kept_;  // bytes
  std::atomic<Index> budget_, computed_{0};
  std::unique_ptr<RowCache<float>> single_cache_;
  std::unique_ptr<RowCache<double>> double_cache_;
};

std::vector<Index> first_indices(Index count);

}  // namespace fastsvm
