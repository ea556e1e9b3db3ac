// Fitted functions f_o(x) = Σ_s k(x, support_s) coef[s, o] + intercept_o, and their evaluation.
#pragma once

#include <optional>

#include "kernel/kernels.hpp"
#include "kernel/targets.hpp"

namespace fastsvm {

// Safe to call from several threads at once.
class Expansion {
 public:
  // `coef` has a row for each of `rows`, and is copied.
  Expansion(KernelSpec spec, Matrix support, std::vector<Index> rows, const Matrix& coef,
            std::vector<double> intercept, Team& team);

  Index outputs() const { return std::ssize(intercept_); }

  // out[t * outputs() + o] = f_o(x_t), in float64.
  void evaluate(Rows x, double* out, Team& team) const;

  // The winner of each row's one-vs-one vote, when the outputs are the pairs of `classes` classes.
  void vote(Rows x, Index classes, Index* winners, Team& team) const;

  // The same from float alone, with -1 for each row that rounding leaves in doubt. A value counts
  // for a pair's first class above the band, and for its second below.
  struct Band {
    double low, high;
  };
  void screen(Rows x, Index classes, Band band, Index* winners, Team& team) const;

 private:
  // The non-zero coefficients of one output within one chunk of support vectors.
  struct Stretch {
    Index output, first, count;
  };
  template <class T>
  struct Prepared {
    Sources<T> sources;
    std::vector<simd::Entry<T>> terms;
  };

  void index_coefficients(const Matrix& coef);
  void collapse();
  template <class T>
  const Prepared<T>& prepared(Team& team) const;
  // Calls consume(page, place in page, place in x, width, values), with f_o of row t in
  // values[o * width + t]. In float, the bounding output follows the true ones.
  template <class T>
  using Consumer = std::function<void(const Page<T>&, Index, Index, Index, const double*)>;
  template <class T>
  void for_strips(Rows x, Team& team, const Consumer<T>& consume) const;
  // Adds each row's sums to `out`, likewise.
  template <class T>
  void evaluate_few(Rows x, double* out, Team& team) const;
  bool screens(Rows x) const;
  void screen_all(Rows x, Index classes, Band band, Index* winners, Team& team) const;
  double largest_norm(Team& team) const;
  void vote_exactly(Rows x, Index classes, Index* winners, Team& team) const;
  bool evaluates_by_row(Rows x) const;

  const Matrix support_;
  const std::vector<Index> rows_;
  const Kernels kernels_;
  const std::vector<double> intercept_;
  std::vector<simd::Entry<double>> terms_;
  std::vector<Stretch> stretches_;
  std::vector<Index> chunk_starts_{0};  // into stretches_
  std::vector<double> absolute_sums_;   // of each output's coefficients
  Buffer<double> weights_;              // linear kernel: columns × outputs

  // Built on first use. The lock is held only to read or set a pointer.
  mutable std::mutex mutex_;
  mutable std::atomic<bool> screening_pays_{true};  // affects speed alone
  mutable std::atomic<double> largest_norm_{-1};    // of the support vectors
  mutable std::shared_ptr<const Prepared<float>> single_;
  mutable std::shared_ptr<const Prepared<double>> double_;
  mutable std::tuple<std::optional<Targets<float>>, std::optional<Targets<double>>>
      support_as_targets_;
};

}  // namespace fastsvm
