#include "io/svmlight_reader.hpp"

#include <stdexcept>
#include <vector>

namespace fastsvm::io {
namespace {

constexpr std::size_t kPieceBytes = 32 << 10;
constexpr double kNanosecondsPerByte = 2;

std::vector<Piece> split(std::string_view text) {
  std::vector<Piece> pieces;
  while (!text.empty()) {
    std::size_t last = std::min(kPieceBytes, text.size()) - 1;
    while (!is_line_end(text[last])) ++last;
    last += text.substr(last, 2) == "\r\n";
    pieces.emplace_back().text = text.substr(0, last + 1);
    text.remove_prefix(last + 1);
  }
  return pieces;
}

template <class T>
void grow(Buffer<T>& array, Index used, Index needed, double growth) {
  if (needed <= array.size()) return;
  Buffer<T> larger(std::max(static_cast<Index>(needed * growth), array.size() * 5 / 4));
  std::copy_n(array.data(), used, larger.data());
  array = std::move(larger);
}

template <class T>
void move_down(Buffer<T>& array, Index from, Index count, Index to) {
  if (from != to) std::copy(array.data() + from, array.data() + from + count, array.data() + to);
}

}  // namespace

template <class V>
SvmlightReader<V>::SvmlightReader(Dialect dialect, bool keep_queries, Index expected_bytes)
    : dialect_(dialect), keep_queries_(keep_queries), expected_bytes_(expected_bytes) {
  if (dialect.labels < 1 || dialect.labels > kLargestIndex || dialect.first_index < 0 ||
      dialect.last_index > kLargestIndex) {
    throw std::invalid_argument("impossible svmlight dialect");
  }
}

template <class V>
void SvmlightReader<V>::append(std::string_view text, Team& team) {
  if (text.empty()) return;
  if (!is_line_end(text.back())) throw std::logic_error("unfinished line");
  bytes_ += std::ssize(text);
  const double cost = kNanosecondsPerByte * text.size();
  std::vector<Piece> pieces = split(text);
  team.for_each(std::ssize(pieces), cost,
                [&](Index i) { pieces[i].size = upper_bounds(pieces[i].text, dialect_); });
  Counts needed = size;
  for (Piece& piece : pieces) {
    piece.start = needed;
    needed += piece.size;
  }
  reserve(needed);

  const Index first_row = size.rows;
  const auto rows_of = [&](const Piece& piece) {
    return summaries_.data() + (piece.start.rows - first_row);
  };
  team.for_each(std::ssize(pieces), cost, [&](Index i) {
    const Counts at = pieces[i].start;
    parse_lines(pieces[i], dialect_, rows_of(pieces[i]), labels.data() + at.labels,
                columns.data() + at.entries, values.data() + at.entries);
  });
  for (const Piece& piece : pieces) {  // in order, so that the first fault is the one reported
    lines += piece.lines;
    if (!piece.fault.empty()) throw std::invalid_argument(piece.fault);
    keep(piece, rows_of(piece));
  }
}

template <class V>
void SvmlightReader<V>::reserve(const Counts& needed) {
  // Expect the rest of the text to be like the part seen, with a margin. The caller may add a final
  // line end; any more than that means the length is unknown, and the arrays double.
  const Index unseen = expected_bytes_ - bytes_;
  const double growth = unseen >= -1 ? 1 + 1.25 * std::max<Index>(unseen, 0) / bytes_ : 2;
  grow(values, size.entries, needed.entries, growth);
  grow(columns, size.entries, needed.entries, growth);
  grow(labels, size.labels, needed.labels, growth);
  grow(offsets, size.rows + 1, needed.rows + 1, growth);
  if (dialect_.multilabel) grow(label_counts, size.rows, needed.rows, growth);
  if (keep_queries_) grow(queries, size.rows, needed.rows, growth);
  summaries_.make_room(needed.rows - size.rows);
}

// Joins a piece to the result, closing the gap that comments and blank lines left before it.
template <class V>
void SvmlightReader<V>::keep(const Piece& piece, const RowSummary* rows) {
  move_down(values, piece.start.entries, piece.size.entries, size.entries);
  move_down(columns, piece.start.entries, piece.size.entries, size.entries);
  move_down(labels, piece.start.labels, piece.size.labels, size.labels);
  for (Index k = 0, i = size.rows; k < piece.size.rows; ++k, ++i) {
    offsets[i + 1] = offsets[i] + rows[k].entries;
    if (dialect_.multilabel) label_counts[i] = rows[k].labels;
    if (keep_queries_) queries[i] = rows[k].query;
  }
  size += piece.size;
  width = std::max(width, piece.columns);
  rows_with_query += piece.queries;
}

template class SvmlightReader<float>;
template class SvmlightReader<double>;

}  // namespace fastsvm::io
