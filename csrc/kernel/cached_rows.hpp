// Reading the row cache for a list of targets.
#pragma once

#include <optional>

#include "kernel/cache.hpp"

namespace fastsvm {

// Where a list of targets lies in the cache's rows. It keeps their segments in use.
template <class T>
class CachedTargets {
 public:
  // Targets [first, last), whose places rise within one run.
  struct Piece {
    Index run, first, last;
  };

  CachedTargets(RowCache<T>& cache, Indices rows, const Segments& segments)
      : cache(cache), use(cache, runs_of(rows, segments)), places(rows.size()) {
    std::ranges::transform(rows, places.begin(), [&](Index row) { return segments.place[row]; });
  }

  // Pieces that each span under `widest` places, to be read whole. Empty if the targets lie so far
  // apart that it is quicker to pick them out: fewer than one in each cache line.
  std::vector<Piece> pieces(Index widest) const {
    std::vector<Piece> pieces;
    Index spanned = 0;
    for (Index r = 0; r < std::ssize(use.runs); ++r) {
      for (Index first = use.runs[r].first, last; first < use.runs[r].last; first = last) {
        for (last = first + 1; last < use.runs[r].last; ++last) {
          if (places[last] <= places[last - 1] || places[last] - places[first] >= widest) break;
        }
        pieces.push_back({r, first, last});
        spanned += places[last - 1] - places[first] + 4 * kRowPadding;
      }
    }
    if (spanned * sizeof(T) > 64 * places.size()) pieces.clear();
    return pieces;
  }

  RowCache<T>& cache;
  const typename RowCache<T>::Use use;
  std::vector<Index> places;  // in their segments
};

// One request's view of the cache: which sources it has, and their values for the targets.
template <class T>
class CachedRows {
 public:
  // Without targets there is no cache, and all sources are missing.
  CachedRows(const std::optional<CachedTargets<T>>& targets, Indices sources, bool eager,
             Team& team) {
    if (targets) {
      runs_ = targets->use.runs;
      places_ = targets->places.data();
      lease_.emplace(targets->cache, std::ssize(sources), std::ssize(runs_));
      targets->cache.borrow(sources, targets->use, eager, *lease_, team);
    }
    for (Index s = 0; s < std::ssize(sources); ++s) {
      if (!has(s)) missing.push_back(sources[s]);
    }
  }

  bool has(Index source) const { return lease_ && lease_->has(source); }

  // The source's values for the whole segment of a run.
  const T* row(Index source, Index run) const { return lease_->row(source, run); }

  // The source's values for targets [first, last). They are read in place where possible, and
  // gathered into `scratch` otherwise.
  const T* read(Index source, Index first, Index last, T* scratch) const {
    const Index* places = places_;
    for (Index r = 0; r < std::ssize(runs_); ++r) {
      const Index from = std::max(first, runs_[r].first), to = std::min(last, runs_[r].last);
      if (from >= to) continue;
      const T* values = row(source, r);
      if (!runs_[r].consecutive) {
        for (Index t = from; t < to; ++t) scratch[t - first] = values[places[t]];
      } else if (to - from == last - first) {
        return values + places[first];
      } else {
        std::copy_n(values + places[from], to - from, scratch + (from - first));
      }
    }
    return scratch;
  }

  // Writes the source's values for these targets, in rising order, to their places in `out`.
  void pick(Index source, Indices targets, T* out) const {
    for (Index r = 0; const Index t : targets) {
      while (t >= runs_[r].last) ++r;
      out[t] = row(source, r)[places_[t]];
    }
  }

  std::vector<Index> missing;

 private:
  std::span<const Run> runs_;
  const Index* places_ = nullptr;
  std::optional<typename RowCache<T>::Lease> lease_;
};

}  // namespace fastsvm
