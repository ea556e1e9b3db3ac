#include "linear/symmetric.hpp"

#include <cmath>
#include <stdexcept>

namespace fastsvm::linear {
namespace {
constexpr double kMaddCost = 0.03;  // nanoseconds, inside rank_update
// A matrix up to this size fits one core's cache, so sharing it out costs more than it saves.
constexpr Index kCachedSize = 400;
}  // namespace

double Symmetric::outer_cost(const Rows& rows) {
  const double entries = rows.entries();
  return 10 + entries * (rows.sparse() ? 2 + 0.5 * entries : 0.7 + kMaddCost / 2 * entries);
}

void Symmetric::shape(Index size) {
  size_ = size;
  padded_ = round_up(size, kBundle);
  stride_ = padded_ | kBundle;  // an odd number of cache lines, so columns spread over the cache
  values_.make_room(padded_ * stride_);
}

void Symmetric::reset(Index size) {
  shape(size);
  std::fill_n(values_.data(), padded_ * stride_, 0.0);
}

// sum += AᵀB from row and column `first` on.
void Symmetric::add_products(Team& team, double* sum, const double* A, const double* B, Index depth,
                             Index first) const {
  const Index rest = padded_ - first;
  team.for_each(rest / kBundle, rest > kCachedSize ? kMaddCost * depth * rest * rest / 2 : 0,
                [&](Index band) {
                  ops().rank_update(sum, A, B, stride_, depth, first + band * kBundle, padded_);
                });
}

void Symmetric::add_outer(Team& team, const Rows& rows, const std::vector<Index>& list,
                          const Vector& coef) {
  const auto scatter = [&](Index first, Index last, double* sum) {
    std::vector<Index> columns(size_);
    Vector values(size_);
    for (Index k = first; k < last; ++k) {
      if (k % 256 == 255) team.check();
      Index found = 0;
      rows.for_row(list[k], [&](Index j, double value) {
        columns[found] = j;
        values[found++] = value;
      });
      // Two rows of the sum at a time. The one entry written below the diagonal means nothing.
      Index p = 0;
      for (; p + 1 < found; p += 2) {
        double *upper = sum + columns[p] * stride_, *lower = sum + columns[p + 1] * stride_;
        const double a = coef[k] * values[p], b = coef[k] * values[p + 1];
        for (Index q = p; q < found; ++q) {
          const Index j = columns[q];
          const double value = values[q];
          upper[j] += a * value;
          lower[j] += b * value;
        }
      }
      if (p < found) sum[columns[p] * (stride_ + 1)] += coef[k] * values[p] * values[p];
    }
  };
  const auto multiply = [&](Index first, Index last, double* sum) {
    const Index depth = std::min<Index>(last - first, padded_ <= 64 ? 32 : 96);
    Buffer<double> plain(depth * stride_), scaled(depth * stride_);
    for (Index top = first; top < last; top += depth) {
      team.check();
      const Index height = std::min(depth, last - top);
      std::fill_n(plain.data(), height * stride_, 0.0);
      for (Index k = 0; k < height; ++k) rows.add(list[top + k], 1, &plain[k * stride_]);
      std::fill_n(scaled.data(), height * stride_, 0.0);
      for (Index k = 0; k < height; ++k) {
        ops().axpy(coef[top + k], &plain[k * stride_], &scaled[k * stride_], padded_);
      }
      add_products(team, sum, scaled.data(), plain.data(), height, 0);
    }
  };
  sum_ranges(team, std::ssize(list), outer_cost(rows), values_.data(), padded_ * stride_,
             [&](Index first, Index last, double* sum) {
               rows.sparse() ? scatter(first, last, sum) : multiply(first, last, sum);
             });
}

void Symmetric::factor(Team& team, Index size, const std::function<void(Index, double*)>& fill) {
  shape(size);
  for (double jitter = 1e-15; jitter < 1e3; jitter *= 100) {
    team.for_ranges(padded_, size > kCachedSize ? 0.3 * size : 1, [&](Index first, Index last) {
      for (Index i = first; i < last; ++i) {
        std::fill(row(i) + i / kBundle * kBundle, row(i) + padded_, 0.0);
        if (i < size) fill(i, row(i));
        row(i)[i] = i < size ? row(i)[i] * (1 + jitter) : 1;
      }
    });
    if (eliminate(team)) return;
  }
  throw std::overflow_error("the Hessian is not finite");
}

// Right-looking by panels, and left-looking by bands of kBundle rows within a panel.
bool Symmetric::eliminate(Team& team) {
  const Index panel = padded_ <= 512 ? 32 : 96;
  Buffer<double> negated(panel * stride_);
  for (Index top = 0; top < padded_; top += panel) {
    team.check();
    const Index bottom = std::min(top + panel, padded_);
    for (Index band = top; band < bottom; band += kBundle) {
      ops().rank_update(row(0), negated.data(), row(top), stride_, band - top, band, padded_);
      for (Index i = band; i < band + kBundle; ++i) {
        double *own = row(i), *minus = &negated[(i - top) * stride_];
        for (Index k = band; k < i; ++k) {
          ops().axpy(-row(k)[i], row(k) + band, own + band, padded_ - band);
        }
        if (!(own[i] > 0 && own[i] < kInfinity)) return false;
        const double scale = 1 / std::sqrt(own[i]);
        std::fill(own + band, own + i, 0.0);
        for (Index j = band; j < padded_; ++j) minus[j] = -(own[j] *= scale);
      }
    }
    add_products(team, row(0), negated.data(), row(top), bottom - top, bottom);
  }
  return true;
}

void Symmetric::solve(double* x) const {
  for (Index i = 0; i < size_; ++i) {
    x[i] /= row(i)[i];
    ops().axpy(-x[i], row(i) + i + 1, x + i + 1, size_ - i - 1);
  }
  for (Index i = size_ - 1; i >= 0; --i) {
    x[i] = (x[i] - ops().dot(row(i) + i + 1, x + i + 1, size_ - i - 1)) / row(i)[i];
  }
}

void OuterSum::update(Team& team, const Rows& rows, const std::vector<Index>& list,
                      const double* weights) {
  std::vector<Index> changed;
  Vector change;
  const auto take = [&](Index i, double sign) {
    changed.push_back(i);
    change.push_back(sign * weights[i]);
  };
  auto had = list_.begin();
  for (Index i : list) {
    for (; had != list_.end() && *had < i; ++had, ++churn_) take(*had, -1);
    if (had != list_.end() && *had == i) {
      ++had;
    } else {
      take(i, 1);
    }
  }
  for (; had != list_.end(); ++had, ++churn_) take(*had, -1);
  // Subtraction leaves rounding errors behind, which must stay small beside what remains.
  if (sum_.size() == 0 || changed.size() > list.size() || churn_ > 16 * std::ssize(list)) {
    sum_.reset(rows.width());
    churn_ = 0;
    changed.clear();
    change.clear();
    for (Index i : list) take(i, 1);
  }
  sum_.add_outer(team, rows, changed, change);
  list_ = list;
}

}  // namespace fastsvm::linear
