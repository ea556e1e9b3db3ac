"""`fastsvm.to_onnx`, which can be imported without the extra that it needs."""

from __future__ import annotations

from typing import Any


def to_onnx(model: Any, X: Any = None, **options: Any) -> Any:
    """Export a fitted estimator, or a Pipeline of steps that skl2onnx knows.

    Parameters
    ----------
    model : estimator
        A parameter search is exported as its `best_estimator_`.
    X : ndarray or DataFrame, optional
        Sample rows, which give the graph's inputs their type. By default there is one float64
        matrix, named "X".
    **options
        For `skl2onnx.to_onnx`.

    Returns
    -------
    onnx.ModelProto
        Its outputs are "label", "scores" and, if the model has them, "probabilities"; for a
        regressor, "variable".
    """
    from .onnx import export

    return export(model, X, options)
