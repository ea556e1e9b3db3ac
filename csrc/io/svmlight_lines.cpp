// Every loop here stops at a line end, and the text ends with one, so none checks a length.
#include "io/svmlight_lines.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <utility>
#include <vector>

#include "io/decimal.hpp"

namespace fastsvm::io {
namespace {

constexpr bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\f' || c == '\v'; }
constexpr bool ends_row(char c) { return is_line_end(c) || c == '#'; }
constexpr bool ends_token(char c) { return is_blank(c) || ends_row(c); }

const char* skip_blanks(const char* p) {
  while (is_blank(*p)) ++p;
  return p;
}

std::string_view token_at(const char* first) {
  const char* last = first;
  while (!ends_token(*last)) ++last;
  return {first, static_cast<std::size_t>(last - first)};
}

struct Fault {
  std::string message;
};

[[noreturn]] void reject(const char* at, const char* reason) {
  constexpr std::size_t kShown = 40;
  const std::string_view token = token_at(at);
  if (token.find('\0') != token.npos) {
    throw Fault{"this is not plain text; if it is UTF-16, save it as UTF-8"};
  }
  std::string message = "'";
  for (const char c : token.substr(0, kShown)) message += ' ' < c && c <= '~' ? c : '?';
  message += token.size() > kShown ? "...' " : "' ";
  throw Fault{message + reason};
}

[[noreturn]] void reject_index(Index index, const Dialect& dialect) {
  if (index < dialect.first_index) {
    throw Fault{"index 0 in one-based data; if indices start at 0, pass zero_based=True"};
  }
  if (index > kLargestIndex) {
    throw Fault{"an index is above the limit of " + std::to_string(kLargestIndex)};
  }
  throw Fault{"index " + std::to_string(index) + " is beyond n_features=" +
              std::to_string(dialect.last_index - dialect.first_index + 1)};
}

const char* read_labels(const char* p, const Dialect& dialect, double* labels, Index& count) {
  if (dialect.multilabel && token_at(p).find(':') != std::string_view::npos) return p;
  for (;;) {
    if (ends_row(*p)) throw Fault{"the line ends where a number should follow"};
    double label = 0;
    const char* const end = read_decimal(p, label);
    const bool joined = end && dialect.multilabel && *end == ',';
    if (!end || !(joined || ends_token(*end)) || !std::isfinite(label)) {
      const std::string_view token = token_at(p);
      if (token.find(':') != token.npos) reject(p, "stands where the label should be");
      if (token.find(',') == token.npos) reject(p, "is not a finite number, as a label must be");
      reject(p,
             "is not a label; commas belong in a table (--format csv), or need multilabel=True in "
             "Python");
    }
    labels[count++] = label;
    p = joined ? end + 1 : skip_blanks(end);
    if (dialect.multilabel ? !joined : count == dialect.labels) return p;
  }
}

bool at_query(const char* p) {
  return (p[0] | 0x20) == 'q' && (p[1] | 0x20) == 'i' && (p[2] | 0x20) == 'd' && p[3] == ':';
}

const char* read_query(const char* p, Index& query) {
  const char* const last = p + token_at(p).size();
  const auto [end, error] = std::from_chars(p + 4, last, query);
  if (error != std::errc{} || end != last) reject(p, "is not qid: and a 64-bit whole number");
  return skip_blanks(last);
}

template <class V>
void sort_row(std::int32_t* columns, V* values, Index count, Index first_index) {
  std::vector<std::pair<std::int32_t, V>> entries(count);
  for (Index k = 0; k < count; ++k) entries[k] = {columns[k], values[k]};
  std::sort(entries.begin(), entries.end());
  for (Index k = 0; k < count; ++k) {
    columns[k] = entries[k].first;
    values[k] = entries[k].second;
    if (k > 0 && columns[k] == columns[k - 1]) {
      throw Fault{"index " + std::to_string(columns[k] + first_index) + " is repeated"};
    }
  }
}

template <class V>
const char* read_entries(const char* p, const Dialect& dialect, std::int32_t* columns, V* values,
                         Index& entries) {
  const Index first_index = dialect.first_index, last_index = dialect.last_index;
  Index count = 0, previous = -1;
  bool sorted = true;
  while (is_digit(*p)) {
    const char* const token = p;
    Index index = 0;
    for (; is_digit(*p) && index <= kLargestIndex; ++p) index = 10 * index + (*p - '0');
    if (*p != ':' && index <= kLargestIndex) reject(token, "is not index:value");
    if (index < first_index || index > last_index) reject_index(index, dialect);
    double value = 1;
    if (p[1] == '1' && p[2] == ' ') {  // indicator features are most of many files
      p += 3;
    } else {
      p = read_decimal(p + 1, value);
      if (!p || !ends_token(*p)) reject(token, "has a value that is not a finite number");
      // The largest float, printed with its eight digits, is a little above itself.
      const double too_large = sizeof(V) == 4 ? 0x1.ffffffp127 : kInfinity;
      if (std::abs(value) >= too_large) reject(token, "has too large a value");
      p += *p == ' ';
    }
    columns[count] = static_cast<std::int32_t>(index - first_index);
    values[count++] = static_cast<V>(value);
    sorted &= previous < index;
    previous = index;
    if (!is_digit(*p)) p = skip_blanks(p);
  }
  if (!ends_row(*p)) reject(p, "is not index:value with an unsigned whole index");
  if (!sorted) sort_row(columns, values, count, first_index);
  entries = count;
  return p;
}

}  // namespace

Counts upper_bounds(std::string_view text, const Dialect& dialect) {
  Index ends = 0, colons = 0, commas = 0;
  constexpr std::size_t kRun = 240;  // byte-sized counters let the compiler use vectors
  for (std::size_t first = 0; first < text.size(); first += kRun) {
    std::uint8_t run_ends = 0, run_colons = 0, run_commas = 0;
    for (const char c : text.substr(first, kRun)) {
      run_ends += (c == '\n') | (c == '\r');
      run_colons += c == ':';
      run_commas += c == ',';
    }
    ends += run_ends;
    colons += run_colons;
    commas += run_commas;
  }
  const Index numbers = std::ssize(text) / 2;  // each takes a digit and a separator
  const Index labels = dialect.multilabel ? ends + commas : ends * dialect.labels;
  return {std::min(ends, numbers), std::min(labels, numbers), colons};
}

template <class V>
void parse_lines(Piece& piece, const Dialect& dialect, RowSummary* rows, double* labels,
                 std::int32_t* columns, V* values) {
  const char* p = piece.text.data();
  const char* const end = p + piece.text.size();
  Counts size;
  Index lines = 0, width = 0, queries = 0;
  try {
    for (; p != end; ++lines) {
      // A byte-order mark may start any line, since files get joined end to end.
      if (p[0] == '\xEF' && p[1] == '\xBB' && p[2] == '\xBF') p += 3;
      p = skip_blanks(p);
      if (!ends_row(*p)) {
        RowSummary row{0, 0, 0};
        p = read_labels(p, dialect, labels + size.labels, row.labels);
        if (at_query(p)) {
          p = read_query(p, row.query);
          ++queries;
        }
        p = read_entries(p, dialect, columns + size.entries, values + size.entries, row.entries);
        rows[size.rows] = row;
        size += {1, row.labels, row.entries};
        if (row.entries > 0) width = std::max(width, Index{columns[size.entries - 1]} + 1);
      }
      while (!is_line_end(*p)) ++p;
      p += p[0] == '\r' && p + 1 != end && p[1] == '\n' ? 2 : 1;
    }
  } catch (Fault& fault) {
    piece.fault = std::move(fault.message);
  }
  piece.size = size;
  piece.lines = lines;
  piece.columns = width;
  piece.queries = queries;
}

template void parse_lines(Piece&, const Dialect&, RowSummary*, double*, std::int32_t*, float*);
template void parse_lines(Piece&, const Dialect&, RowSummary*, double*, std::int32_t*, double*);

}  // namespace fastsvm::io
