"""GridSearchCV."""

from __future__ import annotations

import numbers
import time
import warnings
from collections import Counter
from collections.abc import Hashable
from copy import copy
from typing import Any

import numpy as np
from sklearn import get_config, model_selection
from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.model_selection import ParameterGrid, check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils import indexable

from .. import _checks
from .._progress import Progress
from .._resources import cache_bytes
from .._settings import CLASSIFIERS, Settings
from ._engine import kernel_depends_on_fold, kernel_key
from ._evaluation import Candidate, Evaluation, Outcome, fit_on_threads
from ._folds import Split
from ._schedule import Block, divide, longest_first, run_here


class GridSearchCV(model_selection.GridSearchCV):  # type: ignore[misc]
    """scikit-learn's grid search, in which the fits of a kernel SVM share their work.

    Parameters
    ----------
    estimator : estimator
        SVC, NuSVC, SVR, NuSVR or OneClassSVM, alone or ending a Pipeline. Any other estimator is
        searched too, with a separate fit for each candidate and split.
    param_grid : dict or list of dicts
        The values to try for each parameter.
    scoring : str, callable, list, tuple or dict, optional
        One scorer or several. By default, the estimator's `score`.
    n_jobs : int, optional
        Threads for the whole search. By default, the SVM's `n_jobs`, whose default is every core.
        The SVM's `cache_size` is likewise for the whole search.
    refit : bool, str or callable, default=True
        Whether to fit the best candidate on all rows. With several scorers, the name of the one
        that decides. A callable picks the best candidate's index from `cv_results_`.
    cv : int, splitter or iterable of (train, test), optional
        By default 5 folds, stratified for a classifier.
    verbose : int, default=0
        Show a progress bar.
    pre_dispatch : int or str, default="2*n_jobs"
        Only used when no candidate is a kernel SVM.
    error_score : "raise" or float, default=numpy.nan
        The score of a fit that fails.
    return_train_score : bool, default=False
        Also score the training rows.
    client : distributed.Client, optional
        Run on this Dask cluster. The refit runs here. A pickle leaves the client out.

    Attributes
    ----------
    cv_results_ : dict of arrays
        As in scikit-learn. Fits that ran together have equal parts of their `fit_time`.
    best_estimator_, best_score_, best_params_, best_index_
    scorer_, n_splits_, refit_time_, multimetric_, classes_, n_features_in_, feature_names_in_
        As in scikit-learn.
    """

    def __init__(
        self,
        estimator: Any,
        param_grid: Any,
        *,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        error_score: float | str = np.nan,
        return_train_score: bool = False,
        client: Any = None,
    ) -> None:
        super().__init__(
            estimator,
            param_grid,
            scoring=scoring,
            n_jobs=n_jobs,
            refit=refit,
            cv=cv,
            verbose=verbose,
            pre_dispatch=pre_dispatch,
            error_score=error_score,
            return_train_score=return_train_score,
        )
        self.client = client

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "client": None}

    def __sklearn_clone__(self) -> Any:
        # A connection cannot be copied. `copy` goes through __getstate__, which drops it.
        twin = super(GridSearchCV, copy(self)).__sklearn_clone__()
        twin.client = self.client
        return twin

    def fit(self, X: Any, y: Any = None, **params: Any) -> GridSearchCV:
        """Score every candidate on every split, and refit the best.

        Parameters
        ----------
        X, y
            As for the estimator's `fit`.
        **params
            `groups` for the splitter, and the estimator's fit parameters, such as `sample_weight`.
            With metadata routing on, they go wherever they are requested.

        Returns
        -------
        self
        """
        self._validate_params()
        if self.client is not None and not hasattr(self.client, "scatter"):
            raise _checks.invalid("client", "None or a distributed.Client", self.client)
        grid = list(ParameterGrid(self.param_grid))
        candidates = [Candidate.of(self.estimator, point) for point in grid]
        # scikit-learn's callbacks expect to be called around separate fits.
        separate = not any(c.settings for c in candidates) or vars(self).get("_skl_callbacks")
        if separate and self.client is None:
            super().fit(X, y, **params)
            return self

        _checks.check_run_options(self.n_jobs, None, self.verbose)
        scorer, metric = self._get_scorers()
        X, y = indexable(X, y)
        routed = self._get_routed_params_for_fit(params)
        splits = self._splits(X, y, routed.splitter.split)
        fit_params, score_params = dict(routed.estimator.fit), dict(routed.scorer.score)
        config = get_config()
        rerouted = score_params and config["enable_metadata_routing"] and self.scoring is None
        evaluation = Evaluation(
            candidates,
            X,
            y,
            splits,
            fit_params,
            scorer,
            score_params,
            scores_by_response=_is_standard(self.scoring) and not rerouted,
            scores_accuracy=self.scoring in (None, "accuracy")
            and all(c.settings.kind in CLASSIFIERS for c in candidates if c.settings),
            return_train_score=self.return_train_score,
            raises=self.error_score == "raise",
            config=config,
        )
        outcomes = sorted(self._run(evaluation), key=lambda outcome: outcome[:2])
        _report_trouble(outcomes, self.error_score)
        table = _tabulate(outcomes, self.error_score, getattr(scorer, "_scorers", None))
        self.multimetric_ = isinstance(table[0]["test_scores"], dict)
        if self.multimetric_ and callable(self.scoring):
            self._check_refit_for_multimetric(table[0]["test_scores"])
            metric = self.refit
        self.cv_results_ = self._format_results(grid, len(splits), table)
        self.n_splits_, self.scorer_ = len(splits), getattr(scorer, "_scorers", scorer)
        self._choose(metric, X, y, fit_params)
        return self

    def _splits(self, X: Any, y: Any, params: dict[str, Any]) -> list[Split]:
        cv = check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        rows = np.arange(_checks.n_rows(X))  # which turns masks and negative indices into rows
        splits = [
            Split(*(rows[np.asarray(part)] if len(part) else rows[:0] for part in parts))
            for parts in cv.split(X, y, **params)
        ]
        if not splits:
            raise ValueError("No fits were performed, because cv gave no splits.")
        return splits

    def _run(self, evaluation: Evaluation) -> list[Outcome]:
        candidates, n_splits = evaluation.candidates, len(evaluation.splits)
        first = next((c.settings for c in candidates if c.settings), Settings())
        n_jobs = first.n_jobs if self.n_jobs is None else self.n_jobs
        with Progress(n_jobs, None, self.verbose, len(candidates) * n_splits, "search") as bar:
            if self.client is None:
                blocks = _blocks(candidates, n_splits, bar.threads, shared_memory=True)
                # Code that is the user's own may not expect to run on several threads.
                concurrent = _is_standard(self.scoring) and all(
                    c.settings and isinstance(c.settings.kernel, str) for c in candidates
                )
                limits = cache_bytes(first.cache_size), _checks.n_rows(evaluation.X), concurrent
                results = run_here(evaluation, blocks, bar, *limits)
            else:
                from ._cluster import run_on_cluster, slots

                blocks = _blocks(candidates, n_splits, slots(self.client), shared_memory=False)
                results = run_on_cluster(self.client, evaluation, blocks, bar, first.cache_size)
            return [outcome for outcomes in results for outcome in outcomes]

    def _choose(self, metric: Any, X: Any, y: Any, fit_params: dict[str, Any]) -> None:
        if self.multimetric_ and not self.refit:
            return
        self.best_index_ = self._select_best_index(self.refit, metric, self.cv_results_)
        self.best_params_ = self.cv_results_["params"][self.best_index_]
        if not callable(self.refit):
            self.best_score_ = self.cv_results_[f"mean_test_{metric}"][self.best_index_]
        if not self.refit:
            return
        best, began = Candidate.of(self.estimator, self.best_params_).estimator, time.perf_counter()
        fit_on_threads(best, X, y, fit_params, self.n_jobs)
        self.best_estimator_, self.refit_time_ = best, time.perf_counter() - began
        if hasattr(best, "feature_names_in_"):
            self.feature_names_in_ = best.feature_names_in_
        elif "feature_names_in_" in vars(self):
            del self.feature_names_in_


