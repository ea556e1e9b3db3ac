"""Exact training on a Dask cluster. It needs the extra `distributed`.

_shards.py     a problem's shards, which the single machine's outer loop drives
_matrix.py     messages to the workers, and recovery from their loss
_waiting.py    waits that notice a loss
_placement.py  which worker takes which rows
_host.py       a worker's rows and its native shard
_store.py      the rows that have been in a working set
"""

from __future__ import annotations

from contextlib import closing
from typing import TYPE_CHECKING, Any, TypeVar

try:
    import dask.array
    from dask.base import is_dask_collection
    from distributed import get_client
except ImportError as error:
    raise ImportError(
        "fastsvm.distributed needs Dask: pip install '.[distributed]' in fastsvm's source folder"
    ) from error

from .._settings import KINDS
from ..kernels import kernel_name
from ._matrix import RemoteMatrix, Traffic
from ._waiting import ClusterError, results

if TYPE_CHECKING:
    from ..estimators._kernel_base import KernelSVM

__all__ = ["ClusterError", "Traffic", "fit"]

Estimator = TypeVar("Estimator", bound="KernelSVM")


def fit(
    estimator: Estimator,
    X: Any,
    y: Any = None,
    sample_weight: Any = None,
    *,
    client: Any = None,
    traffic: Traffic | None = None,
) -> Estimator:
    """Fit an estimator on rows that stay on the workers of a Dask cluster.

    The problem, the solver and the guarantee are those of `estimator.fit`. If the fit fails or is
    interrupted, the estimator is unchanged.

    Parameters
    ----------
    estimator : SVC, NuSVC, SVR, NuSVR or OneClassSVM
        With any kernel but "precomputed". Each worker uses all its threads; `n_jobs` is for the
        client, and `cache_size` has no effect.
    X : Dask array of shape (n_samples, n_features)
        Its chunks are NumPy arrays or SciPy sparse matrices, of any sizes, known or not.
    y, sample_weight : Dask array or array-like of shape (n_samples,)
        As in `estimator.fit`. They are collected on the client.
    client : distributed.Client, optional
        By default, the current one.
    traffic : Traffic, optional
        Receives counts of rounds, round trips and bytes.

    Returns
    -------
    estimator
        The same object, fitted. It no longer needs the cluster.

    Raises
    ------
    ClusterError
        If a lost worker had the only copy of a chunk that Dask cannot compute again, or if no
        workers remain.
    """
    kernel = _check_arguments(estimator, X)
    client = _check_client(client)
    with client.as_current():
        y, sample_weight = (_collected(client, vector) for vector in (y, sample_weight))
        whole_rows = X if X.numblocks[1] == 1 else X.rechunk({1: -1})
        with closing(RemoteMatrix(client, whole_rows, kernel, traffic or Traffic())) as rows:
            return estimator.fit(rows, y, sample_weight)


def _check_arguments(estimator: Any, X: Any) -> str:
    """Returns the name of a kernel that checks rows as the estimator's needs them."""
    if getattr(estimator, "_kind", None) not in KINDS:
        kind = type(estimator)
        raise TypeError(
            "Only fastsvm's SVC, NuSVC, SVR, NuSVR and OneClassSVM can be fitted on a cluster. Got "
            f"{kind.__module__.partition('.')[0]}.{kind.__name__}."
        )
    kernel = kernel_name(estimator.kernel)
    if kernel == "precomputed":
        raise ValueError(
            "A precomputed kernel cannot be fitted on a cluster, because each of its rows is as "
            "long as the data. Pass the features, and a kernel by name or as a callable."
        )
    if not isinstance(X, dask.array.Array):
        raise TypeError(
            f"X must be a Dask array. Got {type(X).__name__}. Convert it with "
            "dask.array.from_array or to_dask_array, or call estimator.fit."
        )
    if X.ndim != 2:
        raise ValueError(f"X must have 2 dimensions (samples, features). Got the shape {X.shape}.")
    return "linear" if kernel == "callable" else kernel


def _check_client(client: Any) -> Any:
    try:
        client = get_client() if client is None else client
    except ValueError:
        raise ValueError(
            "There is no Dask client. Start one with distributed.Client(...), or pass client=."
        ) from None
    if client.asynchronous:
        raise ValueError("fit blocks until it has finished, so it needs a synchronous client.")
    return client


def _collected(client: Any, vector: Any) -> Any:
    return results(client, [client.compute(vector)])[0] if is_dask_collection(vector) else vector
