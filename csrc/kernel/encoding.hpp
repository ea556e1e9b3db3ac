// How the rows of a data set are presented to the SIMD code.
//
// Every built-in kernel is link(bias(x) + bias(z) + Σ term(x_j, z_j)) of scaled features. Features
// that are often non-zero are "common" and packed densely. In wide sparse data the others are
// "rare", and are matched through an inverted index. The choices come from a small sample of rows;
// they affect speed and rounding, and any row can be encoded under any of them.
#pragma once

#include <vector>

#include "kernel/kernel.hpp"
#include "simd/dispatch.hpp"

namespace fastsvm {

class Encoding {
 public:
  Encoding(const KernelSpec& spec, Rows sample_from);

  // Writes the row's common features to `common`, appends its rare ones, and returns its bias.
  // `squares` receives the sum of squares of what was written.
  template <class T>
  double encode(const Matrix& matrix, Index row, T* common, std::vector<simd::Entry<T>>& rare,
                double& squares) const;

  // Σ term(x_j, z_j) from the original rows, free of the cancellation between biases.
  double exact_sum(const Matrix& a, Index i, const Matrix& b, Index j) const;

  // The term that the SIMD code sums over the common features. The squared distance is cheaper as
  // biases and a product, which is used unless the biases are so large that they cancel badly.
  template <class T>
  simd::Term common_term() const {
    return term == simd::Term::square && !by_difference<T>() ? simd::Term::product : term;
  }
  // Whether the SIMD code visits only a source's non-zeros.
  template <class T>
  bool walks() const {
    return sparse_ && !by_difference<T>();
  }
  bool has_rare() const { return !buckets_.empty(); }
  double scale() const { return scale_; }
  double constant_bias() const { return constant_bias_; }

  // Rough cycles for one vector of values: to sum the common features, and to apply the link.
  template <class T>
  double cycles() const {
    const simd::Term summed = common_term<T>();
    const double each = summed == simd::Term::product ? 1 : (summed == simd::Term::chi ? 8 : 2);
    if (!walks<T>()) return each * common_count / 2;
    // A walk through many features waits on the second-level cache.
    return std::max(each, common_count > 512 ? 1.7 : 1) * common_entries;
  }
  template <class T>
  double link_cycles() const {
    return link == simd::Link::power ? 2 : (sizeof(T) == 4 ? 5 : 8);
  }

  // Between two rows with biases beyond this, an exponential kernel needs exact_sum.
  template <class T>
  static constexpr double kLargeBias = sizeof(T) == 4 ? 256 : 16384;

  simd::Term term;
  simd::Link link;
  int degree = 1;
  Index columns;
  Index common_count;
  double common_entries = 0, rare_entries = 0;  // non-zeros in a row, on average
  double rare_matches = 0;                      // rare features that two rows share, on average
  double typical_bias = 0;                      // the size that one row in eight exceeds

 private:
  struct Bucket {
    std::int32_t column = -1, slot = -1;
  };

  // The column's place among the common features, or -1.
  Index slot_of(Index column) const {
    const Bucket bucket = buckets_[column & (buckets_.size() - 1)];
    return bucket.column == column ? bucket.slot : -1;
  }
  template <class T>
  bool by_difference() const {
    return term == simd::Term::square && typical_bias > kLargeBias<T> / 8;
  }
  void split_features(Rows rows);
  void centre_on_medians(Rows rows);
  void measure(Rows rows);

  double scale_ = 1, constant_bias_ = 0;
  bool sparse_ = true;
  std::vector<Bucket> buckets_;  // empty if all features are common
  std::vector<double> centre_;   // of each common feature
};

// The cost of a value, if a vector of them takes this many cycles.
template <class T>
double nanoseconds_per_value(double cycles) {
  const Index lanes = std::min<Index>(simd::ops<simd::TileOps<T>>().lanes, 48 / sizeof(T));
  return cycles / static_cast<double>(lanes) / 3;
}

// A page should fit half of a second-level cache.
inline constexpr Index kPageBytes = 400'000;

}  // namespace fastsvm
