"""fastsvm.GridSearchCV beside scikit-learn's, which fits every candidate and split by itself."""

import pickle
import threading
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import model_selection as ms
from sklearn import svm
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, hinge_loss, make_scorer
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import fastsvm
from fastsvm import SVC, SVR, GridSearchCV, NuSVC, NuSVR, OneClassSVM, _core
from fastsvm.search import _engine, _folds

rng = np.random.default_rng(0)
X = rng.normal(size=(120, 4)) * [1, 1, 2, 0.5]
values = X[:, 0] * X[:, 1] + 0.3 * rng.normal(size=120)
binary = values > 0
names = np.array(["a", "b", "c", "d"])[np.digitize(values, [-0.5, 0, 0.5])]
weights = rng.integers(0, 4, 120).astype(float)
GRID = {"C": [10, 0.5, 2], "gamma": [0.3, "scale"]}
TIGHT = {"tol": 1e-7}


def mean_score(estimator, X, y=None):
    """Unlike accuracy, it shows any change in a model."""
    return np.abs(getattr(estimator, "decision_function", estimator.predict)(X)).mean()


def assert_same(ours, theirs, atol=1e-5):
    assert list(ours.cv_results_) == list(theirs.cv_results_)
    for key, expected in theirs.cv_results_.items():
        if key.startswith(("split", "mean_test", "mean_train", "std_test")):
            np.testing.assert_allclose(ours.cv_results_[key], expected, atol=atol, err_msg=key)
    assert set(vars(ours)) - {"client"} >= {key for key in vars(theirs) if key[0] != "_"}


def compare(estimator, grid, data, fit={}, atol=1e-5, **options):  # noqa: B006
    ours = GridSearchCV(estimator, grid, **options).fit(*data, **fit)
    assert_same(ours, ms.GridSearchCV(estimator, grid, **options).fit(*data, **fit), atol)
    return ours


@pytest.mark.parametrize(
    ("name", "grid", "y", "scoring"),
    [
        ("SVC", GRID, binary, ["accuracy", "roc_auc", "f1"]),
        ("SVC", {**GRID, "class_weight": [None, "balanced"]}, names, ["accuracy", "f1_macro"]),
        ("SVC", {"kernel": ["linear", "poly"], "C": [0.3, 1.1]}, names, ["accuracy"]),
        ("NuSVC", {"nu": [0.3, 0.5], "gamma": [0.3]}, names, ["accuracy", "top_k_accuracy"]),
        ("SVR", {**GRID, "epsilon": [0.05, 0.3]}, values, ["r2", "neg_max_error"]),
        ("NuSVR", {"C": [1, 3], "nu": [0.2, 0.6], "gamma": [0.3]}, values, ["r2"]),
        ("OneClassSVM", {"nu": [0.1, 0.4], "gamma": [0.3]}, 2 * binary - 1, ["roc_auc"]),
    ],
)
@pytest.mark.parametrize("tol", [1e-4, 1e-8])  # float32 serves the first, but not the second
def test_scores_are_those_of_libsvm(name, grid, y, scoring, tol):
    options = {"scoring": scoring, "refit": scoring[0], "cv": 3}
    ours = GridSearchCV(getattr(fastsvm, name)(tol=tol), grid, **options).fit(X, y)
    theirs = ms.GridSearchCV(getattr(svm, name)(**TIGHT), grid, **options).fit(X, y)
    assert_same(ours, theirs, atol=3e-3)
    assert ours.best_params_ == theirs.best_params_
    assert ours.best_score_ == pytest.approx(theirs.best_score_, abs=1e-3)
    assert mean_score(ours, X) == pytest.approx(mean_score(theirs, X), abs=1e-3)


@pytest.mark.parametrize(
    ("estimator", "grid", "y", "scoring"),
    [
        (SVC(break_ties=True), GRID, names, None),
        (SVC(fit_intercept=False), GRID, binary, "roc_auc"),
        (SVC(gamma=2.0), {"C": [1, np.inf, 100]}, binary, "roc_auc"),
        (SVC(kernel=rbf_kernel), {"C": [1, 3]}, names, None),
        (NuSVC(fit_intercept=False), {"nu": [0.3, 0.5]}, binary, mean_score),
        (OneClassSVM(), {"nu": [0.1, 0.5], "gamma": [0.3]}, None, mean_score),
        (fastsvm.KernelClassifier(), GRID, binary, "neg_log_loss"),
        (fastsvm.KernelRegressor(), {"loss": ["huber", "quantile"], "C": [1, 3]}, values, None),
    ],
)
def test_options_that_libsvm_lacks(estimator, grid, y, scoring):
    estimator.set_params(**TIGHT)
    compare(estimator, grid, (X, y), scoring=scoring, cv=3, return_train_score=True, atol=1e-4)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("y", [binary, names])
