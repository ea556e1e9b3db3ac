#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "base/types.hpp"

namespace fastsvm {

using Clock = std::chrono::steady_clock;

// The threads of one call into the core. They start when a loop first needs them and end with the
// call, so nothing is shared between concurrent calls and nothing is left to break in a fork.
//
// Loops nest: a thread with nothing to do joins whichever loop is open. The first exception, from
// a task or from `poll`, cancels the team and is rethrown by every loop and by check().
class Team {
 public:
  // `poll` runs every few hundredths of a second, on the constructing thread only.
  explicit Team(int threads, std::function<void()> poll = {});
  ~Team();

  int size() const { return size_; }

  // Throws if the work was cancelled. Loops call it between tasks; a long task calls it itself.
  void check();

  // Runs task(i) for i in [0, count), starting them in that order.
  template <class F>
  void for_each(Index count, F&& task) {
    if (count > 1 && size_ > 1) return run(count, std::ref(task));
    for (Index i = 0; i < count; ++i) {
      check();
      task(i);
    }
  }

  // The same for a loop of about `nanoseconds` in all: one too short to share runs here.
  template <class F>
  void for_each(Index count, double nanoseconds, F&& task) {
    if (worth_sharing(nanoseconds)) return for_each(count, task);
    for (Index i = 0; i < count; ++i) task(i);
  }

  // Runs task(first, last) on ranges that cover [0, count). The ranges depend on the cost alone,
  // never on the number of threads.
  template <class F>
  void for_ranges(Index count, double nanoseconds_each, F&& task) {
    const double total = count * nanoseconds_each;
    const double per_task = std::clamp(total / 256, kShortestTask, kLongestTask);
    const Index step = static_cast<Index>(per_task / nanoseconds_each) + 1;
    for_each(ceil_div(count, step), total,
             [&](Index i) { task(i * step, std::min(count, (i + 1) * step)); });
  }

 private:
  struct Loop;
  static constexpr double kShortestTask = 5e3, kLongestTask = 5e6;  // nanoseconds

  // Handing work to a running thread costs about a microsecond; starting one, a hundred.
  bool worth_sharing(double nanoseconds) const {
    return nanoseconds > (started_.load(std::memory_order_relaxed) ? 8e3 : 2e5);
  }
  void run(Index count, const std::function<void(Index)>& task);
  void drain(Loop& loop);
  bool help(int deeper_than);
  void serve();
  void poll();
  void fail();

  int size_;
  std::function<void()> poll_;
  const std::thread::id owner_ = std::this_thread::get_id();
  Clock::time_point next_poll_;

  std::mutex mutex_;  // guards the next five
  std::vector<Loop*> open_;
  std::vector<std::thread> workers_;
  std::exception_ptr failure_;
  int sleepers_ = 0;
  std::condition_variable wake_;
  std::atomic<Index> posted_{0};  // loops opened so far
  std::atomic<bool> started_{false}, cancelled_{false}, closing_{false};
};

}  // namespace fastsvm
