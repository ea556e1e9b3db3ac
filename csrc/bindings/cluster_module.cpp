// fastsvm._cluster: a Shard for each worker and their joint Holder for the client, with Python
// between them to carry the messages. The interface is documented in src/fastsvm/_cluster.pyi.
#include <optional>

#include "bindings/dual_arguments.hpp"
#include "smo/shard.hpp"
#include "smo/solver.hpp"

namespace fastsvm {
namespace {

template <class T>
std::vector<T> to_vector(py::handle items) {
  const auto array = items.cast<py::array_t<T, py::array::c_style>>();
  return {array.data(), array.data() + array.size()};
}

KernelSpec for_any_sources(py::handle kernel) {
  KernelSpec spec = as_kernel(kernel);
  spec.any_sources = true;
  return spec;
}

// A worker's end: a Shard of its own rows.
class PyShard {
 public:
  PyShard(py::object kernel, py::object samples, py::object duals, double scale, py::tuple start,
          int threads, py::object poll)
      : kernel_(kernel),
        samples_(samples),
        duals_(duals),
        spec_(for_any_sources(kernel)),
        x_(as_samples(spec_, samples)),
        batch_(duals, x_.rows),
        team_(spec_.kind == KernelSpec::Kind::callable ? 1 : threads, [poll] {
          py::gil_scoped_acquire held;
          poll();
        }) {
    require(batch_.problems.size() == 1, "a shard holds one problem");
    whole_.scale = scale;
    with(start, [&] {
      gram_.emplace(spec_, x_, 0, Indices(), team_);
      shard_.emplace(*gram_, batch_.problems[0], team_, &whole_);
    });
  }

  py::tuple state() const {
    const Shard& s = *shard_;
    Array<double> allowances(s.depth());
    for (Index level = 0; level < s.depth(); ++level)
      allowances.mutable_at(level) = s.allowance(level);
    return py::make_tuple(s.precision() == Precision::single, s.groups(), s.active_positions(),
                          s.support(), s.free(), std::pow(s.coefficient_norm(), 2), allowances);
  }

  py::tuple survey(Index count, bool shrinking) {
    require(count > 0, "a survey needs a positive count");
    double planned = 0;
    {
      py::gil_scoped_release released;
      survey_ = shard_->survey(count);
      if (shrinking && survey_.finite) planned = shard_->plan_shrinking();
    }
    std::vector<Candidate> all;
    py::list ends;
    for (const auto& sides : survey_.worst) {
      for (const auto& side : sides) {
        all.insert(all.end(), side.begin(), side.end());
        ends.append(all.size());
      }
    }
    return py::make_tuple(to_array(all), ends, survey_.finite, planned);
  }

  py::array members(py::handle ids) {
    const Problem& problem = batch_.problems[0];
    members_ = shard_->members(as_rows(ids, problem.layers * problem.stride));
    return to_array(members_);
  }

  void move(Array<double> values, double nanoseconds, py::tuple changes) {
    require(values.size() == std::ssize(members_), "each member needs one value");
    for (Index k = 0; k < values.size(); ++k) members_[k].value = values.at(k);
    InnerResult result;
    result.nanoseconds = nanoseconds;
    with(changes, [&] { shard_->move(std::exchange(members_, {}), result); });
  }

  void shrink() {
    py::gil_scoped_release released;
    shard_->shrink(survey_, 0);  // the client remembers the violation
  }

  void restore(py::tuple changes) {
    with(changes, [&] { shard_->restore(); });
  }

  py::tuple drift() {
    require(shard_->depth() > 0, "no level is set aside");
    const Drift drift = shard_->drift();
    return py::make_tuple(drift.squared, drift.rounding);
  }

  void restore_doubtful(double first, double second, double squared, double rounding,
                        py::tuple changes) {
    require(shard_->depth() == 1, "exactly one level must be set aside");
    with(changes, [&] { shard_->restore_doubtful({first, second}, {squared, rounding}); });
  }

  bool recheck(double first, double second, double allowed, py::tuple all) {
    bool recomputed = false;
    with(all, [&] { recomputed = shard_->recheck({first, second}, allowed); });
    return recomputed;
  }

  void refresh(py::tuple all) {
    with(all, [&] { shard_->refresh(); });
  }

  double objective() { return shard_->objective(); }
  Array<double> fitted() const { return batch_.fitted; }
  Index values_computed() const { return gram_->values_computed(); }

 private:
  // Runs the work without the GIL, on these terms: a pair of rows and their coefficients.
  template <class F>
  void with(const py::tuple& terms, F&& work) {
    const py::object samples = terms[0];
    const Matrix sources = as_samples(spec_, samples);
    const auto coef = terms[1].cast<Array<double>>();
    require(coef.size() == sources.rows && sources.columns == x_.columns,
            "terms need one coefficient for each row, and the shard's features");
    const std::vector<Index> rows = first_indices(sources.rows);
    whole_.rows = {&sources, rows}, whole_.coef = coef.data();
    py::gil_scoped_release released;
    work();
  }

  const py::object kernel_, samples_, duals_;
  const KernelSpec spec_;
  const Matrix x_;
  const Batch batch_;
  Team team_;
  Whole whole_;
  std::optional<Gram> gram_;
  std::optional<Shard> shard_;
  Survey survey_;
  std::vector<Member> members_;
};

// The client's end: all the shards, as the outer loop sees them. It is used without the GIL.
class Cluster final : public Holder {
 public:
  Cluster(py::handle shards, const KernelSpec& spec, int layers)
      : shards_(shards), spec_(spec), layers_(layers) {
    read_state();
  }

  // Working sets are prepared by the team of the call that solves.
  void use(Team& team) { team_ = &team; }

