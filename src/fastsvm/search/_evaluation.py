"""Fitting and scoring scikit-learn's estimators, pipelines and scorers on the engine."""

from __future__ import annotations

import time
import traceback
from collections.abc import Hashable, Iterator
from copy import copy
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn import config_context
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, get_tags
from sklearn.utils.validation import _check_method_params

from .. import _checks
from .._dual import Integers
from .._problems import check_targets
from .._settings import CLASSIFIERS, Settings
from ..estimators._from_model import ESTIMATORS
from ..estimators._inputs import set_features, training_matrix
from ..kernels import check_samples, kernel_name
from ._engine import fit_folds
from ._fold_model import FoldModel
from ._folds import Dataset, Split
from ._schedule import Block, Share


class Candidate(NamedTuple):
    estimator: Any
    """Unfitted, with the candidate's parameters."""
    settings: Settings | None
    """Those of its SVM. None if the engine cannot stand in for its `fit`."""
    preparation: Hashable
    """Equal for candidates whose SVMs see the same data."""

    @classmethod
    def of(cls, base: Any, params: dict[str, Any]) -> Candidate:
        estimator = clone(base).set_params(**clone(params, safe=False))
        transformers, svm, prefix = unwrap(estimator)
        others = tuple((key, id(params[key])) for key in params if not key.startswith(prefix))
        if type(svm) not in ESTIMATORS.values():  # a subclass may fit or predict in its own way
            return cls(estimator, None, others)
        try:
            _checks.check_flag("warm_start", svm.warm_start)
            settings = svm._settings()
            settings.check()
        except (ValueError, TypeError):
            return cls(estimator, None, others)  # its own fit will say why
        # Held-out rows cannot be appended to a fold's kernel matrix, or to samples of any type.
        if transformers and kernel_name(settings.kernel) in ("precomputed", "callable"):
            settings = None
        return cls(estimator, settings, others)


def unwrap(estimator: Any) -> tuple[list[Any], Any, str]:
    """The transformers of a pipeline, which may end in another; its last step; and that step's
    prefix in parameter names."""
    transformers, prefix = [], ""
    while type(estimator) is Pipeline and estimator.steps:
        transformers += [s for _, s in estimator.steps[:-1] if s not in (None, "passthrough")]
        name, estimator = estimator.steps[-1]
        prefix += name + "__"
    return transformers, estimator, prefix


def _ending_in(estimator: Any, last: Any) -> Any:
    """The estimator with another last step. It shares its transformers with the original."""
    if type(estimator) is not Pipeline:
        return last
    pipeline, (name, step) = copy(estimator), estimator.steps[-1]
    pipeline.steps = [*estimator.steps[:-1], (name, _ending_in(step, last))]
    return pipeline


def fit_on_threads(estimator: Any, X: Any, y: Any, params: dict[str, Any], threads: Any) -> None:
    """Fit, with these threads if the estimator ends in an SVM that has no `n_jobs` of its own."""
    svm = unwrap(estimator)[1]
    lends = isinstance(svm, tuple(ESTIMATORS.values())) and getattr(svm, "n_jobs", 0) is None
    if lends:
        svm.n_jobs = threads
    try:
        estimator.fit(*([X] if y is None else [X, y]), **params)
    finally:
        if lends:
            svm.n_jobs = None


class Outcome(NamedTuple):
    """One candidate on one split. A score is a number, a dict of them, or None after an error."""

    candidate: int
    split: int
    fit_time: float
    score_time: float = 0.0
    test_scores: Any = None
    train_scores: Any = None
    fit_error: str | None = None
    score_error: str | None = None
    stopped_early: str | None = None


class _Prepared(NamedTuple):
    """What the SVMs of a block see."""

    data: Dataset
    splits: list[Split]
    features: dict[str, Any]
    template: Any
    """An estimator whose transformers are fitted."""


