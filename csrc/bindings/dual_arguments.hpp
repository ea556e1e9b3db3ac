// Problems and their solutions, as Python passes and receives them.
#pragma once

#include "bindings/kernel_arguments.hpp"
#include "smo/problem.hpp"

namespace fastsvm {

// A fastsvm._dual.Duals, checked and cut into problems.
class Batch {
 public:
  Batch(py::handle duals, Index rows) : duals_(duals) {
    const Array<Index> offsets(duals.attr("offsets")), samples(duals.attr("samples"));
    const py::object beta = duals.attr("beta");
    require(py::isinstance<Array<double>>(beta), "beta must be a C-ordered float64 array");
    auto start = beta.cast<Array<double>>();
    const Index total = samples.size();
    require(start.ndim() == 2 && start.shape(0) > 0 && start.shape(1) == total,
            "beta must have a row for each layer and a column for each sample");
    const Index variables = start.size();
    const Indices cuts = as_span(offsets);
    require_offsets(cuts, total);
    require_rows(as_span(samples), rows);
    kept_.push_back(samples);

    const auto *linear = field<double>("linear", variables),
               *lower = field<double>("lower", variables),
               *upper = field<double>("upper", variables),
               *diagonal = field<double>("diagonal", variables),
               *anchor = field<double>("anchor", total),
               *known = field<double>("anchor_fitted", total);
    const auto *group = field<std::int8_t>("group", variables),
               *sign = field<std::int8_t>("sign", variables);
    require(linear && lower && upper && !anchor == !known, "a part of the problem is missing");
    double* values = start.mutable_data();
    for (Index k = 0; k < variables; ++k) {
      require(lower[k] <= values[k] && values[k] <= upper[k], "the start is outside the bounds");
      require(!group || group[k] == 0 || group[k] == 1, "groups must be 0 or 1");
      require(!sign || sign[k] == 1 || sign[k] == -1, "signs must be 1 or -1");
    }
    fitted = Array<double>(total);
    double* sums = fitted.mutable_data();
    known ? std::copy_n(known, total, sums) : std::fill_n(sums, total, 0.0);

    for (std::size_t k = 0; k + 1 < cuts.size(); ++k) {
      const auto from = [first = cuts[k]](auto* array) { return array ? array + first : nullptr; };
      problems.push_back({as_span(samples).subspan(cuts[k], cuts[k + 1] - cuts[k]),
                          static_cast<int>(start.shape(0)), total, from(linear), from(lower),
                          from(upper), from(values), from(group), from(sign), from(diagonal),
                          from(anchor), from(sums)});
    }
  }

  std::vector<Problem> problems;
  Array<double> fitted;

 private:
  template <class T>
  const T* field(const char* name, Index size) {
    const py::object value = duals_.attr(name);
    if (value.is_none()) return nullptr;
    const Array<T> array = value;
    require(array.size() == size, "the arrays of a problem differ in size");
    kept_.push_back(array);
    return array.data();
  }

  py::handle duals_;
  std::vector<py::object> kept_;
};

inline Stopping as_stopping(py::handle stopping, py::handle duals) {
  return {stopping.attr("tol").cast<double>(),        stopping.attr("max_iter").cast<Index>(),
          stopping.attr("shrinking").cast<bool>(),    stopping.attr("certify").cast<bool>(),
          stopping.attr("history").cast<bool>(),      stopping.attr("fitted").cast<bool>(),
          duals.attr("margin_relative").cast<bool>(), duals.attr("objective_floor").cast<double>()};
}

inline py::tuple as_fields(const std::vector<Solution>& solutions, Array<double> fitted,
                           Index values, bool with_history) {
  const Index count = std::ssize(solutions);
  const auto column = [&]<class T>(T, auto get) {
    Array<T> array(count);
    std::ranges::transform(solutions, array.mutable_data(), get);
    return array;
  };
  Array<double> multipliers({count, Index{2}});
  py::list history;
  for (Index k = 0; k < count; ++k) {
    std::ranges::copy(solutions[k].multipliers, multipliers.mutable_data(k));
    if (!with_history) continue;
    const auto& rows = solutions[k].history;
    history.append(Array<double>({Index{std::ssize(rows)}, Index{3}}, rows.front().data()));
  }
  return py::make_tuple(
      fitted, multipliers,
      column(std::int8_t(), [](const Solution& s) { return static_cast<std::int8_t>(s.status); }),
      column(0.0, &Solution::violation), column(0.0, &Solution::objective),
      column(Index(), &Solution::iterations), values, history);
}

}  // namespace fastsvm
