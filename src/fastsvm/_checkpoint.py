"""Saving a fit's progress at intervals, and resuming from it.

The solver's whole state follows from β, which it overwrites in place round by round. A copy taken
meanwhile may mix two rounds, and `restart` repairs that. A checkpoint is therefore only ever a
start: whatever it holds, the answer is solved and certified as usual.

The file is an .npz archive: a JSON header that identifies the fit, and the non-zeros of β for each
batch of problems that has been begun.
"""

from __future__ import annotations

import hashlib
import json
import os
import time
import warnings
from typing import Any

import numpy as np

from . import _checks
from ._control import Control
from ._dual import Duals, Stopping
from ._formulations import restart
from ._problems import Task
from ._settings import Settings
from .io._files import atomic_output
from .kernels import Kernel

_FORMAT = "fastsvm checkpoint 1"
_SHORTEST, _LONGEST = 1.0, 60.0
"""Seconds between saves, unless the disk is slow."""
_SHARE = 0.02
"""Saves are about this share of the time so far apart, and take at most this share of it."""
_BLOCK_VALUES = 1 << 20
_PROBE_ROWS = 16
_ENTRY = np.dtype([("place", "<i8"), ("value", "<f8")])
_NUMBERS = ("C", "nu", "epsilon", "degree", "coef0", "tol")


class CheckpointedGram:
    """A `Gram` whose solves resume from a file, and keep it up to date."""

    def __init__(self, gram: Any, settings: Settings, kernel: Kernel, X: Any, task: Task) -> None:
        self._gram, self._path = gram, os.path.abspath(os.fsdecode(settings.checkpoint))
        self._header = {
            "format": _FORMAT,
            **_parameters(settings, kernel),
            "X": _digest(*_samples(kernel, X)),
            "y": _digest(task.targets, [] if task.classes is None else task.classes.astype(str)),
            "weights": _digest(task.weights),
        }
        self._saved = _read(self._path, self._header)
        self._begun: set[str] = set()
        self._began, self._failed = time.monotonic(), False
        self._due = self._began + _SHORTEST
        self._write()  # a path that cannot be written fails now, before any work

    def solve(self, duals: Duals, stopping: Stopping, control: Control) -> Any:
        batch = _digest(duals.offsets, duals.samples)
        if batch not in self._begun and batch in self._saved:
            self._resume(duals, self._saved[batch])
        self._begun.add(batch)

        def progress(problems_solved: int, violation: float, n_support: int) -> None:
            if time.monotonic() >= self._due:
                self._save(batch, duals)
            if control.progress is not None:
                control.progress(problems_solved, violation, n_support)

        try:
            solutions = self._gram.solve(duals, stopping, control._replace(progress=progress))
        except KeyboardInterrupt:
            self._save(batch, duals)
            raise
        self._save(batch, duals)
        return solutions

    def _resume(self, duals: Duals, entries: Any) -> None:
        beta = np.zeros(duals.beta.size)
        try:
            beta[entries["place"]] = entries["value"]
            _checks.check_finite(beta)
        except (IndexError, TypeError, ValueError):
            raise _unreadable(self._path) from None
        restart(duals, beta.reshape(duals.beta.shape))

    def _save(self, batch: str, duals: Duals) -> None:
        began, beta = time.monotonic(), duals.beta.flatten()
        (places,) = beta.nonzero()
        self._saved[batch] = np.rec.fromarrays([places, beta[places]], _ENTRY)
        try:
            self._write()
        except OSError as error:  # a full disk is no reason to lose the fit as well
            if not self._failed:
                message = f"The checkpoint could not be updated, but training goes on: {error}"
                warnings.warn(message, stacklevel=1)
            self._failed = True
        now = time.monotonic()
        interval = min(max(_SHORTEST, _SHARE * (now - self._began)), _LONGEST)
        self._due = now + max(interval, (now - began) / _SHARE)

    def _write(self) -> None:
        with atomic_output(self._path) as stream:
            np.savez(stream, header=json.dumps(self._header), **self._saved)


def _read(path: str, expected: dict[str, Any]) -> dict[str, Any]:
    """Each batch's saved entries. An absent or empty file has none, and any other is checked."""
    if not os.path.exists(path) or (os.path.isfile(path) and os.path.getsize(path) == 0):
        return {}
    if not os.path.isfile(path):
        raise ValueError(f"checkpoint must name a regular file, and {path} is not one.")
    with open(path, "rb") as stream:
        try:
            with np.lib.npyio.NpzFile(stream) as archive:
                header = dict(json.loads(str(archive["header"])))
                saved = {name: archive[name] for name in archive if name != "header"}
        except Exception:  # zipfile, NumPy and json each have several ways to object
            raise _unreadable(path) from None
    if header.get("format") != _FORMAT:
        raise _unreadable(path)
    if changed := [name for name in expected if header.get(name) != expected[name]]:
        raise ValueError(
            f"The checkpoint {path} is from a fit with other data or parameters: it differs in "
            f"{', '.join(changed)}. Delete it to start afresh, or choose another path."
        )
    return saved


def _unreadable(path: str) -> ValueError:
    return ValueError(
        f"{path} is not a fastsvm checkpoint, or it is damaged. It was left as it is: delete it, "
        "or choose another path."
    )


def _parameters(settings: Settings, kernel: Kernel) -> dict[str, Any]:
    """Those that decide the answer. Threads, cache and limits may change from run to run."""
    numbers = {name: getattr(settings, name) for name in _NUMBERS}
    return {
        "type": settings.kind,
        "kernel": repr(kernel.source) if kernel.name == "compiled" else kernel.name,
        "gamma": settings.gamma if isinstance(settings.gamma, str) else float(settings.gamma),
        "fit_intercept": bool(settings.fit_intercept),
        **{name: float(value) for name, value in numbers.items()},
    }


def _samples(kernel: Kernel, X: Any) -> list[Any]:
    """Arrays that stand for the samples. A callable's may be any objects, so they and the callable
    are known by kernel values, rounded in case those differ from run to run in the last bits."""
    if isinstance(X, _checks.RemoteRows):
        return [X.fingerprint()]
    if kernel.name == "callable":
        probes = np.unique(np.linspace(0, _checks.n_rows(X) - 1, _PROBE_ROWS, dtype=np.int64))
        return [kernel.block(X, _checks.take_rows(X, probes), Control()).astype(np.float32)]
    return [X.data, X.indices, X.indptr, np.array(X.shape)] if _checks.is_sparse(X) else [X]


def _digest(*arrays: Any) -> str:
    """A hash of shapes and values. It copies a block at a time, and only if it must."""
    digest = hashlib.sha256()
    for array in map(np.atleast_1d, arrays):
        digest.update(repr(array.shape).encode())
        step = max(1, _BLOCK_VALUES * len(array) // max(1, array.size))
        for start in range(0, len(array), step):
            digest.update(np.ascontiguousarray(array[start : start + step]).view(np.uint8).data)
    return digest.hexdigest()