  Precision precision() const override { return single_ ? Precision::single : Precision::full; }
  int groups() const override { return groups_; }
  Index active_positions() const override { return active_; }
  Index active_variables() const override { return active_ * layers_; }
  Index support() const override { return support_; }
  Index free() const override { return free_; }
  double coefficient_norm() const override { return std::sqrt(squared_norm_); }
  Index depth() const override { return std::ssize(allowances_); }
  double allowance(Index level) const override { return allowances_[level]; }
  double level_violation() const override { return violations_[depth() - 1]; }
  double plan_shrinking() override { return planned_; }
  Gram& gram() override { return *gram_; }

  Survey survey(Index count) override {
    py::gil_scoped_acquire held;
    const py::tuple answer = call("survey", count), sides = answer[0];
    Survey survey;
    for (int k = 0; k < 4; ++k) {
      auto& side = survey.worst[k / 2][k % 2] = to_vector<Candidate>(sides[k]);
      keep_worst(side, count);
    }
    survey.finite = answer[1].cast<bool>();
    planned_ = answer[2].cast<double>();
    return survey;
  }

  std::vector<Member> members(std::vector<Index> ids) override {
    py::gil_scoped_acquire held;
    const py::tuple answer = call("members", to_array(ids));
    std::vector<Member> members = to_vector<Member>(answer[0]);
    gram_.reset();
    rows_ = answer[1];
    const Matrix rows = as_samples(spec_, rows_);
    require(rows.rows == std::ssize(members), "each member needs one row");
    for (Index k = 0; k < rows.rows; ++k) members[k].sample = k;
    gram_.emplace(spec_, rows, 0, Indices(), *team_);
    return members;
  }

  // Every shard waits for the block and the inner solver, so each is charged for them.
  void move(const std::vector<Member>& members, const InnerResult& result) override {
    const double block =
        std::pow(members.size(), 2) * gram_->product_cost(gram_->first_precision());
    py::gil_scoped_acquire held;
    call("move", to_array(members), result.steps, result.nanoseconds + block,
         gram_->values_computed());
  }

  bool shrink(const Survey&, double violation) override {
    violations_.resize(depth());
    violations_.push_back(violation);
    ask<void>("shrink");
    return true;
  }

  bool restore() override {
    if (depth() == 0) return false;
    ask<void>("restore");
    return true;
  }

  Drift drift() override {
    const auto [squared, rounding] = ask<std::pair<double, double>>("drift");
    return {squared, rounding};
  }

  void restore_doubtful(const Multipliers& at, Drift drift) override {
    ask<void>("restore_doubtful", at[0], at[1], drift.squared, drift.rounding);
  }
  bool recheck(const Multipliers& at, double allowed) override {
    return ask<bool>("recheck", at[0], at[1], allowed);
  }
  void refresh() override { ask<void>("refresh"); }
  double objective() override { return ask<double>("objective"); }

 private:
  template <class Result, class... Arguments>
  Result ask(const char* name, Arguments... arguments) {
    py::gil_scoped_acquire held;
    return call(name, arguments...).template cast<Result>();
  }

  template <class... Arguments>
  py::object call(const char* name, const Arguments&... arguments) {
    const py::object answer = shards_.attr(name)(arguments...);
    read_state();
    return answer;
  }

  void read_state() {
    py::handle allowances;
    const py::object state = shards_.attr("state");
    std::tie(single_, groups_, active_, support_, free_, squared_norm_, allowances) =
        state.cast<std::tuple<bool, int, Index, Index, Index, double, py::handle>>();
    allowances_ = to_vector<double>(allowances);
  }

  const py::handle shards_;
  const KernelSpec& spec_;
  const int layers_;
  Team* team_ = nullptr;
  py::object rows_;  // of the working set
  std::optional<Gram> gram_;

  bool single_;
  int groups_;
  Index active_, support_, free_;
  double squared_norm_, planned_ = 0;
  std::vector<double> allowances_, violations_;  // by level
};

py::tuple solve_on(py::handle shards, py::handle kernel, py::handle duals, py::handle settings,
                   py::handle control) {
  const KernelSpec spec = for_any_sources(kernel);
  const Batch batch(duals, std::numeric_limits<Index>::max());
  require(batch.problems.size() == 1, "a cluster solves one problem at a time");
  const Stopping stopping = as_stopping(settings, duals);
  Cluster cluster(shards, spec, batch.problems[0].layers);
  const Solution solution = run_kernel(spec, control, [&](Team& team, Monitor& monitor) {
    cluster.use(team);
    return solve(cluster, spec, batch.problems[0], stopping, team, monitor);
  });
  return as_fields({solution}, batch.fitted, 0, stopping.history);
}

}  // namespace
}  // namespace fastsvm

PYBIND11_MODULE(_cluster, module) {
  using namespace fastsvm;
  PYBIND11_NUMPY_DTYPE(Candidate, key, id);
  PYBIND11_NUMPY_DTYPE(Member, id, sample, value, lower, upper, gradient, diagonal, sign, group);
  py::class_<PyShard>(module, "Shard")
      .def(py::init<py::object, py::object, py::object, double, py::tuple, int, py::object>())
      .def("state", &PyShard::state)
      .def("survey", &PyShard::survey)
      .def("members", &PyShard::members)
      .def("move", &PyShard::move)
      .def("shrink", &PyShard::shrink)
      .def("restore", &PyShard::restore)
      .def("drift", &PyShard::drift)
      .def("restore_doubtful", &PyShard::restore_doubtful)
      .def("recheck", &PyShard::recheck)
      .def("refresh", &PyShard::refresh)
      .def("objective", &PyShard::objective)
      .def("fitted", &PyShard::fitted)
      .def("values_computed", &PyShard::values_computed);
  module.def("solve", &solve_on);
}