def _is_standard(scoring: Any) -> bool:
    """Whether all the scorers are scikit-learn's, by name or from `make_scorer`."""
    if isinstance(scoring, (dict, list, tuple, set)):
        return all(map(_is_standard, scoring.values() if isinstance(scoring, dict) else scoring))
    return scoring is None or isinstance(scoring, str) or type(scoring).__name__ == "_Scorer"


def _blocks(
    candidates: list[Candidate], n_splits: int, workers: int, shared_memory: bool
) -> list[Block]:
    """The largest blocks that give every worker one.

    Threads can work on one block together, so for them no kernel's fits are ever separated.
    """
    for fineness in range(2 if shared_memory else 4):
        keys: list[Hashable] = []
        apart = []
        for number, (estimator, settings, preparation) in enumerate(candidates):
            piped = type(estimator) is Pipeline
            if settings is None or fineness == 3:
                keys.append(number)
            else:
                name = kernel_key(settings) if fineness or not piped else None
                keys.append((preparation, name))
            apart.append(piped or fineness >= 2 or not settings or kernel_depends_on_fold(settings))
        blocks = divide(keys, apart, n_splits)
        if len(blocks) >= workers:
            break
    return longest_first(blocks, [candidate.settings for candidate in candidates])


def _report_trouble(outcomes: list[Outcome], error_score: Any) -> None:
    def summary(field: str) -> tuple[int, str]:
        counts = Counter(filter(None, (getattr(outcome, field) for outcome in outcomes)))
        return counts.total(), "".join(f"\n{n} with {error}" for error, n in counts.most_common(10))

    total, (failed, causes) = len(outcomes), summary("fit_error")
    if failed == total:
        raise ValueError(f"All the {total} fits failed.{causes}")
    if failed:
        message = f"{failed} fits failed out of a total of {total}, and score {error_score}."
        warnings.warn(message + causes, FitFailedWarning, stacklevel=3)
    failed, causes = summary("score_error")
    if failed:
        message = f"Scoring failed for {failed} of {total} fits, which score {error_score}."
        warnings.warn(message + causes, stacklevel=3)
    if early := [outcome.stopped_early for outcome in outcomes if outcome.stopped_early]:
        message = f"{early[0]} This concerns {len(early)} of the search's {total} fits."
        warnings.warn(message, ConvergenceWarning, stacklevel=3)


def _tabulate(outcomes: list[Outcome], error_score: Any, names: Any) -> list[dict[str, Any]]:
    """The rows that `_format_results` takes. `names` are the scorers', if known to be several."""
    names = names or next((o.test_scores for o in outcomes if type(o.test_scores) is dict), None)

    def number(score: Any, name: str) -> Any:
        if isinstance(score, str) and error_score != "raise":  # one of several scorers failed
            warnings.warn(
                f"Scoring failed for {name}, which scores {error_score}.\n{score}", stacklevel=2
            )
            return error_score
        score = score.item() if np.size(score) == 1 and hasattr(score, "item") else score
        if not isinstance(score, numbers.Number):
            raise ValueError(f"scoring must return a number, but {name} returned {score!r}.")
        return score

    def settled(scores: Any) -> Any:
        if scores is None:
            return dict.fromkeys(names, error_score) if names else error_score
        return {n: number(scores[n], n) for n in names} if names else number(scores, "the scorer")

    return [
        {
            "fit_time": outcome.fit_time,
            "score_time": outcome.score_time,
            "test_scores": settled(outcome.test_scores),
            "train_scores": settled(outcome.train_scores),
        }
        for outcome in outcomes
    ]
