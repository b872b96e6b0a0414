"""Held-out measures. Predictions are samples × columns (one column a model), or a single column.

Each loss has the shape of the predictions, less any class axis, so that callers choose how to average it.
"""

import numpy as np

_LEAST_PROBABILITY = 1e-5  # as in cv.glmnet, so that one confident miss cannot decide a deviance


def _beside(values: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    """One value a sample, shaped to broadcast along the predictions' other axes."""
    return np.asarray(values).reshape(-1, *[1] * (np.ndim(predictions) - 1))


def auc(labels: np.ndarray, scores: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """The chance that a sample labelled 1 scores above one labelled 0, ties counting half, for each column.

    The direction is fixed, so a score that points the wrong way is below 0.5. NaN unless both classes occur.
    """
    scores = np.asarray(scores, dtype=np.float64)
    columns = scores.reshape(len(scores), -1).T
    weights = np.ones(len(scores)) if weights is None else np.asarray(weights, dtype=np.float64)
    positive = weights * (np.asarray(labels) == 1)
    negative = weights - positive
    pairs = positive.sum() * negative.sum()
    if pairs == 0:
        return np.full(scores.shape[1:], np.nan)[()]
    order = np.argsort(columns, axis=1)
    ranked, passed = np.take_along_axis(columns, order, axis=1), np.cumsum(negative[order], axis=1)
    rises = ranked[:, 1:] != ranked[:, :-1]
    below, not_above = np.zeros_like(passed), passed.copy()
    below[:, 1:] = np.maximum.accumulate(np.where(rises, passed[:, :-1], 0.0), axis=1)
    not_above[:, :-1] = np.where(rises, passed[:, :-1], np.inf)
    not_above = np.minimum.accumulate(not_above[:, ::-1], axis=1)[:, ::-1]
    wins = (positive[order] * (below + not_above)).sum(axis=1) / 2
    return (wins / pairs).reshape(scores.shape[1:])[()]


def squared_error(values: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    return (_beside(values, predictions) - predictions) ** 2


def absolute_error(values: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    return np.abs(_beside(values, predictions) - predictions)


def _surprise(probabilities: np.ndarray) -> np.ndarray:
    return -2 * np.log(np.clip(probabilities, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY))


def binomial_deviance(labels: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """`probabilities` are those of label 1."""
    return _surprise(np.where(_beside(labels, probabilities) == 1, probabilities, 1 - probabilities))


def multinomial_deviance(labels: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """`probabilities` is samples × classes (× columns), and `labels` are positions among the classes."""
    return _surprise(probabilities[np.arange(len(labels)), np.asarray(labels, dtype=np.intp)])


def poisson_deviance(counts: np.ndarray, log_means: np.ndarray) -> np.ndarray:
    counts = _beside(counts, log_means)
    saturated = counts * np.log(np.where(counts > 0, counts, 1.0)) - counts
    return 2 * (saturated - counts * log_means + np.exp(log_means))


def misclassified(labels: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    return (_beside(labels, predicted) != predicted).astype(np.float64)
