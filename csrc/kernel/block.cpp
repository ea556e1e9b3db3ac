// Square blocks of the kernel matrix, from the cache as far as it has their rows.
#include "kernel/cached_rows.hpp"
#include "kernel/gram.hpp"

namespace fastsvm {
namespace {

// Copies the rows at the places `known`. With `lower_half`, only as far as the diagonal's squares,
// and then in the `unknown` columns.
template <class T>
void read_rows(const CachedRows<T>& cached, Indices known, Indices unknown, bool lower_half,
               RowBlock<T>& out, Team& team) {
  const Index size = std::ssize(known) + std::ssize(unknown);
  team.for_ranges(std::ssize(known), 2.0 * size, [&](Index first, Index last) {
    for (Index s : known.subspan(first, last - first)) {
      const Index width = lower_half ? round_up(s + 1, kSquare) : size;
      const T* values = cached.read(s, 0, width, out[s]);
      if (values != out[s]) std::copy_n(values, width, out[s]);
      cached.pick(s, {std::ranges::lower_bound(unknown, width), unknown.end()}, out[s]);
    }
  });
}

template <class T>
std::vector<T*> rows_at(const RowBlock<T>& block, Indices places) {
  std::vector<T*> rows(places.size());
  std::ranges::transform(places, rows.begin(), [&](Index s) { return block[s]; });
  return rows;
}

}  // namespace

template <class T>
void Gram::block(Indices rows, RowBlock<T>& out, Team& team) {
  const Index size = std::ssize(rows);
  out.reshape(size, size);
  std::optional<CachedTargets<T>> in_cache;
  if (cache<T>()) in_cache.emplace(*cache<T>(), rows, segments_);
  const CachedRows<T> cached(in_cache, rows, false, team);
  const Kernel<T>& kernel = kernels_.in<T>();
  const Sources<T> sources(kernel, {&x_, cached.missing}, team);
  const auto targets = [&](Indices list, Index widest = 0) {
    return Targets<T>(kernel, {&x_, list}, team.size(), false, roughness_table<T>(), widest);
  };
  if (kernel.symmetric && sources.size() == size) {
    const Index widest = kRowPadding * (kernel.costs.whole_pages ? 6 : 2);
    computed_ += targets(rows, widest).write_symmetric(sources, out.rows(), team);
    return;
  }

  std::vector<Index> known, unknown;
  for (Index s = 0; s < size; ++s) (cached.has(s) ? known : unknown).push_back(s);
  const std::vector<T*> unknown_rows = rows_at(out, unknown);
  // Reading the cache waits on memory, so the half below the diagonal serves for both. But where a
  // value and its mirror image can differ in the last bit, using one for the other would make the
  // answer depend on what is cached.
  const bool halves = kernel.symmetric && 4 * sources.size() < size;
  read_rows(cached, known, unknown, halves, out, team);
  if (!kernel.symmetric) {
    computed_ += targets(rows).write(sources, unknown_rows.data(), team);
    return;
  }
  computed_ +=
      targets(cached.missing).scatter(sources, sources.size(), unknown_rows.data(), unknown, team);
  mirror<T>(rows_at(out, known), known, unknown_rows, unknown, team);
  if (halves) mirror_lower_half(out.rows(), size, team);
}

template void Gram::block(Indices, RowBlock<float>&, Team&);
template void Gram::block(Indices, RowBlock<double>&, Team&);

}  // namespace fastsvm
