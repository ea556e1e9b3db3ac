"""The estimators among threads, forks and Ctrl-C."""

import multiprocessing
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from estimator_cases import ESTIMATORS, blobs, scores
from numpy.testing import assert_array_equal

from fastsvm import SVC

X, y = blobs(2500, 3, features=8, distance=0.5)


def fitted_scores(n_jobs=2):
    return scores(SVC(n_jobs=n_jobs).fit(X, y), X)


@pytest.mark.parametrize("cls", ESTIMATORS)
def test_thread_count_changes_no_bit(cls):
    options = {"probability": True, "random_state": 0} if cls is SVC else {}
    one, three = (cls(n_jobs=n_jobs, **options).fit(X, y) for n_jobs in (1, 3))
    for name in ("support_", "dual_coef_", "intercept_", *(["probA_"] if options else [])):
        assert_array_equal(getattr(one, name), getattr(three, name))


def test_concurrent_fits_and_predictions():
    shared = SVC().fit(X, y)
    with ThreadPoolExecutor(4) as pool:
        results = [*pool.map(fitted_scores, [2, 2]), *pool.map(scores, [shared] * 4, [X] * 4)]
    for result in results:
        assert_array_equal(result, results[0])


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_fit_in_a_forked_child():
    if "fork" not in multiprocessing.get_all_start_methods():
        pytest.skip("no fork on this platform")
    expected = fitted_scores()
    child = multiprocessing.get_context("fork").Process(
        target=lambda: assert_array_equal(fitted_scores(), expected), daemon=True
    )
    child.start()
    child.join(120)
    assert child.exitcode == 0


def test_ctrl_c_leaves_the_estimator_as_it_was():
    model = SVC().fit(X, y)
    expected = model.predict(X)
    endless = blobs(200_000, 2, features=20, distance=0.01)
    timer = threading.Timer(0.2, signal.raise_signal, [signal.SIGINT])
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        timer.start()
        with pytest.raises(KeyboardInterrupt):
            model.fit(*endless)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, previous)
    assert_array_equal(model.predict(X), expected)
