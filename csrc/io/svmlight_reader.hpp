#pragma once

#include "base/buffer.hpp"
#include "base/team.hpp"
#include "io/svmlight_lines.hpp"

namespace fastsvm::io {

// Builds a CSR matrix from svmlight text that arrives block by block. Threads parse straight into
// the final arrays, whose spare room is never touched, so the memory used is that of the result.
template <class V>
class SvmlightReader {
 public:
  // `expected_bytes`, the length of the whole text or 0 if unknown, saves growing the arrays.
  SvmlightReader(Dialect dialect, bool keep_queries, Index expected_bytes);

  // Appends whole lines. A fault throws std::invalid_argument, and `lines` are those before it.
  void append(std::string_view text, Team& team);

  Counts size;
  Index lines = 0, width = 0;
  Index rows_with_query = 0;
  Buffer<V> values;
  Buffer<std::int32_t> columns;
  Buffer<Index> offsets{1, 0};
  Buffer<double> labels;
  Buffer<Index> label_counts;  // if multilabel
  Buffer<Index> queries;       // if kept

 private:
  void reserve(const Counts& needed);
  void keep(const Piece& piece, const RowSummary* rows);

  Dialect dialect_;
  bool keep_queries_;
  Index expected_bytes_, bytes_ = 0;
  Buffer<RowSummary> summaries_;  // of the current block
};

}  // namespace fastsvm::io
