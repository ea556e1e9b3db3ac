#include "io/decimal.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <string>

// Apple's standard library lacks <charconv> for floating point; __cpp_lib_to_chars tells.

namespace fastsvm::io {
namespace {

// The locale changes only what strtod takes for a decimal point, so 1.25e3 is passed as 125e1.
double convert_without_point(const char* first, const char* last) {
  const char* const mark = std::find_if(first, last, [](char c) { return (c | 0x20) == 'e'; });
  const char* const point = std::find(first, mark, '.');
  constexpr long long kHuge = 1LL << 60;
  long long exponent = mark == last ? 0 : std::strtoll(mark + 1, nullptr, 10);
  exponent = std::clamp(exponent, -kHuge, kHuge);
  std::string text(first, point);
  if (point != mark) {
    text.append(point + 1, mark);
    exponent -= mark - (point + 1);
  }
  text += 'e';
  text += std::to_string(exponent);
  return std::strtod(text.c_str(), nullptr);
}

}  // namespace

double convert_decimal(const char* first, const char* last) {
#ifdef __cpp_lib_to_chars
  double value = 0;  // from_chars does not tell underflow from overflow
  if (std::from_chars(first, last, value).ec == std::errc{}) return value;
#endif
  return convert_without_point(first, last);
}

char* write_decimal(char* out, double value, int digits) {
  char* const limit = out + kLongestDecimal;
  const double plain_below = digits == 0 ? 1e15 : 10;  // whole numbers need no exponent up to here
  if (std::abs(value) < plain_below && value == static_cast<std::int64_t>(value)) {
    return std::to_chars(out, limit, static_cast<std::int64_t>(value)).ptr;
  }
#ifdef __cpp_lib_to_chars
  if (digits == 0) return std::to_chars(out, limit, value).ptr;
  return std::to_chars(out, limit, value, std::chars_format::general, digits).ptr;
#else
  char* const end = out + std::snprintf(out, kLongestDecimal, "%.*g", digits ? digits : 17, value);
  const auto portable = [](char c) { return is_digit(c) || c == '-' || c == '+' || c == 'e'; };
  char* const point = std::find_if_not(out, end, portable);  // the locale's, of any length
  if (point == end) return end;
  *point = '.';
  char* const fraction = std::find_if(point + 1, end, portable);
  return fraction == point + 1 ? end : std::copy(fraction, end, point + 1);
#endif
}

}  // namespace fastsvm::io
