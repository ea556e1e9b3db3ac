"""Seeded data for the benchmarks."""

import numpy as np
import scipy.sparse as sp


def classification(n_samples, n_features=20, n_classes=2, seed=0, spread=3):
    """Overlapping classes of four Gaussian clusters each, so that the boundary is curved."""
    rng = np.random.default_rng(seed)
    centres = rng.normal(scale=spread / np.sqrt(n_features), size=(4 * n_classes, n_features))
    cluster = rng.permutation(n_samples) % len(centres)
    return centres[cluster] + rng.normal(size=(n_samples, n_features)), cluster % n_classes


def separable(n_samples, n_features=20, margin=0.1, seed=0):
    """Two classes, each at least `margin` away from a hyperplane."""
    X = np.random.default_rng(seed).normal(size=(n_samples, n_features))
    X[:, 0] += margin * np.sign(X[:, 0])
    return X, (X[:, 0] > 0).astype(int)


def regression(n_samples, n_features=10, noise=0.1, seed=0):
    """A smooth function of two random directions, plus noise."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_samples, n_features))
    u, v = (X @ rng.normal(size=(n_features, 2))).T / np.sqrt(n_features)
    return X, np.sin(2 * u) + 0.5 * v**2 + noise * rng.normal(size=n_samples)


def documents(n_samples, n_features=50_000, n_classes=2, words=60, seed=0):
    """Text-like CSR rows of unit length: Zipf-distributed words, a fifth of them topical."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(n_samples) % n_classes
    columns = (n_features ** rng.random((n_samples, words))).astype(np.int64) - 1
    topical = rng.random(columns.shape) < 0.2
    columns = (columns + topical * 101 * y[:, None]) % n_features
    rows = np.repeat(np.arange(n_samples), words)
    X = sp.csr_matrix((np.ones(rows.size), (rows, columns.ravel())), (n_samples, n_features))
    X.data = np.log1p(X.data)
    X.data /= np.repeat(np.sqrt(np.add.reduceat(X.data**2, X.indptr[:-1])), np.diff(X.indptr))
    return X, y
