// Rows of the kernel matrix, kept for kernels that cost more to compute than to read back.
//
// The samples are divided into segments (the classes), and the unit is one sample's values against
// one segment. Class pairs, folds and values of C therefore share what they have in common. A
// cached value has the same bits as a computed one, so the state of the cache never changes an
// answer.
#pragma once

#include "kernel/targets.hpp"

namespace fastsvm {

struct Segments {
  // `classes` numbers each sample's segment from 0; if empty, there is one segment.
  // `joined` makes them one segment, in which each class still lies together.
  Segments(Index samples, Indices classes, bool joined);

  std::vector<std::vector<Index>> members;  // of each segment
  std::vector<std::int32_t> of;             // each sample's segment
  std::vector<Index> place;                 // and its place there
};

// A stretch of a list of samples that lies in one segment.
struct Run {
  Index first, last, segment;
  bool consecutive;  // its samples are neighbours in the segment, in order
};
std::vector<Run> runs_of(Indices samples, const Segments& segments);

template <class T>
class RowCache {
  struct Slot;
  struct Shelf;

 public:
  // Rows that cannot be evicted while this object lives.
  class Lease {
   public:
    Lease(RowCache& cache, Index sources, Index runs)
        : cache_(cache), runs_(runs), rows_(sources * runs), complete_(sources, true) {}
    ~Lease();

    // Whether the source is cached for every run, and its row for the whole segment of one.
    bool has(Index source) const { return complete_[source]; }
    const T* row(Index source, Index run) const { return rows_[source * runs_ + run]; }

   private:
    friend RowCache;
    RowCache& cache_;
    Index runs_;
    std::vector<const T*> rows_;
    std::vector<char> complete_;
    std::vector<Slot*> pinned_;
  };

  // Segments that are in use lose rows only to their own newer rows.
  class Use {
   public:
    Use(RowCache& cache, std::vector<Run> runs);
    ~Use();
    const std::vector<Run> runs;

   private:
    RowCache& cache_;
  };

  // `budget` is the bytes left, shared with the cache of the other precision. The last two are
  // as for Targets.
  RowCache(const Kernel<T>& kernel, const Matrix& x, const Segments& segments,
           std::atomic<Index>& budget, std::atomic<Index>& computed, float* roughness, bool keep);
  ~RowCache();

  // Finds the rows of `sources` for a caller who needs the runs of `use`. A missing row is computed
  // and kept, room permitting, once requests for parts of it have added up to enough; with `eager`,
  // at once.
  void borrow(Indices sources, const Use& use, bool eager, Lease& lease, Team& team);

 private:
  void borrow_run(Indices sources, const Run& run, Index r, bool eager, Lease& lease, Team& team);
  void fill(Index segment, Indices samples, T* const* rows, Team& team);
  void fill_with_mirror(Index segment, Indices samples, T* const* rows, Team& team);
  bool spend(Index bytes);
  void free_rows(Shelf& shelf, Index wanted);
  void clear(Shelf& shelf);

  const Kernel<T>& kernel_;
  const Matrix& x_;
  const Segments& segments_;
  std::atomic<Index>&budget_, &computed_;
  float* const roughness_;
  const bool keep_;
  std::mutex mutex_;  // guards everything below
  std::vector<Shelf> shelves_;
  Index clock_ = 0;
};

}  // namespace fastsvm
