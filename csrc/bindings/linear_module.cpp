// fastsvm._linear. src/fastsvm/_linear.pyi documents it.
#include <pybind11/stl.h>

#include <numeric>
#include <optional>

#include "bindings/convert.hpp"
#include "linear/crammer_singer.hpp"
#include "linear/kernel_dual.hpp"
#include "linear/losses.hpp"
#include "linear/pegasos.hpp"
#include "linear/row_major.hpp"
#include "linear/solve.hpp"

namespace fastsvm::linear {
namespace {

using Output = py::array_t<double, py::array::c_style>;  // bound without conversion

template <class T>
Array<T> field(py::handle object, const char* name, Index size) {
  auto array = object.attr(name).cast<Array<T>>();
  require(array.size() == size, "an array has the wrong size");
  return array;
}

std::span<double> writable(Output& array, Index size) {
  require(array.size() == size, "an output array has the wrong size");
  return {array.mutable_data(), static_cast<std::size_t>(size)};
}

struct Reports {
  explicit Reports(Index count) : status(count), iterations(count), error(count) {}

  void set(Index k, const Solution& solution) {
    status[k] = static_cast<std::int8_t>(solution.status);
    iterations[k] = solution.iterations;
    error[k] = solution.error;
  }
  py::tuple to_python() const {
    return py::make_tuple(to_array(status), to_array(iterations), to_array(error));
  }

  std::vector<std::int8_t> status;
  std::vector<Index> iterations;
  Vector error;
};

// A fastsvm.linear.objective.Objective.
struct Objective {
  Objective(py::handle source, Index rows)
      : costs(field<double>(source, "costs", rows)),
        targets(field<double>(source, "targets", rows)),
        positives(source.attr("positives").cast<Array<Index>>()),
        boosts(field<double>(source, "boosts", positives.size())),
        squared(source.attr("squared").cast<bool>()),
        l1(source.attr("l1").cast<bool>()),
        joint(source.attr("joint").cast<bool>()),
        epsilon(source.attr("epsilon").cast<double>()),
        bias(source.attr("bias").cast<double>()),
        classifies(positives.size() > 0),
        count(classifies ? positives.size() : 1),
        rows(rows) {}

  simd::RowView view(const Matrix& x) const { return {x, x.rows, nullptr, bias > 0, bias}; }

  Problem problem(Index k) const {
    const double *y = targets.data(), *c = costs.data();
    if (!classifies) {
      return weighted_loss(
          rows, [&](Index i) { return y[i]; }, [&](Index i) { return c[i]; }, false, squared,
          epsilon);
    }
    const double positive = static_cast<double>(positives.data()[k]);
    const double signs[] = {-1, 1}, factors[] = {1, boosts.data()[k]};
    return weighted_loss(
        rows, [&](Index i) { return signs[y[i] == positive]; },
        [&](Index i) { return c[i] * factors[y[i] == positive]; }, true, squared, 0);
  }

  Array<double> costs, targets;
  Array<Index> positives;
  Array<double> boosts;
  bool squared, l1, joint;
  double epsilon, bias;
  bool classifies;
  Index count, rows;
};

py::tuple fit(py::handle X, py::handle source, double tol, Index max_iter, std::uint64_t seed,
              Output weights, std::optional<Output> duals, bool warm, py::handle control) {
  const Matrix x = as_matrix(X);
  const Objective objective(source, x.rows);
  const Index count = objective.count, width = x.columns + (objective.bias > 0);
  const auto w = writable(weights, count * width);
  const auto beta = duals ? writable(*duals, count * x.rows) : std::span<double>();
  const Index problems = objective.joint ? 1 : count;
  const auto part = [&](std::span<double> all, Index k) {
    return all.subspan(k * (all.size() / problems), all.size() / problems);
  };
  Reports reports(problems);
  const auto start = [&](Index k) {
    Solution solution;
    if (warm) {
      solution.w.assign(part(w, k).begin(), part(w, k).end());
      solution.beta.assign(part(beta, k).begin(), part(beta, k).end());
    }
    return solution;
  };
  const auto finish = [&](Index k, const Solution& solution) {
    std::ranges::copy(solution.w, part(w, k).begin());
    if (!beta.empty()) std::ranges::copy(solution.beta, part(beta, k).begin());
    reports.set(k, solution);
  };
  Array<Index> labels;
  if (objective.joint) {
    labels = objective.targets;
    require_below(as_span(labels), count, "a label is out of range");
  }
  const Goal goal{tol, max_iter, seed};
  run_released(control, [&](Team& team, Monitor& monitor) {
    const RowMajor layout(x, team);
    const Rows rows(objective.view(layout.matrix()));
    if (objective.joint) {
      Solution solution = start(0);
      crammer_singer(rows, {count, as_span(labels), as_span(objective.costs)}, goal,
                     {team, monitor}, solution);
      return finish(0, solution);
    }
    const auto problem = [&](Index k) { return objective.problem(k); };
    solve(rows, {count, objective.squared, objective.l1, problem, start, finish}, goal,
          {team, monitor});
  });
  return reports.to_python();
}

// A fastsvm._dual.Duals. Each layer of a position becomes a row of its own.
struct Duals {
  explicit Duals(py::handle source)
      : offsets(source.attr("offsets").cast<Array<Index>>()),
        samples(source.attr("samples").cast<Array<Index>>()),
        linear(source.attr("linear").cast<Array<double>>()),
        lower(field<double>(source, "lower", linear.size())),
        upper(field<double>(source, "upper", linear.size())) {
    const auto optional = [&]<class T>(const char* name, Array<T>& array) {
      if (!source.attr(name).is_none()) array = field<T>(source, name, linear.size());
    };
    optional("group", group);
    optional("sign", sign);
    optional("diagonal", diagonal);
    require(linear.ndim() == 2 && linear.shape(1) == samples.size(),
            "the samples and variables do not match");
    require_offsets(as_span(offsets), samples.size());
    require_below(as_span(group), 2, "a group must be 0 or 1");
  }