@dataclass
class Evaluation:
    """Everything that a block needs, wherever it runs. Calling it runs one."""

    candidates: list[Candidate]
    X: Any
    y: Any
    splits: list[Split]
    fit_params: dict[str, Any]
    scorer: Any
    score_params: dict[str, Any]
    scores_by_response: bool
    """Whether the scorer only passes X on to the SVM's methods."""
    scores_accuracy: bool
    """Whether it is accuracy, which takes far less time than scikit-learn's checks of labels."""
    return_train_score: bool
    raises: bool
    config: dict[str, Any]

    def __call__(self, block: Block, share: Share) -> list[Outcome]:
        outcomes = []
        with config_context(**self.config):
            for outcome in self._outcomes(block, share):
                outcomes.append(outcome)
                share.count_fit()
        return outcomes

    def _outcomes(self, block: Block, share: Share) -> Iterator[Outcome]:
        began = time.perf_counter()
        settings: list[Any] = [self.candidates[k].settings for k in block.candidates]
        try:
            prepared = None if settings[0] is None else self._prepare(block)
        except Exception:
            prepared = None  # separate fits show which splits are at fault, and in which step
        if prepared is None:
            yield from (self._alone(k, s, share) for k in block.candidates for s in block.splits)
            return
        overhead = (time.perf_counter() - began) / (len(block.candidates) * len(block.splits))
        for fit in fit_folds(settings, prepared.data, prepared.splits, share):
            numbers = block.candidates[fit.candidate], block.splits[fit.split]
            outcome = Outcome(*numbers, fit.seconds + overhead)
            if isinstance(fit.model, Exception):
                yield outcome._replace(fit_error=self._describe(fit.model))
            else:
                outcome = outcome._replace(stopped_early=fit.model.warning())
                yield self._score_fold(outcome, fit.model, prepared, fit.split, share)

    def _prepare(self, block: Block) -> _Prepared:
        estimator, settings, _ = self.candidates[block.candidates[0]]
        assert settings is not None
        splits, svm = [self.splits[k] for k in block.splits], unwrap(estimator)[1]
        if type(estimator) is not Pipeline:
            data, features = _checked(svm, settings, self.X, self.y, **self.fit_params)
            return _Prepared(data, splits, features, estimator)

        # The pipeline routes its parameters and fits its transformers as always, on the training
        # rows alone. Its last step only notes what it is given.
        ((train, test),) = splits
        estimator, given = clone(estimator), []
        listener = unwrap(estimator)[1]
        listener.fit = lambda *args, **kwargs: given.append(
            _checked(svm, settings, *args, **kwargs)
        )
        estimator.fit(*self._rows(estimator, train, train), **self._sliced(self.fit_params, train))
        (((X, y, weights), features),) = given
        X_test, y_test = self._rows(estimator, test, train)
        for transformer in unwrap(estimator)[0]:
            X_test = transformer.transform(X_test)
        X_test, y_test, _ = _checked(svm, settings, X_test, y_test)[0]
        X = sp.vstack([X, X_test]).tocsr() if sp.issparse(X) else np.concatenate([X, X_test])
        y = None if y is None else np.concatenate([y, y_test])
        weights = None if weights is None else np.append(weights, np.ones(len(test)))
        rows = np.arange(X.shape[0])
        split = Split(rows[: len(train)], rows[len(train) :])
        return _Prepared(Dataset(X, y, weights), [split], features, estimator)

    def _score_fold(
        self, outcome: Outcome, model: FoldModel, prepared: _Prepared, split: int, share: Share
    ) -> Outcome:
        svm = copy(unwrap(self.candidates[outcome.candidate].estimator)[1])
        svm.n_jobs = share.threads
        train, test = prepared.splits[split]
        # A transformer may treat the rows that it is fitted on differently while it is fitted.
        retransforms = self.return_train_score and type(prepared.template) is Pipeline
        if self.scores_by_response and not retransforms:
            svm._adopt(model)
            set_features(svm, {"n_features_in_": 1})
            return self._score(outcome, svm, Split(train[:, None], test[:, None]))
        svm._adopt(model.detached(train))
        pairwise = {"n_features_in_": len(train)} if model.kernel.name == "precomputed" else None
        set_features(svm, pairwise or prepared.features)
        return self._score(outcome, _ending_in(prepared.template, svm))

    def _alone(self, candidate: int, split: int, share: Share) -> Outcome:
        """An ordinary fit on a copy of the training rows."""
        began, train = time.perf_counter(), self.splits[split].train
        estimator = clone(self.candidates[candidate].estimator)
        if getattr(svm := unwrap(estimator)[1], "checkpoint", None) is not None:
            svm.checkpoint = None  # it is for the refit
        X, y = self._rows(estimator, train, train)
        try:
            fit_on_threads(estimator, X, y, self._sliced(self.fit_params, train), share.threads)
        except Exception as error:
            seconds = time.perf_counter() - began
            return Outcome(candidate, split, seconds, fit_error=self._describe(error))
        return self._score(Outcome(candidate, split, time.perf_counter() - began), estimator)

    def _score(self, outcome: Outcome, estimator: Any, stand_ins: Split | None = None) -> Outcome:
        """`stand_ins` are what the estimator takes in place of the split's rows of X."""
        split = self.splits[outcome.split]

        def score(part: int) -> Any:
            rows = split[part]
            if stand_ins is None:
                X, y = self._rows(estimator, rows, split.train)
            else:
                X, y = stand_ins[part], self._targets(rows)
            params = self._sliced(self.score_params, rows)
            if stand_ins and self.scores_accuracy and len(rows):
                right = estimator.predict(X) == np.ravel(y)
                weights = params.get("sample_weight")
                return np.average(right, weights=None if weights is None else np.asarray(weights))
            arguments = [X] if y is None else [X, y]
            return self.scorer(estimator, *arguments, **params)

        began = time.perf_counter()
        try:
            outcome = outcome._replace(test_scores=score(1), score_time=time.perf_counter() - began)
            return outcome._replace(train_scores=score(0) if self.return_train_score else None)
        except Exception as error:
            return outcome._replace(score_error=self._describe(error))

    def _rows(self, estimator: Any, rows: Integers, train: Integers) -> tuple[Any, Any]:
        X = _safe_indexing(self.X, rows)
        if get_tags(estimator).input_tags.pairwise:
            if len(shape := np.shape(self.X)) != 2 or shape[0] != shape[1]:
                raise ValueError(f"X should be a square kernel matrix. Got the shape {shape}.")
            X = _safe_indexing(X, train, axis=1)
        return X, self._targets(rows)

    def _targets(self, rows: Integers) -> Any:
        return None if self.y is None else _safe_indexing(self.y, rows)

    def _sliced(self, params: dict[str, Any], rows: Integers) -> Any:
        return _check_method_params(self.X, params, rows) if params else {}

    def _describe(self, error: Exception) -> str:
        if self.raises:
            raise error
        return "".join(traceback.format_exception_only(error)).strip()


def _checked(
    svm: Any, settings: Settings, X: Any, y: Any = None, sample_weight: Any = None
) -> tuple[Dataset, dict[str, Any]]:
    """The arguments of the SVM's `fit` as it would train on them, and X's feature attributes."""
    name = kernel_name(settings.kernel)
    features: dict[str, Any] = {}
    if name != "callable":
        X, features = training_matrix(svm, X)
    size = _checks.n_rows(check_samples(name, X))
    if name == "precomputed" and X.shape[1] != size:
        raise ValueError("The kernel matrix is not square.")
    if settings.kind == "one_class":
        y = None
    else:
        y = check_targets(svm._targets(y), size, settings.kind in CLASSIFIERS)
    return Dataset(X, y, _checks.check_sample_weight(sample_weight, size)), features
