#include "kernel/cache.hpp"

#include <optional>

namespace fastsvm {
namespace {

// Nanoseconds to fetch one value from the middle of a cached row.
constexpr double kMirrorCost = 4;

// And to write one to a place of its own.
constexpr double kScatterCost = 0.6;

// A row is computed whole once requests for parts of it add up to this share of it. Parts are paid
// for twice if the row stays a support vector, as most do, so the share is well below a half.
constexpr float kAdmission = 1.0f / 6;

// `all`, with `some` of them moved to the front. Each is below `limit`.
std::vector<Index> put_first(Indices some, Indices all, Index limit) {
  std::vector<char> moved(limit);
  for (Index k : some) moved[k] = true;
  std::vector<Index> order(some.begin(), some.end());
  std::ranges::copy_if(all, std::back_inserter(order), [&](Index k) { return !moved[k]; });
  return order;
}

}  // namespace

Segments::Segments(Index samples, Indices classes, bool joined)
    : members(1), of(samples), place(samples) {
  for (Index i = 0; i < samples; ++i) {
    const Index segment = classes.empty() ? 0 : classes[i];
    if (segment >= std::ssize(members)) members.resize(segment + 1);
    members[segment].push_back(i);
  }
  if (joined) {
    std::vector<Index> all;
    for (const auto& part : members) all.insert(all.end(), part.begin(), part.end());
    members = {std::move(all)};
  }
  for (std::int32_t segment = 0; segment < std::ssize(members); ++segment) {
    for (Index k = 0; const Index i : members[segment]) of[i] = segment, place[i] = k++;
  }
}

std::vector<Run> runs_of(Indices samples, const Segments& segments) {
  std::vector<Run> runs;
  for (Index k = 0; k < std::ssize(samples); ++k) {
    const Index segment = segments.of[samples[k]];
    if (runs.empty() || runs.back().segment != segment) {
      runs.push_back({k, k + 1, segment, true});
    } else {
      runs.back().last = k + 1;
      runs.back().consecutive &= segments.place[samples[k]] == segments.place[samples[k - 1]] + 1;
    }
  }
  return runs;
}

template <class T>
struct RowCache<T>::Slot {
  T* row = nullptr;
  Index last_use = 0;   // on the shelf's clock
  float requested = 0;  // values asked for while the row was missing
  std::int16_t pins = 0;
  bool ready = false;
};

// The rows of one segment.
template <class T>
struct RowCache<T>::Shelf {
  std::vector<Slot> slots;  // one for each sample; empty until the segment is used
  std::vector<Buffer<T>> slabs;
  std::vector<T*> spare;
  std::vector<Slot*> resident;
  std::optional<Targets<T>> targets;
  Index bytes = 0, users = 0, last_use = 0;
  Index clock = 0;  // rows requested so far
  Index hand = 0;   // where in `resident` the search for stale rows goes on
};

template <class T>
RowCache<T>::RowCache(const Kernel<T>& kernel, const Matrix& x, const Segments& segments,
                      std::atomic<Index>& budget, std::atomic<Index>& computed, float* roughness,
                      bool keep)
    : kernel_(kernel),
      x_(x),
      segments_(segments),
      budget_(budget),
      computed_(computed),
      roughness_(roughness),
      keep_(keep),
      shelves_(segments.members.size()) {}

template <class T>
RowCache<T>::~RowCache() = default;

template <class T>
RowCache<T>::Lease::~Lease() {
  std::lock_guard lock(cache_.mutex_);
  for (Slot* slot : pinned_) --slot->pins;
}

template <class T>
RowCache<T>::Use::Use(RowCache& cache, std::vector<Run> used)
    : runs(std::move(used)), cache_(cache) {
  std::lock_guard lock(cache_.mutex_);
  for (const Run& run : runs) ++cache_.shelves_[run.segment].users;
}

template <class T>
RowCache<T>::Use::~Use() {
  std::lock_guard lock(cache_.mutex_);
  for (const Run& run : runs) --cache_.shelves_[run.segment].users;
}

template <class T>
void RowCache<T>::borrow(Indices sources, const Use& use, bool eager, Lease& lease, Team& team) {
  lease.pinned_.reserve(lease.rows_.size());
  for (Index r = 0; r < std::ssize(use.runs); ++r) {
    borrow_run(sources, use.runs[r], r, eager, lease, team);
  }
}

template <class T>
void RowCache<T>::borrow_run(Indices sources, const Run& run, Index r, bool eager, Lease& lease,
                             Team& team) {
  Shelf& shelf = shelves_[run.segment];
  const std::vector<Index>& members = segments_.members[run.segment];
  std::vector<Index> wanted, filled;  // as places in `sources`, and as samples
  std::vector<T*> rows;
  const auto lend = [&](Index s, Slot& slot) {
    ++slot.pins;
    lease.pinned_.push_back(&slot);
    lease.rows_[s * lease.runs_ + r] = slot.row;
  };

  std::unique_lock lock(mutex_);
  shelf.last_use = ++clock_;
  if (const Index table = x_.rows * Index{sizeof(Slot)}; shelf.slots.empty() && spend(table)) {
    shelf.bytes = table;
    shelf.slots.resize(x_.rows);
  }
  if (!shelf.slots.empty()) {
    shelf.clock += std::ssize(sources);
    for (Index s = 0; s < std::ssize(sources); ++s) {
      Slot& slot = shelf.slots[sources[s]];
      slot.last_use = shelf.clock;
      if (slot.ready) lend(s, slot);
      if (slot.row) continue;  // if not ready, another thread is computing it
      slot.requested += static_cast<float>(run.last - run.first);
      if (eager || slot.requested >= kAdmission * static_cast<float>(members.size()))
        wanted.push_back(s);
    }
    free_rows(shelf, std::ssize(wanted));
    for (Index s : wanted) {
      Slot& slot = shelf.slots[sources[s]];
      if (!slot.row) {  // a sample can be listed twice
        if (shelf.spare.empty()) break;
        shelf.resident.push_back(&slot);
        slot.row = shelf.spare.back();
        shelf.spare.pop_back();
        filled.push_back(sources[s]);
        rows.push_back(slot.row);
      }
      lend(s, slot);
    }
  }
  for (Index s = 0; s < std::ssize(sources); ++s) lease.complete_[s] &= lease.row(s, r) != nullptr;
  if (filled.empty()) return;
  if (!shelf.targets)
    shelf.targets.emplace(kernel_, Rows{&x_, members}, team.size(), keep_, roughness_);
  lock.unlock();

  // If this is interrupted the rows never become ready, and are recycled like any stale row.
  if (kernel_.symmetric && kernel_.costs.value > 2 * kScatterCost) {
    for (const Run& part : runs_of(filled, segments_)) {
      fill_with_mirror(run.segment, Indices(filled).subspan(part.first, part.last - part.first),
                       rows.data() + part.first, team);
    }
  } else {
    fill(run.segment, filled, rows.data(), team);
  }
  lock.lock();
  for (Index sample : filled) shelf.slots[sample].ready = true;
}

template <class T>
void RowCache<T>::fill(Index segment, Indices samples, T* const* rows, Team& team) {
  computed_ +=
      shelves_[segment].targets->write(Sources<T>(kernel_, {&x_, samples}, team), rows, team);
}

// For samples of one segment. A target whose own row for that segment is cached has its values
// there already, and the samples' values against each other come in equal pairs. Using that means
// packing the other targets afresh, which has to be worth it.
template <class T>
void RowCache<T>::fill_with_mirror(Index segment, Indices samples, T* const* rows, Team& team) {
  const Index home = segments_.of[samples[0]], count = std::ssize(samples);
  const std::vector<Index>& members = segments_.members[segment];
  const Use use(*this, {{0, 0, home, true}});
  Lease mirrors(*this, 0, 0);
  mirrors.pinned_.reserve(members.size());
  std::vector<Index> known, unknown;  // as places
  if (std::lock_guard lock(mutex_); !shelves_[home].slots.empty()) {
    for (Index place = 0; place < std::ssize(members); ++place) {
      Slot& slot = shelves_[home].slots[members[place]];
      (slot.ready ? known : unknown).push_back(place);
      if (!slot.ready) continue;
      ++slot.pins;
      mirrors.pinned_.push_back(&slot);
      mirrors.rows_.push_back(slot.row);
    }
  }
  const Index shared = home == segment ? count : 0;
  const double value = kernel_.costs.value, packing = keep_ ? 2 * kernel_.costs.row : 0;
  const double saved = count * (known.size() * (value - kMirrorCost) + shared * value / 2);
  if (saved <= unknown.size() * (packing + count * kScatterCost)) {
    return fill(segment, samples, rows, team);
  }
  std::vector<Index> columns(count);
  std::ranges::transform(samples, columns.begin(), [&](Index i) { return segments_.place[i]; });
  if (shared > 0) unknown = put_first(columns, unknown, std::ssize(members));
  std::vector<Index> others(unknown.size());
  std::ranges::transform(unknown, others.begin(), [&](Index place) { return members[place]; });
  computed_ += Targets<T>(kernel_, {&x_, others}, team.size(), false, roughness_)
                   .scatter(Sources<T>(kernel_, {&x_, samples}, team), shared, rows, unknown, team);
  mirror<T>(mirrors.rows_, known, {rows, samples.size()}, columns, team);
}

// Takes bytes from the budget, emptying the shelves that nobody is using, oldest first.
template <class T>
bool RowCache<T>::spend(Index bytes) {
  while ((budget_ -= bytes) < 0) {
    budget_ += bytes;
    Shelf* oldest = nullptr;
    for (Shelf& shelf : shelves_) {
      const bool idle = shelf.users == 0 && shelf.bytes > 0;
      if (idle && (!oldest || shelf.last_use < oldest->last_use)) oldest = &shelf;
    }
    if (!oldest) return false;
    clear(*oldest);
  }
  return true;
}

template <class T>
void RowCache<T>::clear(Shelf& shelf) {
  budget_ += std::exchange(shelf.bytes, 0);
  shelf.slots = std::vector<Slot>();
  shelf.slabs.clear();
  shelf.spare.clear();
  shelf.resident.clear();
}

// Tries to have `wanted` spare rows: from new memory, and failing that from stale rows.
template <class T>
void RowCache<T>::free_rows(Shelf& shelf, Index wanted) {
  const Index length = std::ssize(segments_.members[&shelf - shelves_.data()]);
  const Index stride = round_up(length, kRowPadding) + 64 / Index{sizeof(T)};
  const Index row_bytes = stride * Index{sizeof(T)};
  constexpr Index kSlabBytes = 8 << 20;  // whole huge pages, touched only as rows are written
  const Index missing = wanted - std::ssize(shelf.spare);
  if (missing <= 0) return;
  const Index most = x_.rows - std::ssize(shelf.resident) - std::ssize(shelf.spare);
  const Index roomy = std::min(kSlabBytes, budget_ / 16) / row_bytes;
  for (Index count = std::min(most, std::max(missing, roomy)); count > 0; count /= 2) {
    if (!spend(count * row_bytes)) continue;
    shelf.bytes += count * row_bytes;
    T* slab = shelf.slabs.emplace_back(count * stride + kRowPadding).data();
    shelf.spare.insert(shelf.spare.begin(), count, nullptr);
    for (Index k = 0; k < count; ++k) shelf.spare[count - 1 - k] = slab + k * stride;
    break;
  }

  // The solver cycles through the support vectors. If they do not all fit, evicting the least
  // recently used would leave no hits at all, so only rows unused for a long while give way.
  const Index stale = shelf.clock - std::max<Index>(2 * std::ssize(shelf.resident), 4 * wanted);
  for (Index tries = 8 * wanted; tries > 0 && std::ssize(shelf.spare) < wanted; --tries) {
    if (shelf.resident.empty()) break;
    Slot*& slot = shelf.resident[++shelf.hand % std::ssize(shelf.resident)];
    if (slot->pins > 0 || slot->last_use > stale) continue;
    shelf.spare.push_back(slot->row);
    *slot = Slot();
    slot = shelf.resident.back();
    shelf.resident.pop_back();
  }
}

template class RowCache<float>;
template class RowCache<double>;

}  // namespace fastsvm
