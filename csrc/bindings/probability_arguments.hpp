// Calibration, on a fastsvm._problems.Problems and arrays that have a value for each position.
#pragma once

#include "bindings/kernel_arguments.hpp"
#include "folds/held_out.hpp"
#include "folds/sigmoid.hpp"

namespace fastsvm {

class Positions {
 public:
  explicit Positions(py::handle problems)
      : offsets_(problems.attr("offsets")), labels_(problems.attr("targets")) {
    require_offsets(as_span(offsets_), size());
  }

  Index size() const { return labels_.size(); }
  Index problems() const { return offsets_.size() - 1; }
  Index first(Index problem) const { return offsets_.data()[problem]; }
  const double* labels() const { return labels_.data(); }

  template <class T>
  const T* of(const Array<T>& array) const {
    require(array.size() == size(), "an array must have a value for each position");
    return array.data();
  }

 private:
  const Array<Index> offsets_;
  const Array<double> labels_;
};

inline py::tuple fit_sigmoids(py::handle problems, Array<double> scores, Array<double> weights,
                              py::handle control) {
  const Positions at(problems);
  const double *f = at.of(scores), *w = at.of(weights);
  Array<double> slopes(at.problems()), shifts(at.problems());
  double *a = slopes.mutable_data(), *b = shifts.mutable_data();
  run_released(control, [&](Team& team, Monitor&) {
    team.for_each(at.problems(), 50.0 * at.size(), [&](Index k) {
      const Index first = at.first(k);
      const auto found =
          fit_sigmoid({f + first, f + at.first(k + 1)}, at.labels() + first, w + first);
      a[k] = found[0], b[k] = found[1];
    });
  });
  return py::make_tuple(slopes, shifts);
}

// Gram.score_folds. `gram(team)` gives the native object, whose data has `rows` rows.
template <class F>
py::tuple score_small_folds(const KernelSpec& spec, F&& gram, Index rows, py::handle problems,
                            py::handle task, py::handle stopping, py::handle control) {
  const Positions at(problems);
  const Array<Index> samples(problems.attr("samples")), folds(task.attr("folds"));
  const Array<double> caps(task.attr("caps")), coef(task.attr("coef")), scores(task.attr("scores"));
  const Array<bool> near(task.attr("near"));
  require_rows(as_span(samples), rows);
  const Index *sample = at.of(samples), *fold = at.of(folds);
  const double *cap = at.of(caps), *beta = at.of(coef);
  const bool* is_near = at.of(near);
  const FoldRules rules{at.size() ? *std::max_element(fold, fold + at.size()) + 1 : 0,
                        task.attr("intercept").cast<bool>(), stopping.attr("tol").cast<double>(),
                        stopping.attr("max_iter").cast<Index>()};
  Array<double> held_out(at.size(), at.of(scores));
  Array<bool> solved(at.problems());
  double* score = held_out.mutable_data();
  bool* is_solved = solved.mutable_data();
  run_kernel(spec, control, [&](Team& team, Monitor& monitor) {
    Gram& kernel = gram(team);
    team.for_each(at.problems(), 300.0 * at.size(), [&](Index problem) {
      team.check();
      std::vector<Index> kept;
      std::vector<FoldRow> part;
      for (Index k = at.first(problem); k < at.first(problem + 1); ++k) {
        if (!is_near[k]) continue;
        kept.push_back(k);
        part.push_back({sample[k], fold[k], at.labels()[k], cap[k], beta[k], score[k]});
      }
      is_solved[problem] = score_folds(kernel, part, rules, team, monitor);
      if (!is_solved[problem]) return;
      for (std::size_t k = 0; k < kept.size(); ++k) score[kept[k]] = part[k].score;
    });
  });
  return py::make_tuple(held_out, solved);
}

}  // namespace fastsvm
