#pragma once

#include <atomic>

#include "base/team.hpp"

namespace fastsvm {

// Why a solver stopped. fastsvm._control.Status has the same numbers.
enum class Status : std::int8_t { optimal, iteration_limit, time_limit, stalled, objective_floor };

// The time limit of a batch of problems, and its progress. Solvers write from any thread; the
// team's poll reads.
class Monitor {
 public:
  explicit Monitor(double seconds = kInfinity) : seconds_(seconds) {}

  bool out_of_time() const {
    return seconds_ < kInfinity &&
           std::chrono::duration<double>(Clock::now() - start_).count() > seconds_;
  }

  std::atomic<Index> solved{0};              // problems finished
  std::atomic<double> violation{kInfinity};  // the latest, on the scale of the tolerance
  std::atomic<Index> support{0};             // non-zero coefficients in that problem

 private:
  const double seconds_;
  const Clock::time_point start_ = Clock::now();
};

}  // namespace fastsvm
