// Newton's method on w, with an exact line search. Scaling the columns does not slow it.
//
// A smooth loss is piecewise quadratic, so a few steps reach the optimum (Keerthi and DeCoste
// 2005). Any other is smoothed by a proximal term (β - anchor)² / 2κc in the dual. Each round
// minimises the smoothed problem, moves the anchor to the β found and raises κ: the augmented
// Lagrangian method, which converges at any fixed κ.
//
// This class decides when to step, when to end a round and when to stop. Subclasses have the loss.
#pragma once

#include "linear/problem.hpp"

namespace fastsvm::linear {

// Where there are about as many columns as rows, w can fit every row. A steep loss is then a wall,
// and each step ends at the first row that it meets. This κ is small enough to avoid that; a smooth
// loss is scaled by it too, and the rounds then raise it to 1. `weights` has each row's c.
double gentle_kappa(const Rows& rows, Team& team, const double* weights);

class Rounds {
 public:
  virtual ~Rounds() = default;

 protected:
  // The first `penalised` entries of solution.w count in ½‖w‖².
  Rounds(bool smooth, Index penalised, const Goal& goal, Context context, Solution& solution)
      : goal_(goal),
        context_(context),
        solution_(solution),
        penalised_(penalised),
        descent_(solution.w.size()),
        smooth_(smooth) {}

  // `violation` is how wrong the start is on a typical row. The first smoothing is twice as wide,
  // or wider if κ would exceed `gentle`.
  void run(double violation, double gentle);

  // Sets direction_ to Newton's step for descent_. Returns whether it is exact but for rounding.
  virtual bool solve() = 0;
  // Makes direction_ the one that slope() and move() follow.
  virtual void aim() = 0;
  virtual simd::Slope slope(double t) = 0;
  // Follows w's step of t, and sets tally_, changes_ and descent_.
  virtual void move(double t) = 0;
  // Makes β the anchor.
  virtual void move_anchor() = 0;

  // The error has two parts: β and the residuals disagree, and so do w and Aᵀβ.
  struct Error {
    double disagreement, total;
  };
  virtual Error error() const;
  virtual bool below_floor() const { return false; }

  double penalty() const { return ops().dot(w().data(), w().data(), penalised_) / 2; }
  Vector& w() const { return solution_.w; }

  const Goal& goal_;
  const Context context_;
  Solution& solution_;
  const Index penalised_;
  double kappa_ = 1;
  Vector descent_;  // minus the gradient
  Vector direction_;
  simd::Tally tally_;
  Index changes_ = 0;  // how many β became free, or ceased to be, in the last move

 private:
  bool finished();
  bool solved_round() const { return settled_ || (steps_ > 0 && exact_ && quadratic_); }
  bool round_is_over() const;
  void next_round();
  void step();

  const bool smooth_;
  double natural_kappa_ = 1;         // the κ that suits the start's violation
  double decrement_ = kInfinity;     // Newton's, descent·direction, at the last step
  double disagreement_ = kInfinity;  // the latest Error's
  double best_ = kInfinity;          // the least disagreement at the end of a round
  Index steps_ = 0;                  // in this round
  Index idle_rounds_ = 0;            // in a row, without progress
  bool exact_ = false;               // what the last solve() returned
  bool quadratic_ = false;           // the last step stayed within one piece
  bool settled_ = false;             // the smoothed problem is solved to rounding
};

}  // namespace fastsvm::linear
