// fastsvm._core. The interface is documented in src/fastsvm/_core.pyi.
#include "bindings/dual_arguments.hpp"
#include "bindings/probability_arguments.hpp"
#include "folds/alike.hpp"
#include "kernel/expansion.hpp"
#include "kernel/moments.hpp"
#include "simd/dispatch.hpp"

namespace fastsvm {
namespace {

using Kind = KernelSpec::Kind;

// The native object is made by the first call that has threads to make it with.
class PyGram {
 public:
  PyGram(py::object kernel, py::object samples, Index cache_bytes, py::object classes,
         bool many_fits)
      : kernel_(kernel),
        samples_(samples),
        spec_(as_kernel(kernel)),
        x_(as_samples(spec_, samples)),
        cache_bytes_(cache_bytes),
        many_fits_(many_fits) {
    require(spec_.kind != Kind::precomputed || x_.rows == x_.columns,
            "a precomputed kernel must be square");
    if (classes.is_none()) return;
    classes_ = as_rows(classes, std::numeric_limits<std::int32_t>::max());
    require(std::ssize(classes_) == x_.rows, "each row needs one class");
  }

  py::tuple solve(py::handle duals, py::handle settings, py::handle control) {
    const Batch batch(duals, x_.rows);
    const Stopping stopping = as_stopping(settings, duals);
    const Index before = gram_ ? gram_->values_computed() : 0;
    const auto solutions = run_kernel(spec_, control, [&](Team& team, Monitor& monitor) {
      return solve_alike(gram(team), batch.problems, stopping, team, monitor);
    });
    return as_fields(solutions, batch.fitted, gram_->values_computed() - before, stopping.history);
  }

  py::tuple score_folds(py::handle problems, py::handle task, py::handle stopping,
                        py::handle control) {
    const auto native = [this](Team& team) -> Gram& { return gram(team); };
    return score_small_folds(spec_, native, x_.rows, problems, task, stopping, control);
  }

  Array<double> multiply(py::handle rows, py::handle columns, Array<double> coef,
                         py::handle control, bool rough) {
    const auto targets = as_rows(rows, x_.rows), sources = as_rows(columns, x_.rows);
    require(coef.size() == std::ssize(sources), "each column needs one coefficient");
    Array<double> result(std::ssize(targets));
    double* out = result.mutable_data();
    run_kernel(spec_, control, [&](Team& team, Monitor&) {
      std::fill_n(out, targets.size(), 0.0);
      gram(team)
          .product(targets, rough ? gram(team).first_precision() : Precision::full, true, team)
          ->add({&gram(team).matrix(), sources}, coef.data(), out, team);
      require_finite(out, std::ssize(targets));
    });
    return result;
  }

 private:
  Gram& gram(Team& team) {
    if (!gram_) gram_ = std::make_unique<Gram>(spec_, x_, cache_bytes_, classes_, team, many_fits_);
    return *gram_;
  }

  const py::object kernel_, samples_;
  const KernelSpec spec_;
  const Matrix x_;
  const Index cache_bytes_;
  const bool many_fits_;
  std::vector<Index> classes_;
  std::unique_ptr<Gram> gram_;
};

class PyExpansion {
 public:
  PyExpansion(py::object kernel, py::object support, py::object coef, Array<double> intercept,
              py::object rows)
      : kernel_(kernel), support_(support), spec_(as_kernel(kernel)) {
    const bool precomputed = spec_.kind == Kind::precomputed;
    require(!precomputed || !rows.is_none(), "a precomputed kernel needs its support columns");
    const Matrix vectors = precomputed ? Matrix() : as_samples(spec_, support);
    const auto chosen =
        as_rows(rows, precomputed ? std::numeric_limits<Index>::max() : vectors.rows);
    columns_ = precomputed && !chosen.empty() ? std::ranges::max(chosen) + 1 : vectors.columns;
    const Matrix weights = as_matrix(coef);
    require(weights.rows == std::ssize(chosen) && weights.columns == intercept.size() &&
                weights.columns > 0,
            "coef needs a row for each support vector and a column for each intercept");
    Team alone(1);
    expansion_ = std::make_unique<Expansion>(
        spec_, vectors, chosen, weights,
        std::vector(intercept.data(), intercept.data() + intercept.size()), alone);
  }

  Array<double> evaluate(py::handle samples, py::handle control, py::handle rows) const {
    const Matrix x = queries(samples);
    const auto chosen = rows.is_none() ? std::vector<Index>() : as_rows(rows, x.rows);
    Array<double> result({rows.is_none() ? x.rows : std::ssize(chosen), expansion_->outputs()});
    double* out = result.mutable_data();
    const bool all = rows.is_none();
    run_kernel(spec_, control, [&](Team& team, Monitor&) {
      if (!all) return expansion_->evaluate({&x, chosen}, out, team);
      for_blocks(x, [&](Rows block, Index first) {
        expansion_->evaluate(block, out + first * expansion_->outputs(), team);
      });
    });
    return result;
  }

  Array<Index> vote(py::handle samples, py::handle control) const {
    return winners(samples, control, [&](Rows block, Index classes, Index* out, Team& team) {
      expansion_->vote(block, classes, out, team);
    });
  }

  Array<Index> screen(py::handle samples, py::handle control, double low, double high) const {
    return winners(samples, control, [&](Rows block, Index classes, Index* out, Team& team) {
      expansion_->screen(block, classes, {low, high}, out, team);
    });
  }

