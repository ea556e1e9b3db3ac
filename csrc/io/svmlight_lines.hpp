// The grammar of svmlight text:   label [qid:number] index:value ... [# comment]
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/types.hpp"

namespace fastsvm::io {

inline constexpr Index kLargestIndex = std::numeric_limits<std::int32_t>::max();

constexpr bool is_line_end(char c) { return c == '\n' || c == '\r'; }

struct Dialect {
  Index first_index = 1;             // the index of column 0
  Index last_index = kLargestIndex;  // the largest allowed
  Index labels = 1;                  // numbers that start a row; model files have several
  bool multilabel = false;           // instead, any number of them, joined by commas
};

struct Counts {
  Index rows = 0, labels = 0, entries = 0;

  Counts& operator+=(const Counts& other) {
    rows += other.rows;
    labels += other.labels;
    entries += other.entries;
    return *this;
  }
};

// What a row holds beside its labels and entries.
struct RowSummary {
  Index labels, entries, query;
};

// Whole lines, which one thread parses.
struct Piece {
  std::string_view text;  // ends with a line end
  Counts start;           // where its results go
  Counts size;
  Index lines = 0;    // lines read without a fault
  Index columns = 0;  // one more than the largest column seen
  Index queries = 0;  // rows with a qid
  std::string fault;  // what is wrong with the next line, if anything
};

// As much as parse_lines can write for this text, whatever it holds.
Counts upper_bounds(std::string_view text, const Dialect& dialect);

// Parses `piece.text` into arrays with room for upper_bounds(), sorting each row by column.
template <class V>
void parse_lines(Piece& piece, const Dialect& dialect, RowSummary* rows, double* labels,
                 std::int32_t* columns, V* values);

}  // namespace fastsvm::io
