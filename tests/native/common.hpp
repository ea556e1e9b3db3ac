// The core without Python, so that it can run under sanitizers and on an emulated processor.
// Answers are judged by scalar formulas written here.
#pragma once

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <random>

#include "kernel/kernel.hpp"

using namespace fastsvm;
using Kind = KernelSpec::Kind;

inline void expect(bool condition, const char* what, const char* where) {
  if (condition) return;
  std::printf("FAILED: %s (%s)\n", what, where);
  std::exit(1);
}

// Two overlapping classes, as a dense matrix and as compressed rows. With `levels`, values are
// whole numbers up to that.
struct Data {
  Data(Index n, Index d, double density, int levels) : rows(n), columns(d), values(n * d) {
    std::mt19937_64 engine(n * d);
    const auto uniform = [&] { return static_cast<double>(engine() >> 11) * 0x1p-53; };
    for (Index i = 0; i < n; ++i) {
      labels.push_back(2 * i >= n);
      for (Index j = 0; j < d; ++j) {
        if (uniform() >= (j < 4 ? 0.9 : density)) continue;
        const double u = j < 4 && labels[i] ? std::sqrt(uniform()) : uniform();
        values[i * d + j] = levels ? std::round(u * levels) : u;
        entries.push_back(values[i * d + j]);
        indices.push_back(j);
      }
      offsets.push_back(std::ssize(entries));
    }
  }

  Matrix matrix(bool sparse) const {
    if (!sparse) return Matrix::dense(values.data(), rows, columns);
    return {rows, columns, entries.data(), false, 0, 0, indices.data(), offsets.data(), true};
  }

  double kernel(const KernelSpec& k, Index a, Index b) const {
    double sum = 0;
    for (Index j = 0; j < columns; ++j) {
      const double x = values[a * columns + j], z = values[b * columns + j];
      if (x == 0 && z == 0) continue;
      if (!k.exponential()) sum += x * z;
      if (k.kind == Kind::rbf) sum += (x - z) * (x - z);
      if (k.kind == Kind::laplacian) sum += std::abs(x - z);
      if (k.kind == Kind::chi2) sum += (x - z) * (x - z) / (x + z);
    }
    if (k.exponential()) return std::exp(-k.gamma * sum);
    if (k.kind == Kind::poly) return std::pow(k.gamma * sum + k.coef0, k.degree);
    return k.kind == Kind::sigmoid ? std::tanh(k.gamma * sum + k.coef0) : sum;
  }

  Index rows, columns;
  std::vector<double> values, entries;
  std::vector<Index> labels, indices, offsets{0};
};

void check_kernel_solver();
void check_linear_solvers();
void check_parser();
