#include "base/team.hpp"

#include <system_error>
#include <utility>

#ifdef FASTSVM_X86
#include <emmintrin.h>
#endif

namespace fastsvm {
namespace {

using namespace std::chrono_literals;

constexpr auto kPollInterval = 30ms;
constexpr auto kSpinTime = 2ms;  // longer than the serial step between two of a solver's loops

thread_local int nesting = 0;  // the depth of the loop whose task this thread is running

// One step of a busy wait. It yields now and then, in case the awaited thread needs this core.
void relax(Index spins) {
  if (spins % 64 == 63) std::this_thread::yield();
#ifdef FASTSVM_X86
  _mm_pause();
#endif
}

}  // namespace

struct Team::Loop {
  const std::function<void(Index)>& task;
  const Index count;
  const int depth;
  alignas(64) std::atomic<Index> next{0};
  alignas(64) std::atomic<int> helpers{0};
};

Team::Team(int threads, std::function<void()> poll)
    : size_(std::max(threads, 1)),
      poll_(std::move(poll)),
      next_poll_(Clock::now() + kPollInterval) {}

Team::~Team() {
  {
    std::lock_guard lock(mutex_);
    closing_ = true;
  }
  wake_.notify_all();
  for (auto& worker : workers_) worker.join();
}

void Team::check() {
  poll();
  if (cancelled_) std::rethrow_exception(failure_);
}

void Team::poll() {
  if (!poll_ || std::this_thread::get_id() != owner_ || cancelled_) return;
  if (Clock::now() < next_poll_) return;
  try {
    poll_();
  } catch (...) {
    fail();
  }
  next_poll_ = Clock::now() + kPollInterval;
}

void Team::fail() {
  std::lock_guard lock(mutex_);
  if (!failure_) failure_ = std::current_exception();
  cancelled_ = true;
}

void Team::run(Index count, const std::function<void(Index)>& task) {
  Loop loop{task, count, nesting + 1};
  {
    std::lock_guard lock(mutex_);
    const Index wanted = loop.depth > 1 ? size_ : std::min<Index>(size_, count);
    try {
      while (std::ssize(workers_) + 1 < wanted) workers_.emplace_back([this] { serve(); });
    } catch (const std::system_error&) {  // the system has no more threads: use those we have
    }
    started_ = true;
    open_.push_back(&loop);
    ++posted_;
    if (sleepers_ > 0) wake_.notify_all();
  }
  drain(loop);
  {
    std::lock_guard lock(mutex_);
    std::erase(open_, &loop);
  }
  // Only deeper loops are joined meanwhile: a task of an outer one could outlast this wait.
  Index seen = -1;
  auto idle_since = Clock::now();
  for (Index spins = 0; loop.helpers > 0; ++spins) {
    if (const Index posted = posted_; posted != seen) {
      seen = posted;
      while (help(loop.depth)) idle_since = Clock::now();
    }
    relax(spins);
    if (spins % 64 != 63) continue;
    poll();
    if (Clock::now() - idle_since > 5 * kSpinTime) std::this_thread::sleep_for(200us);
  }
  check();
}

void Team::drain(Loop& loop) {
  const int outer = std::exchange(nesting, loop.depth);
  for (Index i; !cancelled_ && (i = loop.next++) < loop.count; poll()) {
    try {
      loop.task(i);
    } catch (...) {
      fail();
    }
  }
  nesting = outer;
}

// Works on the outermost open loop with tasks left, if there is one.
bool Team::help(int deeper_than) {
  Loop* chosen = nullptr;
  {
    std::lock_guard lock(mutex_);
    for (Loop* loop : open_) {
      const bool wanted = loop->depth > deeper_than && loop->next < loop->count;
      if (wanted && (!chosen || loop->depth < chosen->depth)) chosen = loop;
    }
    if (!chosen || cancelled_) return false;
    ++chosen->helpers;
  }
  drain(*chosen);
  --chosen->helpers;
  return true;
}

void Team::serve() {
  while (!closing_) {
    const Index seen = posted_;
    if (help(0)) continue;
    const auto woken = [&] { return posted_ != seen || closing_; };
    const auto bedtime = Clock::now() + kSpinTime;
    for (Index spins = 0; !woken(); ++spins) {
      relax(spins);
      if (spins % 64 != 63 || Clock::now() < bedtime) continue;
      std::unique_lock lock(mutex_);
      ++sleepers_;
      wake_.wait(lock, woken);
      --sleepers_;
    }
  }
}

}  // namespace fastsvm
