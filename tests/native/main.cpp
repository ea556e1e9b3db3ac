#include "base/team.hpp"
#include "common.hpp"
#include "simd/dispatch.hpp"

namespace {

void check_cancellation() {
  Team team(3);
  bool thrown = false;
  try {
    team.for_each(8, [&](Index i) {
      team.for_each(8, [&](Index j) {
        if (i == 3 && j == 5) throw std::domain_error("from a nested task");
      });
    });
  } catch (const std::domain_error&) {
    thrown = true;
  }
  expect(thrown, "an exception reaches the caller", "team");
}

}  // namespace

int main() {
  check_cancellation();
  check_kernel_solver();
  check_linear_solvers();
  check_parser();
  std::printf("native tests passed at the %s level\n", simd::name(simd::level()));
}
