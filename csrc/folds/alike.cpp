#include "folds/alike.hpp"

#include <map>

#include "folds/shared_block.hpp"

namespace fastsvm {
namespace {

// Beyond this many rows, the general solver gains more by setting rows aside.
constexpr Index kLargest = 1024;

// After this many steps for each row, a problem moves to the general solver and its Newton steps.
constexpr Index kStepsOfRow = 3;

bool suits_block(const Problem& p) {
  const Index size = std::ssize(p.samples);
  const bool plain = p.layers == 1 && p.anchor && !p.sign && !p.diagonal;
  return plain && 0 < size && size <= kLargest &&
         (!p.group || std::count(p.group, p.group + size, 0) == size);
}

// The sets of two or more suitable problems that have the same samples.
std::vector<std::vector<Index>> families(const std::vector<Problem>& problems) {
  // The size is negated so that the largest blocks start first.
  std::map<std::tuple<Index, Index, Index>, std::vector<Index>> by_ends;
  for (Index k = 0; k < std::ssize(problems); ++k) {
    if (!suits_block(problems[k])) continue;
    const Indices samples = problems[k].samples;
    auto& family = by_ends[{-std::ssize(samples), samples.front(), samples.back()}];
    if (family.empty() || std::ranges::equal(samples, problems[family[0]].samples)) {
      family.push_back(k);
    }
  }
  std::vector<std::vector<Index>> found;
  for (auto& [ends, family] : by_ends) {
    if (family.size() > 1) found.push_back(std::move(family));
  }
  return found;
}

}  // namespace

std::vector<Solution> solve_alike(Gram& gram, std::vector<Problem> problems,
                                  const Stopping& stopping, Team& team, Monitor& monitor) {
  const bool special = stopping.certify || stopping.history || stopping.margin_relative ||
                       stopping.max_iter >= 0 || stopping.objective_floor > -kInfinity;
  // The linear kernel has a low rank, which slows SMO, and products that need no kernel values.
  const bool linear = gram.spec().kind == KernelSpec::Kind::linear;
  if (special || linear) return solve(gram, problems, stopping, team, monitor);

  gram.prepare(team);
  std::vector<Solution> solutions(problems.size(), Solution{Status::stalled, {}, 0, 0, 0, {}});
  std::vector<std::vector<double>> anchors(problems.size());
  const auto sets = families(problems);
  team.for_each(std::ssize(sets), [&](Index set) {
    const std::vector<Index>& family = sets[set];
    const Indices samples = problems[family[0]].samples;
    if (monitor.out_of_time()) return;
    with_shared_block(gram, samples, team, [&](const auto& block) {
      if (block.largest_kernel() > 1e15) return;  // float's squares would overflow
      team.for_each(std::ssize(family), 300.0 * samples.size() * family.size(), [&](Index member) {
        const Index k = family[member];
        Problem& p = problems[k];
        solutions[k] = block.solve(p, stopping.tol, kStepsOfRow * std::ssize(samples));
        if (solutions[k].status == Status::optimal) {
          ++monitor.solved;
          return;
        }
        anchors[k].assign(p.beta, p.beta + samples.size());
        p.anchor = anchors[k].data();
      });
    });
  });

  std::vector<Problem> rest;
  for (std::size_t k = 0; k < problems.size(); ++k) {
    if (solutions[k].status != Status::optimal) rest.push_back(problems[k]);
  }
  std::vector<Solution> finished = solve(gram, rest, stopping, team, monitor);
  for (auto next = finished.begin(); Solution& solution : solutions) {
    if (solution.status == Status::optimal) continue;
    next->iterations += solution.iterations;
    solution = std::move(*next++);
  }
  return solutions;
}

}  // namespace fastsvm
