"""Predictions as graphs of ONNX's standard operators, in float64.

ONNX's own SVM operators compute in float32, lack two of the kernels and always vote, so they would
not give the estimators' answers. Shapes below are for n rows, s support vectors and k classes.
"""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from .._dual import Floats
from .._model import Model
from .._probability import MIN_PROBABILITY
from .._problems import class_pairs
from .scaling import Scaling

DOUBLE, INT64 = TensorProto.DOUBLE, TensorProto.INT64
_LARGEST_FILE = 2**31  # of a protocol buffer, in bytes


class Graph:
    """`graph.Add(a, b)` adds a node and returns its output's name. Non-strings become constants."""

    def __init__(self, scope: Any, container: Any) -> None:
        self._scope, self._container = scope, container

    def name(self, stem: str) -> str:
        return str(self._scope.get_unique_variable_name(stem))

    def constant(self, value: Any) -> str:
        tensor = numpy_helper.from_array(np.asarray(value), self.name("constant"))
        self._container.initializers.append(tensor)
        return str(tensor.name)

    def __getattr__(self, operator: str) -> Any:
        def add(*inputs: Any, output: str | None = None, **attributes: Any) -> str:
            names = [x if isinstance(x, str) else self.constant(x) for x in inputs]
            output = output or self.name(operator.lower())
            self._container.add_node(operator, names, [output], name=output, **attributes)
            return output

        return add


def dense(matrix: Any, what: str) -> Floats:
    if 8 * matrix.shape[0] * matrix.shape[1] >= _LARGEST_FILE:
        raise ValueError(f"As a dense matrix, {what} would pass the 2 GB that an ONNX file holds.")
    return np.asarray(matrix.toarray() if hasattr(matrix, "toarray") else matrix, np.float64)


def scaled(g: Graph, x: str, scaling: Scaling, width: int) -> str:
    """As `Scaling.apply`."""
    minimum, slope, lower = np.zeros((3, width))
    minimum[scaling.columns], lower[scaling.columns] = scaling.minimum, scaling.lower
    slope[scaling.columns] = (scaling.upper - scaling.lower) / (scaling.maximum - scaling.minimum)
    return str(g.Add(g.Mul(g.Sub(x, minimum), slope), lower))


def pair_values(g: Graph, x: str, model: Model, vectors: Any) -> str:
    """As `Model.decision_values`."""
    values, k = _kernel_values(g, x, model, vectors), len(model.n_support)
    if k <= 2:
        return str(g.Add(g.MatMul(values, model.dual_coef.T), model.intercept))
    # Class c's support vectors give its share of the pairs with each other class: (n, k - 1).
    ends = np.cumsum([0, *model.n_support])
    shares = [
        g.MatMul(g.Slice(values, [start], [stop], [1]), model.dual_coef[:, start:stop].T)
        for start, stop in pairwise(ends)
    ]
    table, (i, j) = g.Concat(*shares, axis=1), class_pairs(k).T
    halves = (g.Gather(table, at, axis=1) for at in (i * (k - 1) + j - 1, j * (k - 1) + i))
    return str(g.Add(g.Add(*halves), model.intercept))


def _kernel_values(g: Graph, x: str, model: Model, vectors: Any) -> Any:
    """(n, s)."""
    name, gamma, coef0, degree, source = model.kernel
    if source is not None:
        raise ValueError("An ONNX graph cannot call a kernel of your own.")
    if name == "precomputed" or not len(model.support):
        return g.Gather(x, model.support, axis=1)
    vectors = dense(vectors, "the support vectors")
    if name in ("laplacian", "chi2"):
        return g.Exp(g.Mul(_sum_over_features(g, x, vectors, name == "chi2"), -gamma))
    if name == "rbf":
        centre = vectors.mean(axis=0)  # distances from norms lose digits to an offset
        x, vectors = g.Sub(x, centre), vectors - centre
        own = g.ReduceSum(g.Mul(g.Mul(x, x), gamma), [1], keepdims=1)
        cross = g.Sub(g.MatMul(x, 2 * gamma * vectors.T), gamma * np.square(vectors).sum(axis=1))
        return g.Exp(g.Sub(cross, own))
    products = g.MatMul(x, vectors.T)
    if name == "linear":
        return products
    affine = g.Add(g.Mul(products, gamma), coef0)
    return g.Pow(affine, float(degree)) if name == "poly" else g.Tanh(affine)


