// Data whose values all lie on one even grid of at most 256 levels: images, indicators, ratings.
//
// Such rows are stored as small integers. Their dot products are then exact, and take a half to a
// thirty-second of the instructions. A row that is off the grid falls back on the packed kernel.
#pragma once

#include "base/buffer.hpp"
#include "base/team.hpp"
#include "kernel/encoding.hpp"
#include "simd/words.hpp"

namespace fastsvm {

class Grid {
 public:
  struct Sums {
    simd::Word levels = 0, squares = 0;
  };

  // The grid of these rows, if they have one and it is quicker than the encoding.
  static std::unique_ptr<Grid> find(const Encoding& encoding, Rows rows, Team& team);

  // Writes any row as words. Returns its largest distance from the grid, in steps.
  double quantise(const Matrix& matrix, Index row, simd::Word* out, Sums& sums) const;

  // Whether a distance from the grid is no more than rounding to T would explain. Float allows for
  // values that were printed with six digits.
  template <class T>
  bool negligible(double distance) const {
    const double size = largest + std::abs(origin / step);
    return distance <= (sizeof(T) == 4 ? 1e-6 * largest : 1e-15 * std::min(size, 1e3));
  }

  // The stored form of one of the rows that the grid was found from, or null.
  const simd::Word* stored(const Matrix& matrix, Index row, Sums& sums) const;

  Index bytes() const { return words_.size() * Index{sizeof(simd::Word)}; }

  double origin = 0, step = 1;
  int largest = 0;  // level
  simd::WordFormat format{};
  Index columns = 0, words = 0;
  bool walks = false;   // whether to visit only a source's non-zero words
  double cycles = 0;    // for the dot products of one vector of targets
  double distance = 0;  // of the stored rows from the grid

 private:
  bool guess(Rows rows);
  void choose_method(Rows rows);
  bool store(Rows rows, Team& team);

  const Matrix* matrix_ = nullptr;
  std::vector<Index> places_;  // of the matrix's rows in the store, or -1
  Buffer<simd::Word> words_;
  Buffer<Sums> sums_;
};

// All its sources must be stored in the grid.
template <class T>
std::unique_ptr<Kernel<T>> make_grid_kernel(const Encoding&, const Grid&,
                                            const Kernel<T>& fallback);

}  // namespace fastsvm