 private:
  template <class F>
  Array<Index> winners(py::handle samples, py::handle control, F&& elect) const {
    const Matrix x = queries(samples);
    const Index pairs = expansion_->outputs();
    const Index classes = std::llround((1 + std::sqrt(1 + 8.0 * pairs)) / 2);
    require(classes * (classes - 1) / 2 == pairs,
            "the functions are not the pairs of some classes");
    Array<Index> result(x.rows);
    Index* out = result.mutable_data();
    run_kernel(spec_, control, [&](Team& team, Monitor&) {
      for_blocks(x, [&](Rows block, Index first) { elect(block, classes, out + first, team); });
    });
    return result;
  }

  Matrix queries(py::handle samples) const {
    const Matrix x = as_samples(spec_, samples);
    require(spec_.kind == Kind::precomputed ? x.columns >= columns_ : x.columns == columns_,
            "the samples and the support vectors differ in their number of features");
    return x;
  }

  // A block at a time, so that working memory does not grow with the batch.
  template <class F>
  static void for_blocks(const Matrix& x, F&& task) {
    constexpr Index kBlock = 1 << 17;
    for (Index first = 0; first < x.rows; first += kBlock) {
      std::vector<Index> rows = first_indices(std::min(kBlock, x.rows - first));
      for (Index& row : rows) row += first;
      task(Rows{&x, rows}, first);
    }
  }

  py::object kernel_, support_;
  KernelSpec spec_;
  Index columns_;
  std::unique_ptr<Expansion> expansion_;
};

Array<double> kernel_block(py::handle kernel, py::handle left, py::handle right,
                           py::handle control) {
  const KernelSpec spec = as_kernel(kernel);
  require(spec.kind != Kind::precomputed, "a precomputed kernel has no function to evaluate");
  const Matrix a = as_samples(spec, left), b = as_samples(spec, right);
  require(a.columns == b.columns, "the matrices differ in their number of features");
  Array<double> result({a.rows, b.rows});
  double* out = result.mutable_data();
  run_kernel(spec, control, [&](Team& team, Monitor&) {
    const std::vector<Index> a_rows = first_indices(a.rows), b_rows = first_indices(b.rows);
    const Kernels kernels(spec, {&b, b_rows}, team);
    const Sources<double> sources(kernels.in<double>(), {&b, b_rows}, team);
    Targets<double> targets(kernels.in<double>(), {&a, a_rows}, team.size(), false);
    targets.for_pages(team, b.rows, [&](const Page<double>& page, Index first, Index width) {
      RowBlock<double> tile(kChunk, width);
      for (Index c = 0; c < sources.chunks(); ++c) {
        team.check();
        const Index count = sources[c].rows.size();
        page.compute(sources[c], 0, {tile.rows(), count, 0, width});
        for (Index t = 0; t < width; ++t) {
          for (Index s = 0; s < count; ++s) out[(first + t) * b.rows + c * kChunk + s] = tile[s][t];
        }
      }
      require_finite(out + first * b.rows, width * b.rows);
    });
  });
  return result;
}

py::tuple entry_moments(py::handle samples, py::handle weights, py::handle control) {
  const Matrix x = as_matrix(samples);
  const Array<double> w = weights.is_none() ? Array<double>() : weights.cast<Array<double>>();
  require(weights.is_none() || w.size() == x.rows, "each row needs one weight");
  const double* factors = weights.is_none() ? nullptr : w.data();
  const auto [mean, variance] =
      run_released(control, [&](Team& team, Monitor&) { return moments(x, factors, team); });
  return py::make_tuple(mean, variance);
}

py::list simd_levels() {
  py::list names;
  for (int level = 0; level <= static_cast<int>(simd::best_level()); ++level) {
    names.append(simd::name(static_cast<simd::Level>(level)));
  }
  return names;
}

}  // namespace
}  // namespace fastsvm

PYBIND11_MODULE(_core, module) {
  using namespace fastsvm;
  using namespace py::literals;
  py::class_<PyGram>(module, "Gram")
      .def(py::init<py::object, py::object, Index, py::object, bool>(), "kernel"_a, "X"_a,
           "cache_bytes"_a, "classes"_a = py::none(), "many_fits"_a = false)
      .def("solve", &PyGram::solve, "duals"_a, "stopping"_a, "control"_a)
      .def("score_folds", &PyGram::score_folds, "problems"_a, "task"_a, "stopping"_a, "control"_a)
      .def("multiply", &PyGram::multiply, "rows"_a, "columns"_a, "coef"_a, "control"_a,
           "rough"_a = false);
  py::class_<PyExpansion>(module, "Expansion")
      .def(py::init<py::object, py::object, py::object, Array<double>, py::object>(), "kernel"_a,
           "support"_a, "coef"_a, "intercept"_a, "rows"_a = py::none())
      .def("evaluate", &PyExpansion::evaluate, "X"_a, "control"_a, "rows"_a = py::none())
      .def("vote", &PyExpansion::vote, "X"_a, "control"_a)
      .def("screen", &PyExpansion::screen, "X"_a, "control"_a, "low"_a, "high"_a);
  module.def("kernel_block", &kernel_block, "kernel"_a, "A"_a, "B"_a, "control"_a);
  module.def("fit_sigmoids", &fit_sigmoids, "problems"_a, "scores"_a, "weights"_a, "control"_a);
  module.def("moments", &entry_moments, "X"_a, "weights"_a, "control"_a);
  module.def("simd_level", [] { return simd::name(simd::level()); });
  module.def("simd_levels", &simd_levels);
}
