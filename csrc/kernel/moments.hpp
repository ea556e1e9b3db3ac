#pragma once

#include <utility>

#include "base/matrix.hpp"
#include "base/team.hpp"

namespace fastsvm {

// The mean and variance of all entries, for gamma="scale". `weights` weighs rows, and may be null.
std::pair<double, double> moments(const Matrix& x, const double* weights, Team& team);

}  // namespace fastsvm