def test_folds_that_share_a_block_reach_their_optima(intercept, y):
    """SMO alone cannot finish the largest C in the steps that it is given."""
    estimator = SVC(tol=1e-4, gamma=0.05, fit_intercept=intercept, decision_function_shape="ovo")
    compare(estimator, {"C": [0.01, 1, 300]}, (X, y), scoring=mean_score, atol=2e-3)


def test_probabilities():
    estimator = SVC(probability=True, random_state=0, **TIGHT)
    compare(estimator, GRID, (X, names), scoring="neg_log_loss", cv=3, atol=0.02)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 10_000), st.sampled_from([SVC, SVR, NuSVR]), st.integers(2, 5))
def test_any_splits_and_weights(seed, cls, n_classes):
    """Rows may repeat, be on both sides or on neither, and a fold may lack a class."""
    rng = np.random.default_rng(seed)
    y = values if cls is not SVC else np.minimum(rng.geometric(0.6, 120), n_classes)
    cv = [(rng.integers(0, 120, 60), rng.integers(0, 120, 30)) for _ in range(2)]
    grid = {"C": rng.uniform(0.1, 10, 3), "gamma": [0.5, "scale"]}
    fit = {"sample_weight": weights * rng.random(120)}
    compare(cls(tol=1e-4), grid, (X, y), fit, atol=2e-3, cv=cv, return_train_score=True)


@pytest.mark.parametrize("cv", [ms.LeaveOneOut(), ms.KFold(10), ms.TimeSeriesSplit(3)])
def test_splitters(cv):
    grid, data = {"C": [1, 4], "gamma": [0.3]}, (X[:40], values[:40])
    compare(SVR(tol=1e-4), grid, data, scoring="neg_mean_absolute_error", cv=cv, atol=1e-3)


def test_groups_and_masks():
    compare(SVC(**TIGHT), GRID, (X, names), {"groups": np.arange(120) % 7}, cv=ms.GroupKFold(3))
    compare(SVR(**TIGHT), GRID, (X, values), cv=[(X[:, 2] > 0, X[:, 2] <= 0)])


@pytest.mark.parametrize("scoring", [None, mean_score])
@pytest.mark.parametrize("convert", [sp.csr_array, sp.coo_matrix, pd.DataFrame, np.ndarray.tolist])
def test_kinds_of_input(convert, scoring):
    data = convert(X), pd.Series(names, index=np.arange(120)[::-1])
    compare(SVC(**TIGHT), {"C": [1, 5]}, data, scoring=scoring, cv=2)


@pytest.mark.parametrize("scoring", [None, mean_score])
def test_precomputed(scoring):
    estimator, grid = SVC(kernel="precomputed", **TIGHT), {"C": [1, 5]}
    compare(estimator, grid, (rbf_kernel(X), names), scoring=scoring, return_train_score=True)
    with pytest.raises(ValueError, match="square"):
        GridSearchCV(estimator, grid).fit(X, names)


@pytest.mark.parametrize("scoring", [None, mean_score])
@pytest.mark.parametrize("train_score", [False, True])
def test_pipelines(scoring, train_score):
    inner = Pipeline([("skip", "passthrough"), ("svm", SVC(**TIGHT))])
    pipeline = Pipeline([("scale", StandardScaler()), ("pick", SelectKBest()), ("end", inner)])
    grid = {"scale": [MinMaxScaler(), None], "pick__k": [2, 3], "end__svm__C": [1, 9]}
    compare(pipeline, grid, (X, names), scoring=scoring, cv=2, return_train_score=train_score)


def test_pipelines_on_text_and_tables():
    texts = [" ".join(f"w{int(2 * v) + 20 * k + 9}" for k, v in enumerate(row)) for row in X]
    pipeline, fit = make_pipeline(TfidfVectorizer(), SVC(**TIGHT)), {"svc__sample_weight": weights}
    hinge = make_scorer(hinge_loss, greater_is_better=False, response_method="decision_function")
    compare(pipeline, {"svc__C": [1, 9]}, (texts, binary), fit, scoring=hinge)
    table = pd.DataFrame({"u": X[:, 0], "v": X[:, 1], "kind": names})
    columns = make_column_transformer(
        (OneHotEncoder(sparse_output=False), ["kind"]), remainder=StandardScaler()
    ).set_output(transform="pandas")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for scoring in None, mean_score:
            pipeline = make_pipeline(columns, SVR(**TIGHT))
            search = compare(pipeline, {"svr__C": [1, 9]}, (table, values), scoring=scoring)
    assert search.feature_names_in_.tolist() == ["u", "v", "kind"]


