"""ONNX export. Importing this module teaches skl2onnx every fastsvm estimator."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier, is_regressor
from sklearn.utils.validation import check_is_fitted

try:
    import skl2onnx
    from skl2onnx.common import data_types as types
except ImportError as error:
    raise ImportError(
        "ONNX export needs an extra: pip install '.[onnx]' in fastsvm's source folder"
    ) from error

from ..estimators._kernel_base import KernelSVM
from ..estimators._scaler import RangeScaler
from . import _onnx_graph as graphs
from ._onnx_graph import DOUBLE, Graph
from .fsvm_estimators import CLASSES

_OLDEST_OPSET = 13


def export(model: Any, X: Any, options: dict[str, Any]) -> Any:
    """See `fastsvm.to_onnx`."""
    model = getattr(model, "best_estimator_", model)
    check_is_fitted(model)
    if X is None and "initial_types" not in options:
        X = np.zeros((1, getattr(model, "n_features_in_", 1)))
    return skl2onnx.to_onnx(model, X[:1].toarray() if hasattr(X, "toarray") else X, **options)


def _labels(estimator: Any) -> tuple[NDArray[Any], Any]:
    """The labels in a type that ONNX has, and that type."""
    labels = np.asarray(getattr(estimator, "classes_", [1, -1]))
    kind = labels.dtype.kind
    if kind in "UO":
        return labels.astype(object), types.StringTensorType
    if kind == "b":
        return labels, types.BooleanTensorType
    if kind == "f":
        return labels.astype(np.float64), types.DoubleTensorType
    if kind not in "iu" or labels.max() >= 2**63:
        raise ValueError(f"ONNX has no type for {labels.dtype} labels. Use strings or integers.")
    return labels.astype(np.int64), types.Int64TensorType


def _score_shape(estimator: Any) -> list[int | None]:
    """That of `decision_function`."""
    k = len(getattr(estimator, "classes_", ()))
    by_pair = getattr(estimator, "decision_function_shape", "ovr") == "ovo"
    return [None] if k <= 2 else [None, k * (k - 1) // 2 if by_pair else k]


def _has_probabilities(estimator: Any) -> bool:
    return hasattr(estimator, "predict_proba") and estimator._model.prob_a is not None


def _parse(scope: Any, model: Any, inputs: list[Any], custom_parsers: Any = None) -> Any:
    """Declare the outputs. Numbers leave in float32 if they come in so, and else in float64."""
    if len(inputs) != 1:
        raise ValueError(
            f"{type(model).__name__} takes one matrix, not {len(inputs)} inputs. Pass an array as "
            "X, or start the Pipeline with a ColumnTransformer."
        )
    operator = scope.declare_local_operator(f"Fastsvm{type(model).__name__}", model)
    operator.inputs = inputs
    operator.outputs.extend(
        scope.declare_local_variable(name, kind) for name, kind in _outputs(operator).items()
    )
    return operator.outputs


def _outputs(operator: Any) -> dict[str, Any]:
    model = operator.raw_operator
    single = isinstance(operator.inputs[0].type, types.FloatTensorType)
    real = types.FloatTensorType if single else types.DoubleTensorType
    if isinstance(model, RangeScaler):
        return {"variable": real([None, model.n_features_in_])}
    if is_regressor(model):
        return {"variable": real([None, 1])}
    outputs = {"label": _labels(model)[1]([None]), "scores": real(_score_shape(model))}
    if _has_probabilities(model):
        outputs["probabilities"] = real([None, len(model.classes_)])
    return outputs


def _infer_shapes(operator: Any) -> None:
    """By now the earlier steps have settled the input's type."""
    for output, kind in zip(operator.outputs, _outputs(operator).values(), strict=True):
        output.set_type(kind)


def _convert(scope: Any, operator: Any, container: Any) -> None:
    if container.target_opset < _OLDEST_OPSET:
        raise ValueError(f"fastsvm's graphs need a target_opset of {_OLDEST_OPSET} or more.")
    g, model = Graph(scope, container), operator.raw_operator
    x, outputs = g.Cast(operator.inputs[0].full_name, to=DOUBLE), list(operator.outputs)
    if isinstance(model, RangeScaler):
        results = [graphs.scaled(g, x, model.scaling_, model.n_features_in_)]
    elif isinstance(model, KernelSVM):
        results = _kernel_results(g, x, model)
    else:
        results = _linear_results(g, x, model)
    if not (isinstance(model, RangeScaler) or is_regressor(model)):
        g.Gather(_labels(model)[0], results.pop(0), output=outputs.pop(0).full_name)
    for result, output in zip(results, outputs, strict=True):
        g.Cast(result, to=types.guess_proto_type(output.type), output=output.full_name)


def _best(g: Graph, scores: str) -> str:
    return str(g.ArgMax(scores, axis=1, keepdims=0))


def _linear_results(g: Graph, x: str, estimator: Any) -> list[str]:
    """The values; or each row's index among the labels, and its scores."""
    coef = estimator._dense_coef()
    values = g.Add(g.MatMul(x, graphs.dense(coef, "coef_").T), np.float64(estimator.intercept_))
    if not is_classifier(estimator):
        return [values]
    if len(coef) > 1:
        return [_best(g, values), values]
    scores = g.Reshape(values, [-1])
    return [g.Cast(g.Greater(scores, 0.0), to=graphs.INT64), scores]


def _kernel_results(g: Graph, x: str, estimator: Any) -> list[str]:
    """As `_linear_results`, and then any probabilities."""
    model = estimator._model
    values, k = graphs.pair_values(g, x, model, estimator.support_vectors_), len(model.n_support)
    if is_regressor(estimator):
        return [values]
    if k <= 2:
        flat = g.Reshape(values, [-1])
        winners = g.Cast(g.LessOrEqual(flat, 0.0), to=graphs.INT64)
        scores = g.Neg(flat) if k == 2 else flat
    else:
        by_class = estimator.decision_function_shape == "ovr"
        scores = graphs.class_scores(g, values, k) if by_class else values
        ranked = by_class and estimator.break_ties
        winners = _best(g, scores if ranked else graphs.votes(g, g.Greater(values, 0.0), k))
    if not _has_probabilities(estimator):
        return [winners, scores]
    chances = graphs.probabilities(g, values, model)
    return [winners if model.always_votes else _best(g, chances), scores, chances]


for _class in (*CLASSES.values(), RangeScaler):
    skl2onnx.update_registered_converter(
        _class,
        f"Fastsvm{_class.__name__}",
        _infer_shapes,
        _convert,
        parser=_parse,
        options={"zipmap": [True, False]},  # a Pipeline passes it on; outputs are always tensors
    )
