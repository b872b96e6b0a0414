"""Newton steps from an information matrix that may be singular or indefinite."""

import math

import numpy as np

from rbridge.core.jit import inner
from rbridge.core.linalg import dot


@inner
def factorise(information: np.ndarray, damping: float, factor: np.ndarray) -> bool:
    """L D Lᵀ of information + damping × I: L below the diagonal of `factor`, 1 / D on it.

    Pivots are raised to keep the product positive definite and L small. False if one was negative.
    """
    size = len(information)
    for j in range(size):
        for k in range(j, size):
            factor[j, k] = information[j, k]
        factor[j, j] += damping
    definite = True
    for j in range(size):
        floor = 1e-12 * abs(information[j, j]) + 1e-14
        definite &= factor[j, j] > -100.0 * floor
        pivot = max(abs(factor[j, j]), floor)
        for k in range(j + 1, size):
            scale = abs(information[k, k]) + damping + 1e-14
            if factor[j, k] ** 2 > 1.001 * pivot * scale:
                pivot, definite = factor[j, k] ** 2 / scale, False
        inverse = factor[j, j] = 1.0 / pivot
        for k in range(j + 1, size):
            multiplier = factor[k, j] = factor[j, k] * inverse
            for row in range(j + 1, k + 1):
                factor[row, k] -= multiplier * factor[j, row]
    return definite


@inner
def solve_lower(factor: np.ndarray, vector: np.ndarray) -> None:
    """Overwrite `vector` with L⁻¹ × vector."""
    for j in range(len(vector)):
        for k in range(j + 1, len(vector)):
            vector[k] -= factor[k, j] * vector[j]


@inner
def newton_step(
    information: np.ndarray, gradient: np.ndarray, damping: float, factor: np.ndarray, step: np.ndarray
) -> bool:
    """Fill `step`; False if the damped information is indefinite."""
    definite = factorise(information, damping, factor)
    for j in range(len(step)):
        step[j] = gradient[j]
    solve_lower(factor, step)
    for j in range(len(step)):
        step[j] *= factor[j, j]
    for j in range(len(step) - 1, 0, -1):
        for k in range(j):
            step[k] -= factor[j, k] * step[j]
    return definite


@inner
def shorten(information: np.ndarray, gradient: np.ndarray, radius: float, factor: np.ndarray, step: np.ndarray) -> None:
    """Damp a step to the radius. Flat directions give way first, so the others still get Newton's step."""
    damping, length = 0.0, math.sqrt(dot(step, step))
    for _ in range(4):
        if length <= 1.3 * radius:
            break
        damping += dot(gradient, step) / length * (1.0 / radius - 1.0 / length)
        newton_step(information, gradient, damping, factor, step)
        length = math.sqrt(dot(step, step))
    if length > radius:
        for j in range(len(step)):
            step[j] *= radius / length