def test_other_estimators_alone_or_among_the_candidates():
    compare(LogisticRegression(), {"C": [0.1, 1]}, (X, names))
    ends = [SVC(**TIGHT), NuSVC(**TIGHT), LogisticRegression(), fastsvm.LinearSVC()]
    compare(Pipeline([("scale", StandardScaler()), ("end", SVC())]), {"end": ends}, (X, binary))


def test_a_subclass_keeps_its_own_fit():
    class Contrary(SVC):
        def fit(self, X, y):
            return super().fit(X, ~y)

    assert compare(Contrary(), {"C": [3]}, (X, binary)).best_score_ < 0.4


def test_metadata_routing():
    with sklearn.config_context(enable_metadata_routing=True):
        scaler = StandardScaler().set_fit_request(sample_weight=True)
        model = SVC(**TIGHT).set_fit_request(sample_weight="cost")
        scorer = make_scorer(accuracy_score).set_score_request(sample_weight=True)
        fit = {"sample_weight": weights, "cost": weights[::-1], "groups": np.arange(120) % 5}
        options = {"scoring": scorer, "cv": ms.GroupKFold(3)}
        compare(make_pipeline(scaler, model), {"svc__C": [1, 9]}, (X, names), fit, **options)


def test_refit_options():
    def two(estimator, X, y):
        return {"right": estimator.score(X, y), "size": len(estimator.support_)}

    search = compare(SVC(**TIGHT), GRID, (X, binary), scoring=two, refit="size")
    assert search.best_params_["C"] == 0.5
    assert compare(SVC(**TIGHT), GRID, (X, binary), refit=lambda _: 3).best_index_ == 3
    assert not hasattr(compare(SVC(**TIGHT), GRID, (X, binary), refit=False), "best_estimator_")
    search = GridSearchCV(SVC(), GRID, n_jobs=1).fit(X, names)
    assert search.best_estimator_.get_params() == SVC(**search.best_params_).get_params()
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(search)).predict(X), search.predict(X))


@pytest.mark.parametrize("piped", [False, True])
def test_nothing_leaks_from_a_held_out_fold(piped):
    """Whatever the held-out rows hold, a fold has the same model."""
    estimator, seen = SVC(class_weight="balanced", tol=1e-6), []
    estimator = make_pipeline(StandardScaler(), SelectKBest(k=3), estimator) if piped else estimator
    grid = {"svc__" * piped + key: options for key, options in GRID.items()}

    def watch(model, *_):
        seen.append(model.decision_function(X))
        return 0

    train, test = np.arange(80), np.arange(80, 120)
    spoilt = np.vstack([X[train], 5 + 3 * X[test]]), np.append(binary[train], [True] * 40)
    for data in (X, binary), spoilt:
        GridSearchCV(estimator, grid, scoring=watch, cv=[(train, test)], refit=False).fit(*data)
    np.testing.assert_allclose(seen[:6], seen[6:], atol=1e-4)


def test_selecting_features_from_noise_finds_nothing():
    noise = np.random.default_rng(1).normal(size=(120, 2000))
    search = GridSearchCV(make_pipeline(SelectKBest(k=20), SVC()), {"svc__C": [1, 10]})
    assert search.fit(noise, binary).best_score_ < 0.65


def test_float32_is_not_trusted_beyond_its_accuracy():
    grid = {"C": [1e-2, 1e6], "gamma": [0.01]}
    compare(SVR(), grid, (X, values), scoring="neg_mean_absolute_error", cv=2, atol=5e-3)


def test_failures_are_reported_and_scored():
    grid = {"nu": [0.3, 0.99, -1]}
    with pytest.warns(UserWarning, match="non-finite"), pytest.warns(FitFailedWarning) as caught:
        search = GridSearchCV(NuSVC(), grid).fit(X, names)
    assert np.isnan(search.cv_results_["mean_test_score"]).tolist() == [False, True, True]
    assert "10 fits failed" in str(caught[0].message)
    assert "nu is infeasible" in str(caught[0].message)
    with pytest.warns(FitFailedWarning):
        compare(NuSVC(), grid, (X, names), error_score=-1, scoring=["accuracy"], refit=False)
    with pytest.raises(ValueError, match="nu"):
        GridSearchCV(NuSVC(), grid, error_score="raise").fit(X, names)
    with pytest.raises(ValueError, match=r"(?s)All the 30 fits failed.*NaN"):
        GridSearchCV(SVC(), GRID).fit(np.where(X > 1, np.nan, X), names)
    with pytest.raises(ValueError, match="Invalid parameter 'c'"):
        GridSearchCV(SVC(), {"c": [1]}).fit(X, names)
    with pytest.raises(ValueError, match="inconsistent numbers"):
        GridSearchCV(SVC(), GRID).fit(X, names[1:])


