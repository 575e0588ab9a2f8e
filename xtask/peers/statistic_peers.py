"""What no package has, in NumPy and in single precision: the IPMs on features, and their test."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, special, stats
from scipy.spatial import distance

Array = NDArray[Any]
FEATURES, PERMUTATIONS = 512, 999


def median_distance(pooled: Array, most: int) -> float:
    return float(np.median(distance.pdist(pooled[:: -(-len(pooled) // most)])))


def features(pooled: Array, sigma: float) -> tuple[Array, Any]:
    """The features of the points, and the factor of the Sobolev IPM's matrix."""
    random = np.random.default_rng(0)
    frequencies = random.standard_normal((pooled.shape[1], FEATURES), np.float32) / sigma
    angles = pooled @ frequencies + 2 * np.pi * random.random(FEATURES, np.float32)
    sines = np.sin(angles)
    matrix = (sines.T @ sines) * (frequencies.T @ frequencies) / len(pooled)
    matrix += 0.1 * matrix.diagonal().mean() * np.eye(FEATURES, dtype=np.float32)
    return np.cos(angles, out=angles), linalg.cho_factor(matrix)


def sobolev_ipm(x: Array, y: Array) -> float:
    pooled = np.concatenate([x, y], dtype=np.float32)
    values, factor = features(pooled - pooled.mean(0), median_distance(pooled, 4_096))
    difference = values[: len(x)].mean(0) - values[len(x) :].mean(0)
    return float(np.sqrt(difference @ linalg.cho_solve(factor, difference)))


def scores_and_labels(x: Array, y: Array) -> tuple[Array, Array]:
    """The pooled normal scores, and a row of signed weights for each labelling."""
    ranks = stats.rankdata(np.concatenate([x, y]), axis=0)
    labels = np.repeat(np.array([1 / len(x), -1 / len(y)], np.float32), [len(x), len(y)])
    labels = np.tile(labels, (PERMUTATIONS + 1, 1))
    np.random.default_rng(0).permuted(labels[1:], axis=1, out=labels[1:])
    return special.ndtri((ranks - 0.5) / len(ranks)).astype(np.float32), labels


def sobolev_test(x: Array, y: Array) -> float:
    scores, labels = scores_and_labels(x, y)
    values, factor = features(scores, median_distance(scores, 600))
    differences, (first, second) = labels @ values, np.triu_indices(scores.shape[1])
    statistics = [(differences * linalg.cho_solve(factor, differences.T).T).sum(1)]
    for single in (labels @ scores, labels @ (scores[:, first] * scores[:, second])):
        statistics.append(np.abs(single / np.linalg.norm(single, axis=0)).max(1))
    best = stats.rankdata(statistics, axis=1).max(0)
    return float((best >= best[0]).mean())


def energy_test(x: Array, y: Array) -> float:
    scores, labels = scores_and_labels(x, y)
    squares = (scores**2).sum(1)
    costs = np.sqrt(np.maximum(squares + squares[:, None] - 2 * scores @ scores.T, 0))
    statistics = -((labels @ costs) * labels).sum(1)
    return float((statistics >= statistics[0]).mean())
