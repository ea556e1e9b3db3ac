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
  template <class T, class F>
  void for_strips(Rows x, Team& team, F&& consume) const;
  template <class T>
  void evaluate_few(Rows x, double* out, Team& team) const;
  std::vector<Index> vote_roughly(Rows x, Index classes, Index* winners, Team& team) const;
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
  mutable std::shared_ptr<const Prepared<float>> single_;
  mutable std::shared_ptr<const Prepared<double>> double_;
  mutable std::tuple<std::optional<Targets<float>>, std::optional<Targets<double>>>
      support_as_targets_;
};

}  // namespace fastsvm
