// Decimal text to and from float64: correctly rounded, and the same in every locale.
#pragma once

#include <cstdint>

namespace fastsvm::io {

constexpr bool is_digit(char c) { return static_cast<unsigned char>(c - '0') < 10; }

// The value of the unsigned, well-formed number in [first, last). Infinite if it is too large.
double convert_decimal(const char* first, const char* last);

// Reads [sign] digits [. digits] [e [sign] digits] and returns its end, or null if there is no such
// number at `p`. The text must end in a character that no number contains.
inline const char* read_decimal(const char* p, double& value) {
  static constexpr double kPowers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                       1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                       1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
  static constexpr double kSigns[] = {1, -1};
  const bool negative = *p == '-';
  p += negative | (*p == '+');
  const char* const first = p;
  std::uint64_t mantissa = 0;  // may wrap, in which case `digits` rules it out
  for (; is_digit(*p); ++p) mantissa = 10 * mantissa + (*p - '0');
  std::int64_t digits = p - first, exponent = 0;
  if (*p == '.') {
    const char* const fraction = ++p;
    for (; is_digit(*p); ++p) mantissa = 10 * mantissa + (*p - '0');
    exponent = fraction - p;
    digits -= exponent;
  }
  if (digits == 0) return nullptr;
  if ((*p | 0x20) == 'e') {
    const bool down = *++p == '-';
    p += down | (*p == '+');
    if (!is_digit(*p)) return nullptr;
    std::int64_t power = 0;
    for (; is_digit(*p); ++p) power = power < 1000 ? 10 * power + (*p - '0') : power;
    exponent += down ? -power : power;
  }
  // If the mantissa and the power of ten are both exact, one operation rounds correctly (Clinger).
  if (digits <= 19 && mantissa <= std::uint64_t{1} << 53 && -22 <= exponent && exponent <= 22) {
    value = static_cast<double>(static_cast<std::int64_t>(mantissa));
    if (exponent < 0) value /= kPowers[-exponent];
    if (exponent > 0) value *= kPowers[exponent];
  } else {
    value = convert_decimal(first, p);
  }
  value *= kSigns[negative];
  return p;
}

inline constexpr int kLongestDecimal = 32;

// Writes `value` as printf's %g would with that many digits, or, if `digits` is 0, so that it reads
// back exactly. Returns the end, at most kLongestDecimal characters on.
char* write_decimal(char* out, double value, int digits);

}  // namespace fastsvm::io
