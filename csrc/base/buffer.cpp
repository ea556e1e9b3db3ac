#include "base/buffer.hpp"

#if defined(__linux__) && !defined(__SANITIZE_ADDRESS__)
#include <sys/mman.h>
#define FASTSVM_HUGE_PAGES
#endif

namespace fastsvm {
namespace {
constexpr std::align_val_t kAlignment{64};
[[maybe_unused]] constexpr Index kHugePage = 2 << 20;
}  // namespace

void* allocate(std::size_t bytes) {
#ifdef FASTSVM_HUGE_PAGES
  if (bytes >= kHugePage) {
    // Map one page too many, and trim both ends to a page boundary.
    const Index length = round_up(bytes, kHugePage);
    void* mapped = mmap(nullptr, length + kHugePage, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED) throw std::bad_alloc();
    const Index head = -reinterpret_cast<std::uintptr_t>(mapped) % kHugePage;
    char* start = static_cast<char*>(mapped) + head;
    if (head > 0) munmap(mapped, head);
    munmap(start + length, kHugePage - head);
    madvise(start, bytes, MADV_HUGEPAGE);
    return start;
  }
#endif
  return ::operator new(bytes, kAlignment);
}

void release(void* memory, [[maybe_unused]] std::size_t bytes) noexcept {
#ifdef FASTSVM_HUGE_PAGES
  if (bytes >= kHugePage) {
    munmap(memory, round_up(bytes, kHugePage));
    return;
  }
#endif
  ::operator delete(memory, kAlignment);
}

}  // namespace fastsvm
