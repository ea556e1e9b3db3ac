"""What the user sees of a fit: a progress bar while it runs, and a message if it stops early."""

from __future__ import annotations

import math
import time
from typing import Any

from ._control import Control, Status
from ._resources import thread_count


class Progress:
    """The threads, clock and progress bar that the native calls of one fit share.

        with Progress(n_jobs, max_time, verbose, problems=3) as progress:
            solve(..., progress.control())
            progress.advance(3)

    `problems` is the length of the bar, and `label` its title.
    """

    def __init__(
        self,
        n_jobs: int | None = None,
        max_time: float | None = None,
        verbose: bool | int = False,
        problems: int = 1,
        label: str = "fit",
    ) -> None:
        self.threads = thread_count(n_jobs)
        self._deadline = math.inf if max_time is None else time.monotonic() + max_time
        self._solved = 0
        self._bar: Any = None
        if verbose:
            from tqdm.auto import tqdm

            layout = "{desc} {bar} {n_fmt}/{total_fmt} problems [{elapsed}{postfix}]"
            self._bar = tqdm(total=problems, desc=label, bar_format=layout, miniters=0)

    def __enter__(self) -> Progress:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def control(self) -> Control:
        """The `Control` of the next call, with the time that is left."""
        seconds = max(0.0, self._deadline - time.monotonic())
        return Control(self.threads, seconds, None if self._bar is None else self.show)

    def advance(self, problems: int) -> None:
        """Count the problems of a finished call, so that the next call's add to them."""
        self._solved += problems
        if self._bar is not None:
            self._bar.update(self._solved - self._bar.n)

    def show(self, problems_solved: int, violation: float, n_support: int) -> None:
        """Put a call's state on the bar, if there is one."""
        if self._bar is not None:
            state = f"violation {violation:.2g}, {n_support} support vectors"
            self._bar.set_postfix_str(state, refresh=False)
            self._bar.update(self._solved + problems_solved - self._bar.n)


_SCALE = "scale the features (with StandardScaler, for example)"
_REMEDIES = {
    Status.ITERATION_LIMIT: ("reached max_iter", f"Raise max_iter or {_SCALE}"),
    Status.TIME_LIMIT: ("reached max_time", f"Raise max_time or {_SCALE}"),
    Status.STALLED: (
        "could make no more progress",
        f"The problem is too ill-conditioned for this tol: {_SCALE}, lower C, gamma or degree, "
        "or raise tol",
    ),
}


def stop_message(
    status: int, violation: float, tol: float, max_iter: int | None = None
) -> str | None:
    """The text of the warning for a solver that stopped early; None for one that did not."""
    if status not in _REMEDIES:
        return None
    cause, remedy = _REMEDIES[Status(status)]
    if status == Status.ITERATION_LIMIT and max_iter is not None:
        # Programs that come from scikit-learn filter this warning by its opening words.
        return (
            f"Solver terminated early (max_iter={max_iter}).  Consider pre-processing your data "
            "with StandardScaler or MinMaxScaler. Or raise max_iter: the model is usable but not "
            f"optimal (violation {violation:.3g}, tol={tol:g})."
        )
    return (
        f"The solver {cause} before it converged (violation {violation:.3g}, tol={tol:g}), so the "
        f"model is usable but not optimal. {remedy}."
    )
