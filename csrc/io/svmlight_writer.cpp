#include "io/svmlight_writer.hpp"

#include <charconv>

#include "io/decimal.hpp"

namespace fastsvm::io {

std::vector<std::string> format_lines(const DenseView<double>& labels, Indices queries,
                                      const Matrix& x, LineFormat format, Team& team) {
  constexpr Index kNumbersPerPart = 4096;
  constexpr double kNanosecondsPerNumber = 50;
  const Index numbers = labels.rows * labels.columns + x.stored();
  const Index step = kNumbersPerPart * x.rows / (numbers + 1) + 1;
  std::vector<std::string> parts(ceil_div(x.rows, step));
  team.for_each(std::ssize(parts), kNanosecondsPerNumber * numbers, [&](Index part) {
    std::string text;
    char token[2 * kLongestDecimal];
    const auto write_integer = [&](Index number) {
      return std::to_chars(token, token + kLongestDecimal - 2, number).ptr;
    };
    const auto add_token = [&](char* end) {
      *end = ' ';
      text.append(token, end + 1 - token);
    };
    for (Index i = part * step; i < std::min(x.rows, (part + 1) * step); ++i) {
      labels.for_row(i, [&](Index, double label) { add_token(write_decimal(token, label, 0)); });
      if (!queries.empty()) {
        text += "qid:";
        add_token(write_integer(queries[i]));
      }
      x.visit([&](const auto& view) {
        view.for_row(i, [&](Index column, double value) {
          if (value == 0) return;
          char* const colon = write_integer(column + format.first_index);
          *colon = ':';
          add_token(write_decimal(colon + 1, value, format.digits));
        });
      });
      text.back() = '\n';
    }
    parts[part] = std::move(text);
  });
  return parts;
}

}  // namespace fastsvm::io
