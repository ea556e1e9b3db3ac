#include "common.hpp"
#include "kernel/expansion.hpp"
#include "smo/solver.hpp"

namespace {

struct Case {
  const char* name;
  KernelSpec kernel;
  Index rows, columns;
  double density;
  int levels;
  bool sparse;
  double cost;
};

std::vector<double> train(const Case& c, const Data& data, int threads, Index cache,
                          double& intercept) {
  const Index n = data.rows;
  std::vector<double> linear(n), lower(n), upper(n), beta(n), fitted(n);
  for (Index i = 0; i < n; ++i) {
    linear[i] = data.labels[i] ? 1 : -1;
    (data.labels[i] ? lower : upper)[i] = -linear[i] * c.cost;
  }
  const std::vector<Index> samples = first_indices(n);
  const std::vector<std::int8_t> group(n);
  Problem problem{samples,      1,           n,           linear.data(), lower.data(),
                  upper.data(), beta.data(), group.data()};
  problem.fitted = fitted.data();
  Stopping stopping;
  stopping.fitted = false;
  Team team(threads);
  Monitor monitor;
  Gram gram(c.kernel, data.matrix(c.sparse), cache, data.labels, team, false);
  const Solution solution = solve(gram, {problem}, stopping, team, monitor)[0];
  expect(solution.status == Status::optimal, "converges", c.name);
  intercept = -solution.multipliers[0];
  return beta;
}

void check(const Case& c) {
  const Data data(c.rows, c.columns, c.density, c.levels);
  double intercept;
  const std::vector<double> beta = train(c, data, 3, 1 << 28, intercept);
  expect(beta == train(c, data, 1, 1 << 19, intercept), "threads and cache change no bit", c.name);

  const std::vector<Index> all = first_indices(c.rows);
  const Matrix x = data.matrix(c.sparse), other_form = data.matrix(!c.sparse);
  Team team(2);
  const Expansion model(c.kernel, x, all, Matrix::dense(beta.data(), c.rows, 1), {intercept}, team);
  std::vector<double> values(c.rows), first_value(1);
  std::vector<Index> winners(c.rows);
  model.evaluate({&other_form, all}, values.data(), team);
  model.evaluate(Rows{&x, all}.part(0, 1), first_value.data(), team);
  model.vote({&other_form, all}, 2, winners.data(), team);
  expect(std::abs(first_value[0] - values[0]) < 1e-7, "one row agrees with a batch", c.name);
  for (Index i = 0; i < c.rows; ++i) {
    expect(winners[i] == !(values[i] > 0), "votes follow the values", c.name);
    const double margin = data.labels[i] ? -values[i] : values[i];
    expect(std::abs(beta[i]) == c.cost || margin > 1 - 5.001e-4, "KKT below the bound", c.name);
    expect(beta[i] == 0 || margin < 1 + 5.001e-4, "KKT above zero", c.name);
    if (i % 37 != 0) continue;
    double expected = intercept;
    for (Index j = 0; j < c.rows; ++j)
      expected += beta[j] == 0 ? 0 : beta[j] * data.kernel(c.kernel, i, j);
    expect(std::abs(values[i] - expected) < 1e-7, "values match the formula", c.name);
  }
}

}  // namespace

void check_kernel_solver() {
  const Case cases[] = {
      {"shrinking", {Kind::rbf, 2}, 3001, 5, 1, 0, false, 3},
      {"large C", {Kind::rbf, 1}, 403, 3, 1, 0, false, 1e4},
      {"narrow kernel", {Kind::rbf, 900}, 333, 2, 1, 0, false, 1},
      {"cached", {Kind::rbf, 0.02}, 1301, 301, 1, 0, false, 1},
      {"walked", {Kind::rbf, 0.3}, 517, 90, 0.1, 0, false, 1},
      {"inverted index", {Kind::rbf, 0.1}, 1207, 3000, 0.01, 0, true, 1},
      {"bits", {Kind::rbf, 0.05}, 700, 70, 0.6, 1, true, 1},
      {"bytes", {Kind::rbf, 1e-5}, 700, 45, 0.9, 255, false, 1},
      {"bytes, walked", {Kind::rbf, 1e-6}, 400, 701, 0.35, 255, false, 1},
      {"bytes, polynomial", {Kind::poly, 1e-3, 1, 3}, 300, 45, 0.9, 9, false, 1},
      {"sigmoid", {Kind::sigmoid, 0.5, -1}, 250, 7, 1, 0, false, 1},
      {"linear", {Kind::linear}, 1500, 11, 0.5, 0, true, 1},
      {"laplacian", {Kind::laplacian, 0.1}, 301, 700, 0.02, 0, true, 1},
      {"chi2", {Kind::chi2, 0.5}, 301, 9, 0.8, 0, false, 1},
  };
  for (const Case& c : cases) check(c);
}
