#include "kernel/grid.hpp"

#include <cstring>

#include "simd/dispatch.hpp"

namespace fastsvm {

using simd::Word;

std::unique_ptr<Grid> Grid::find(const Encoding& encoding, Rows rows, Team& team) {
  // Sums of 255² must fit 31 bits. Few rows would not repay the search.
  const bool suits = encoding.term == simd::Term::product || encoding.term == simd::Term::square;
  if (!suits || encoding.has_rare() || encoding.columns > 32'000 || rows.size() < 256) return {};
  auto grid = std::make_unique<Grid>();
  grid->columns = encoding.columns;
  if (!grid->guess(rows)) return {};
  grid->format = simd::ops<simd::WordOps<float>>().format(grid->largest);
  if (grid->format.bits == 0) return {};
  if (grid->format.bits > 1) grid->largest = 255;
  grid->words = ceil_div(grid->columns * grid->format.bits, 32);
  grid->choose_method(rows);
  // The store also spares reading the original rows again, which counts where they are sparse.
  const double rival =
      encoding.cycles<float>() * (encoding.walks<float>() && !grid->walks ? 1.5 : 1);
  if (1 + grid->cycles > rival || !grid->store(rows, team)) return {};
  return grid;
}

// A walk takes longer for each word than a register tile, and has loops to start.
void Grid::choose_method(Rows rows) {
  cycles = format.cycles * words;
  if (format.bits != 16) return;
  constexpr Index kSample = 16;
  std::vector<Word> row(words);
  double used = 0;
  for (Index k = 0; k < kSample; ++k) {
    Sums sums;
    quantise(*rows.matrix, rows.index[k * rows.size() / kSample], row.data(), sums);
    used += static_cast<double>(words - std::ranges::count(row, Word{0})) / kSample;
  }
  const double walking = 10 + 1.5 * format.cycles * used;
  walks = walking < cycles;
  cycles = std::min(cycles, walking);
}

// The finest spacing among the distinct values of a sample.
bool Grid::guess(Rows rows) {
  std::vector<double> values;
  const auto add = [&](double value) {
    const auto place = std::ranges::lower_bound(values, value);
    if (values.size() <= 256 && (place == values.end() || *place != value))
      values.insert(place, value);
  };
  if (rows.matrix->sparse()) add(0);
  const Index count = std::min(rows.size(), 4 + 1024 / std::max<Index>(columns, 1));
  rows.matrix->visit([&](const auto& x) {
    for (Index k = 0; k < count && values.size() <= 256; ++k) {
      x.for_row(rows.index[k * rows.size() / count], [&](Index, double value) { add(value); });
    }
  });
  if (values.size() < 2 || values.size() > 256) return false;
  origin = values.front();
  const double range = values.back() - origin;
  step = range;
  for (std::size_t k = 1; k < values.size(); ++k) step = std::min(step, values[k] - values[k - 1]);
  if (!(range / step < 255.5)) return false;
  largest = static_cast<int>(std::lround(range / step));
  step = range / largest;
  return std::ranges::all_of(values, [&](double value) {
    const double place = (value - origin) / step;
    return negligible<float>(std::abs(place - std::round(place)));
  });
}

bool Grid::store(Rows rows, Team& team) {
  matrix_ = rows.matrix;
  places_.assign(matrix_->rows, -1);
  for (Index k = 0; k < rows.size(); ++k) places_[rows.index[k]] = k;
  words_ = Buffer<Word>(rows.size() * words);
  sums_ = Buffer<Sums>(rows.size());
  std::mutex mutex;
  std::atomic<bool> fits{true};
  team.for_ranges(rows.size(), 20.0 + columns, [&](Index first, Index last) {
    double worst = 0;
    for (Index k = first; k < last && fits; ++k) {
      worst = std::max(worst, quantise(*matrix_, rows.index[k], &words_[k * words], sums_[k]));
      if (!negligible<float>(worst)) fits = false;
    }
    std::lock_guard lock(mutex);
    distance = std::max(distance, worst);
  });
  return fits;
}

const Word* Grid::stored(const Matrix& matrix, Index row, Sums& sums) const {
  if (&matrix != matrix_ || places_[row] < 0) return nullptr;
  sums = sums_[places_[row]];
  return &words_[places_[row] * words];
}

double Grid::quantise(const Matrix& matrix, Index row, Word* out, Sums& sums) const {
  thread_local std::vector<std::uint8_t> buffer;
  const Index padded = words * 32 / format.bits;
  buffer.assign(padded, 0);
  std::uint8_t* levels = buffer.data();
  const double worst = matrix.visit([&]<class View>(const View& x) {
    using Value = typename View::Value;
    const auto round = simd::ops<simd::WordOps<Value>>().round;
    if constexpr (!View::sparse) {
      if (x.column_stride == 1) return round(x.row(row), columns, origin, step, largest, levels);
    }
    thread_local std::vector<Value> gathered;
    gathered.assign(columns, 0);
    x.for_row(row, [values = gathered.data()](Index j, Value value) { values[j] = value; });
    return round(gathered.data(), columns, origin, step, largest, levels);
  });

  Word total = 0, squares = 0;
  for (Index j = 0; j < padded; ++j)
    total += levels[j], squares += std::uint16_t(levels[j] * levels[j]);
  sums = {total, squares};
  if (format.bits == 8) {
    std::memcpy(out, levels, padded);
  } else if (format.bits == 16) {
    for (Index w = 0; w < words; ++w) out[w] = levels[2 * w] | Word{levels[2 * w + 1]} << 16;
  } else {
    for (Index w = 0; w < words; ++w) {  // in any order, as long as all rows agree
      Word eight[8];
      std::memcpy(eight, levels + 32 * w, 32);
      out[w] = 0;
      for (int k = 0; k < 8; ++k) out[w] |= eight[k] << k;
    }
  }
  return worst;
}

}  // namespace fastsvm