  // Calls f(row, position, entry) for problem k's entries of an array over the variables.
  template <class T, class F>
  void for_variables(Index k, T* all, F&& f) const {
    for (Index layer = 0, i = 0; layer < linear.shape(0); ++layer) {
      for (Index p = offsets.data()[k]; p < offsets.data()[k + 1]; ++p) {
        f(i++, p, all[layer * samples.size() + p]);
      }
    }
  }

  // Those entries, or none if the array was not given.
  template <class T>
  std::vector<T> gather(Index k, std::span<const T> all) const {
    std::vector<T> values;
    if (all.empty()) return values;
    for_variables(k, all.data(), [&](Index, Index, T value) { values.push_back(value); });
    return values;
  }

  Array<Index> offsets, samples;
  Array<double> linear, lower, upper, diagonal;
  Array<std::int8_t> group, sign;
};

Solution solve_one(const Matrix& x, const Duals& duals, Index k, std::span<double> beta,
                   const Goal& goal, Context context) {
  const auto own = [&](const auto& array) { return duals.gather(k, as_span(array)); };
  Solution solution{{}, duals.gather<double>(k, beta)};
  const Index n = std::ssize(solution.beta);
  if (n == 0) return solution;
  const auto group = own(duals.group), sign = own(duals.sign);
  std::vector<Index> samples(n);
  Problem problem(n);
  duals.for_variables(k, duals.linear.data(), [&](Index i, Index position, double linear) {
    samples[i] = duals.samples.data()[position];
    problem.target[i] = -linear;
  });
  std::ranges::copy(own(duals.lower), problem.lower.data());
  std::ranges::copy(own(duals.upper), problem.upper.data());
  const simd::RowView view{x,
                           n,
                           samples.data(),
                           group.empty() ? 0 : 1 + std::ranges::max(group),
                           0,
                           group.empty() ? nullptr : group.data(),
                           sign.empty() ? nullptr : sign.data()};
  solve_kernel_dual(view, own(duals.diagonal), problem, goal, context, solution);
  duals.for_variables(k, beta.data(),
                      [&](Index i, Index, double& value) { value = solution.beta[i]; });
  return solution;
}

py::tuple solve_duals(py::handle X, py::handle source, Output answer, double tol, Index max_iter,
                      py::handle control) {
  const Matrix x = as_matrix(X);
  const Duals duals(source);
  require_rows(as_span(duals.samples), x.rows);
  const auto beta = writable(answer, duals.linear.size());
  const Goal goal{tol,
                  max_iter,
                  0,
                  true,
                  source.attr("margin_relative").cast<bool>(),
                  source.attr("objective_floor").cast<double>()};
  const Index count = duals.offsets.size() - 1;
  Reports reports(count);
  run_released(control, [&](Team& team, Monitor& monitor) {
    const RowMajor layout(x, team);
    team.for_each(count, 1e3 * duals.samples.size(), [&](Index k) {
      reports.set(k, solve_one(layout.matrix(), duals, k, beta, goal, {team, monitor}));
    });
  });
  return reports.to_python();
}

py::tuple run_pegasos(py::handle X, py::handle source, py::handle settings, py::handle state,
                      Output current, Output mean, const Array<double>& bounds, double tol,
                      Index max_iter, std::uint64_t seed, bool record, py::handle control) {
  const Matrix x = as_matrix(X);
  const Objective objective(source, x.rows);
  const Index count = objective.count, width = x.columns + 1;
  const auto number = [&](const char* name) { return settings.attr(name).cast<double>(); };
  const Schedule schedule{number("regularisation"),
                          number("scale"),
                          number("shift"),
                          number("power"),
                          number("intercept_rate"),
                          settings.attr("batch").cast<Index>(),
                          settings.attr("average").cast<bool>(),
                          settings.attr("shuffle").cast<bool>()};
  require(schedule.batch > 0 && x.rows > 0, "a batch must not be empty");
  require(bounds.size() == count, "each function needs a bound");
  const auto centre = field<double>(state, "centre", x.columns);
  const auto started = field<Index>(state, "steps", count);
  std::vector<Index> steps(started.data(), started.data() + count);
  const auto iterates = writable(current, count * width), means = writable(mean, count * width);
  std::vector<Vector> histories(count);
  Reports reports(count);
  run_released(control, [&](Team& team, Monitor& monitor) {
    const RowMajor layout(x, team);
    const Rows rows({layout.matrix(), x.rows});
    team.for_each(count, 3 * count * x.rows * rows.cost() * max_iter, [&](Index k) {
      const Problem problem = objective.problem(k);
      Vector signed_weights(x.rows);
      for (Index i = 0; i < x.rows; ++i) signed_weights[i] = problem.target[i] * problem.weight[i];
      Walk walk{iterates.subspan(k * width, width), means.subspan(k * width, width), steps[k]};
      reports.set(
          k, pegasos(rows, signed_weights, as_span(centre), schedule, {tol, max_iter, seed},
                     bounds.data()[k], {team, monitor}, walk, record ? &histories[k] : nullptr));
      steps[k] = walk.steps;
      ++monitor.solved;
    });
  });
  return py::make_tuple(reports.to_python(), to_array(steps), histories);
}

Output multiply(py::handle X, const Array<double>& weights, py::handle control) {
  const Matrix x = as_matrix(X);
  require(weights.ndim() == 2 && weights.shape(1) == x.columns, "the weights do not match X");
  const Index count = weights.shape(0);
  Output result({count, x.rows});
  double* out = result.mutable_data();
  run_released(control, [&](Team& team, Monitor&) {
    std::optional<RowMajor> layout;
    if (!x.sparse() && x.column_stride != 1) layout.emplace(x, team);
    Rows({layout ? layout->matrix() : x, x.rows}).multiply_many(team, count, weights.data(), out);
  });
  return result;
}

Output combine(py::handle X, const Array<double>& coef, py::handle control, bool precise) {
  const Matrix x = as_matrix(X);
  require(coef.ndim() == 2 && coef.shape(1) == x.rows, "the coefficients do not match X");
  const Index count = coef.shape(0);
  Output result({count, x.columns});
  double* out = result.mutable_data();
  run_released(control, [&](Team& team, Monitor&) {
    const RowMajor layout(x, team);
    const Rows rows({layout.matrix(), x.rows});
    team.for_each(count, count * x.rows * rows.cost(), [&](Index k) {
      const double* own = coef.data() + k * x.rows;
      double* sum = out + k * x.columns;
      if (precise) return rows.combine(own, sum);
      std::fill_n(sum, x.columns, 0.0);
      rows.accumulate(team, rows.all(), own, sum);
    });
  });
  return result;
}

py::array_t<double> squared_norms(py::handle X, py::handle control) {
  const Matrix x = as_matrix(X);
  return to_array(run_released(control, [&](Team& team, Monitor&) {
    const RowMajor layout(x, team);
    return Rows({layout.matrix(), x.rows}).norms(team);
  }));
}

}  // namespace

PYBIND11_MODULE(_linear, module) {
  using namespace py::literals;
  module.def("fit", fit, "X"_a, "objective"_a, "tol"_a, "max_iter"_a, "seed"_a,
             "weights"_a.noconvert(), "duals"_a.noconvert(), "warm"_a, "control"_a);
  module.def("solve_duals", solve_duals, "X"_a, "duals"_a, "beta"_a.noconvert(), "tol"_a,
             "max_iter"_a, "control"_a);
  module.def("pegasos", run_pegasos, "X"_a, "objective"_a, "schedule"_a, "walk"_a,
             "current"_a.noconvert(), "mean"_a.noconvert(), "bounds"_a, "tol"_a, "max_iter"_a,
             "seed"_a, "record"_a, "control"_a);
  module.def("multiply", multiply, "X"_a, "weights"_a, "control"_a);
  module.def("combine", combine, "X"_a, "coef"_a, "control"_a, "precise"_a = true);
  module.def("squared_norms", squared_norms, "X"_a, "control"_a);
}

}  // namespace fastsvm::linear
