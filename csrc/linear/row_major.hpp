#pragma once

#include "base/buffer.hpp"
#include "base/matrix.hpp"
#include "base/team.hpp"

namespace fastsvm::linear {

// The samples in a layout that is quick to read by row: the caller's own, or one copy if its rows
// are strided, or are dense but mostly zero.
class RowMajor {
 public:
  RowMajor(const Matrix& x, Team& team);
  const Matrix& matrix() const { return matrix_; }

 private:
  template <class View>
  void compress(const View& x, Team& team);
  template <class View>
  void straighten(const View& x, Team& team);

  Matrix matrix_;
  Buffer<char> values_;
  Buffer<std::int32_t> indices_, offsets_;
};

}  // namespace fastsvm::linear
