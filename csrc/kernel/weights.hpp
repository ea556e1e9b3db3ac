// The linear kernel's shortcut: Σ coef_s <x, z_s> is <x, w>, for w = Σ coef_s z_s.
#pragma once

#include "base/buffer.hpp"
#include "base/team.hpp"
#include "kernel/kernel.hpp"

namespace fastsvm {

// out[t * outputs + o] += Σ_j targets[t][j] × weights[j * outputs + o]
void add_linear(Rows targets, const double* weights, Index outputs, double* out, Team& team);

// w = Σ coef[s] × sources[s]
Buffer<double> combine_rows(Rows sources, const double* coef);

}  // namespace fastsvm
