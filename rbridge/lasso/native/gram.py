"""Least squares on many samples, shrunk to a problem with about as many samples as features.

A sum of squares depends on the data only through the Gram matrix of the columns and the response, and the rows of
its Cholesky factor have the same Gram matrix.
"""

from typing import Any

import numpy as np

from rbridge.lasso.native.design import dense_design, padded
from rbridge.lasso.native.state import Design

_JITTER = 1e-13  # lets dependent columns be factored


def _gram(matrix: Any, response: np.ndarray, weights: np.ndarray) -> np.ndarray:
    gram = np.empty((matrix.shape[0] + 1, matrix.shape[0] + 1))
    if isinstance(matrix, np.ndarray):
        uniform = (weights[weights > 0] == weights.max()).all() and np.array_equal(matrix[0] > 0, weights > 0)
        scaled = matrix if uniform else matrix * np.sqrt(weights)
        gram[:-1, :-1] = scaled @ scaled.T * (weights.max() if uniform else 1.0)
    else:
        gram[:-1, :-1] = (matrix.multiply(weights).tocsr() @ matrix.T).toarray()
    gram[-1, :-1] = gram[:-1, -1] = matrix @ (weights * response)
    gram[-1, -1] = weights @ response**2
    return gram


class Gram:
    def __init__(self, matrix: Any, response: np.ndarray, shares: np.ndarray) -> None:
        self._data = matrix, response, shares
        self._whole = _gram(matrix, response, shares)

    def shrink(self, training_shares: np.ndarray) -> tuple[Design, np.ndarray] | None:
        """A design and response with the same sums of squares at unit weights; None if rounding forbids it."""
        matrix, response, shares = self._data
        gram = self._whole + np.diag(_JITTER * self._whole.diagonal() + 1e-300)
        if len(held := np.flatnonzero((shares > 0) & (training_shares == 0))):
            gram -= _gram(matrix[:, held], response[held], shares[held])
            gram /= 1 - shares[held].sum()
        columns = np.zeros((len(gram), padded(len(gram))))
        try:
            columns[:, : len(gram)] = np.linalg.cholesky(gram)
        except np.linalg.LinAlgError:
            return None
        return dense_design(columns[:-1], np.sqrt(gram.diagonal()[:-1])), columns[-1:]
