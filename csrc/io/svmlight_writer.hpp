#pragma once

#include <string>
#include <vector>

#include "base/matrix.hpp"
#include "base/team.hpp"

namespace fastsvm::io {

struct LineFormat {
  Index first_index = 1;  // the index of column 0
  int digits = 0;         // of the entries' values; 0 for as many as read back exactly
};

// The svmlight lines of `x`, in consecutive parts, without its zeros. Each starts with its row of
// `labels`, written exactly, and its query if `queries` is not empty.
std::vector<std::string> format_lines(const DenseView<double>& labels, Indices queries,
                                      const Matrix& x, LineFormat format, Team& team);

}  // namespace fastsvm::io
