#include "smo/cholesky.hpp"

#include "simd/dispatch.hpp"

namespace fastsvm {
namespace {
constexpr Index kBlock = 16;  // rows that are eliminated together
}

void add_rows(const double* const* rows, const double* weights, Index first, Index last,
              double sign, Index column, Index width, double* out) {
  const auto accumulate = simd::ops<simd::TileOps<double>>().accumulate;
  simd::Entry<double> terms[kBlock];
  const double* tails[kBlock];
  while (first < last) {
    std::int32_t count = 0;
    for (; first < last && count < kBlock; ++first) {
      if (weights[first] == 0) continue;
      terms[count] = {count, sign * weights[first]};
      tails[count++] = rows[first] + column;
    }
    if (count > 0) accumulate(tails, terms, count, width, out);
  }
}

bool Cholesky::factor(Index size, const std::function<void(Index, double*)>& fill, Team& team) {
  size_ = size;
  r_.reshape(size, size + kRowPadding);
  for (Index i = 0; i < size; ++i) {
    fill(i, r_[i]);
    std::fill_n(r_[i] + size, kRowPadding, 0.0);
  }
  // Row i loses R[k][i] times each earlier row k: a block of them at a time, while they are near.
  const auto eliminate = [&](Index i, Index first, Index last) {
    for (Index k = first; k < last; ++k) r_[i][k] = r_[k][i];
    add_rows(r_.rows(), r_[i], first, last, -1, i, size - i, r_[i] + i);
  };
  for (Index first = 0; first < size; first += 2 * kBlock) {
    const Index last = std::min(size, first + 2 * kBlock), rest = size - last;
    for (Index i = first; i < last; ++i) {
      eliminate(i, first, i);
      if (!(r_[i][i] > 0)) return false;
      const double scale = 1 / std::sqrt(r_[i][i]);
      for (Index j = i; j < size; ++j) r_[i][j] *= scale;
    }
    team.for_ranges(rest, 50 + 2.0 * rest, [&](Index from, Index to) {
      for (Index i = last + from; i < last + to; ++i) eliminate(i, first, last);
    });
    team.check();
  }
  return true;
}

void Cholesky::solve_transposed(Padded& b) const {
  for (Index first = 0; first < size_; first += kBlock) {
    const Index last = std::min(size_, first + kBlock);
    for (Index i = first; i < last; ++i) {
      if (b[i] == 0) continue;
      const double y = b[i] /= r_[i][i];
      for (Index j = i + 1; j < last; ++j) b[j] -= y * r_[i][j];
    }
    add_rows(r_.rows(), b.data(), first, last, -1, last, size_ - last, &b[last]);
  }
}

void Cholesky::solve(Padded& b) const {
  for (Index first = (size_ - 1) / kBlock * kBlock; first >= 0; first -= kBlock) {
    const Index last = std::min(size_, first + kBlock);
    for (Index i = last - 1; i >= first; --i) {
      const double x = b[i] /= r_[i][i];
      for (Index j = first; j < i; ++j) b[j] -= x * r_[i][j];
    }
    add_rows(r_.rows(), b.data(), first, last, -1, 0, first, b.data());
  }
}

}  // namespace fastsvm
