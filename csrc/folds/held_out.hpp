// Held-out scores of a small C-SVC, from one kernel block that all its folds share.
#pragma once

#include "base/monitor.hpp"
#include "kernel/gram.hpp"

namespace fastsvm {

// One row of a solved problem.
struct FoldRow {
  Index sample, fold;  // a negative fold is never held out
  double label, cap;   // 0 <= label × coef <= cap
  double coef;
  double score;  // of the full model, and then of the fold that held the row out
};

struct FoldRules {
  Index folds;
  bool intercept;
  double tol;
  Index max_iter;
};

// Solves each fold by SMO, starting from the full solution. Returns false, with the scores in any
// state, if the problem is one for the general solver: too large, ill-conditioned, or at a limit.
bool score_folds(Gram& gram, std::vector<FoldRow>& rows, const FoldRules&, Team&, Monitor&);

}  // namespace fastsvm
