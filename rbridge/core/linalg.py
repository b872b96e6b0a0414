"""Small dense solves that allocate nothing, for the inner loops of Newton methods."""

import math

import numpy as np

from rbridge.core.jit import inlined, kernel


@inlined
def dot(left: np.ndarray, right: np.ndarray) -> float:
    """Over the length of `left`. For kernels only."""
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@kernel
def cholesky(matrix: np.ndarray, size: int) -> bool:
    """Overwrite the leading block's lower triangle with its factor; False unless positive definite."""
    for row in range(size):
        for column in range(row + 1):
            rest = matrix[row, column]
            for k in range(column):
                rest -= matrix[row, k] * matrix[column, k]
            if column < row:
                matrix[row, column] = rest / matrix[column, column]
            elif rest > 0.0:
                matrix[row, row] = math.sqrt(rest)
            else:
                return False
    return True


@kernel
def cholesky_solve(factor: np.ndarray, size: int, vector: np.ndarray) -> None:
    """Overwrite the first `size` entries of `vector` with the solution."""
    for row in range(size):
        rest = vector[row]
        for k in range(row):
            rest -= factor[row, k] * vector[k]
        vector[row] = rest / factor[row, row]
    for row in range(size - 1, -1, -1):
        solved = vector[row] = vector[row] / factor[row, row]
        for k in range(row):
            vector[k] -= factor[row, k] * solved