def test_one_bad_split_spoils_no_other():
    order = np.argsort(binary)
    cv = [(order[:20], order[20:]), (order[::2], order[1::2])]
    with pytest.warns(FitFailedWarning, match="greater than one"):
        compare(SVC(**TIGHT), GRID, (X, binary), cv=cv, error_score=0)
    with pytest.warns(UserWarning, match="Scoring failed"):
        compare(SVC(), {"C": [1]}, (X, names), scoring="f1", error_score=0)


def test_fits_that_stop_early_warn_and_start_afresh():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        compare(SVR(max_iter=10), GRID, (X, values), refit=False, atol=1e-4)


def test_work_is_shared(monkeypatch):
    """Counted in kernel values and steps, beside separate fits."""
    rng = np.random.default_rng(2)
    wide = rng.normal(size=(900, 600))
    y, grid = wide[:, :9].sum(axis=1) > 0, {"C": [1, 2, 4, 8], "gamma": [1e-3]}
    costs, finish = [], _folds.Fold.finish

    def counted(*arguments):
        model = finish(*arguments)
        costs.append([model.record.kernel_values, model.record.iterations.sum()])
        return model

    monkeypatch.setattr(_folds.Fold, "finish", counted)
    GridSearchCV(SVC(), grid, refit=False).fit(wide, y)
    alone = [SVC(C=C, gamma=1e-3).fit(wide[:720], y[:720]) for C in grid["C"]]
    kernel_values, steps = np.sum(costs, axis=0) / 5
    assert len(costs) == 20
    assert kernel_values < sum(model.n_kernel_values_ for model in alone) / 4
    assert steps < sum(model.n_iter_.sum() for model in alone)


def test_one_budget_of_cache_and_threads(monkeypatch):
    lock, now, peak = threading.Lock(), np.zeros(2), np.zeros(2)

    class Watched(_core.Gram):
        def __init__(self, kernel, X, cache, *rest):
            super().__init__(kernel, X, cache, *rest)
            self.cache = cache

        def solve(self, duals, stopping, control):
            with lock:
                now[:] += self.cache, control.threads
                np.maximum(peak, now, out=peak)
            solutions = super().solve(duals, stopping, control)
            with lock:
                now[:] -= self.cache, control.threads
            return solutions

    monkeypatch.setattr(_core, "Gram", Watched)
    GridSearchCV(SVC(cache_size=3), GRID, n_jobs=3).fit(X, names)
    assert 0 < peak[0] <= 3 << 20
    assert peak[1] <= 3


@pytest.mark.parametrize("positions", [100, 400])
def test_folds_too_large_for_one_batch(monkeypatch, positions):
    monkeypatch.setattr(_engine, "BATCH_POSITIONS", positions)
    for y in binary, names:
        compare(SVC(tol=1e-4), {"C": [1, 3], "gamma": [0.3]}, (X, y))


def test_an_interrupt_ends_every_thread():
    def interrupt(X):
        raise KeyboardInterrupt

    before = threading.active_count()
    pipeline = make_pipeline(FunctionTransformer(interrupt), SVC())
    with pytest.raises(KeyboardInterrupt):
        GridSearchCV(pipeline, {"svc__C": [1]}, n_jobs=2).fit(X, names)
    assert threading.active_count() <= before


def test_progress(capsys):
    GridSearchCV(SVC(), GRID).fit(X, binary)
    assert capsys.readouterr() == ("", "")
    GridSearchCV(SVC(), GRID, verbose=1).fit(X, binary)
    assert "30/30" in capsys.readouterr().err


def test_nested_cross_validation():
    search = GridSearchCV(SVR(**TIGHT), GRID, cv=2)
    plain = ms.GridSearchCV(clone(search.estimator), GRID, cv=2)
    scores = [ms.cross_val_score(outer, X, values, cv=2) for outer in (search, plain)]
    np.testing.assert_allclose(*scores, atol=1e-5)


@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks():
    """It fails none that scikit-learn's own search passes."""

    def failed(cls):
        search = cls(SVC(), {"C": [0.1, 1.0]}, cv=2, error_score="raise")
        results = check_estimator(search, on_fail=None, on_skip=None)
        return {result["check_name"] for result in results if result["status"] == "failed"}

    assert failed(GridSearchCV) <= failed(ms.GridSearchCV)