def _sum_over_features(g: Graph, x: str, vectors: Floats, chi2: bool) -> Any:
    """Σ |x - z|, or Σ (x - z)² / (x + z), one feature at a time so that memory stays (n, s)."""
    total, a, b, gap, square, both, safe, term, result = (g.name("term") for _ in range(9))
    node = helper.make_node
    steps = [node("Abs", [gap], [term])]
    if chi2:
        steps = [
            node("Mul", [gap, gap], [square]),
            node("Add", [a, b], [both]),
            node("Max", [both, g.constant(np.finfo(np.float64).tiny)], [safe]),
            node("Div", [square, safe], [term]),
        ]
    steps = [node("Sub", [a, b], [gap]), *steps, node("Add", [total, term], [result])]
    *inputs, output = (
        helper.make_tensor_value_info(v, DOUBLE, None) for v in (total, a, b, result)
    )
    zeros = g.Mul(g.Slice(x, [0], [1], [1]), np.zeros(len(vectors)))
    columns = g.Unsqueeze(g.Transpose(x, perm=[1, 0]), [2])
    body = helper.make_graph(steps, g.name("feature"), inputs, [output])
    return g.Scan(zeros, columns, vectors.T, body=body, num_scan_inputs=2)


def _by_opponent(g: Graph, firsts: str, seconds: str, k: int) -> Any:
    """(n, k, k) from two (n, pairs): for i < j, [i, j] is from `firsts` and [j, i] from `seconds`.
    The diagonal is 0."""
    i, j = class_pairs(k).T
    place: NDArray[np.int64] = np.full((k, k), 2 * len(i))
    place[i, j], place[j, i] = np.arange(2 * len(i)).reshape(2, -1)
    return g.Gather(g.Pad(g.Concat(firsts, seconds, axis=1), [0, 0, 0, 1]), place, axis=1)


def _class_totals(g: Graph, firsts: str, seconds: str, k: int) -> str:
    return str(g.ReduceSum(_by_opponent(g, firsts, seconds, k), [2], keepdims=0))


def votes(g: Graph, first_wins: str, k: int) -> str:
    """(n, k), from a flag for each pair."""
    wins = g.Cast(first_wins, to=DOUBLE)
    return _class_totals(g, wins, g.Sub(1.0, wins), k)


def class_scores(g: Graph, values: str, k: int) -> str:
    """As `votes_with_confidence`."""
    confidence = _class_totals(g, values, g.Neg(values), k)
    tie_breaker = g.Div(confidence, g.Mul(g.Add(g.Abs(confidence), 1.0), 3.0))
    return str(g.Add(votes(g, g.GreaterOrEqual(values, 0.0), k), tie_breaker))


def probabilities(g: Graph, values: str, model: Model) -> str:
    """As `class_probabilities`."""
    k = len(model.n_support)
    odds = g.Exp(g.Min(g.Add(g.Mul(values, model.prob_a), model.prob_b), 700.0))
    wins = g.Clip(g.Div(1.0, g.Add(odds, 1.0)), MIN_PROBABILITY, 1 - MIN_PROBABILITY)
    if k == 2:
        return str(g.Concat(wins, g.Sub(1.0, wins), axis=1))
    r, identity = _by_opponent(g, wins, g.Sub(1.0, wins), k), np.eye(k)
    diagonal = g.Mul(g.ReduceSum(g.Mul(r, r), [1], keepdims=1), identity)
    matrix = g.Add(g.Sub(1.0, g.Mul(r, g.Transpose(r, perm=[0, 2, 1]))), diagonal)
    # ONNX has no linear solver. The matrix is positive definite, so elimination needs no pivoting.
    system = g.Pad(matrix, [0, 0, 0, 0, 0, 1], 1.0)
    for c in range(k):
        row = g.Gather(system, [c], axis=1)
        row = g.Div(row, g.Gather(row, [c], axis=2))
        factors = g.Sub(g.Gather(system, [c], axis=2), identity[:, [c]])
        system = g.Sub(system, g.Mul(factors, row))
    p = g.Max(g.Gather(system, k, axis=2), 0.0)
    return str(g.Div(p, g.ReduceSum(p, [1], keepdims=1)))
