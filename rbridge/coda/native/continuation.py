"""Stepping along coda-lasso's path for as long as one working set and one Hessian serve."""

import numpy as np

from rbridge.coda.native.active_set import descend, loss_gradient, multiplier_limits
from rbridge.core.jit import inner, kernel

FINISHED, NEW_HESSIAN, NEW_WORKING_SET = range(3)


@inner
def _predict(penalties: np.ndarray, n_free: int, place: int, betas: np.ndarray) -> None:
    """Start from the parabola through the last three solutions, or else the line through two, or else the last.

    A curve serves only if no taxon enters, leaves or changes sides along it.
    """
    for points in range(min(place, 3), 0, -1):
        for j in range(betas.shape[1]):
            betas[place, j] = 0.0
        reach = 0.0
        for known in range(place - points, place):
            weight = 1.0
            for other in range(place - points, place):
                if other != known:
                    weight *= (penalties[place, 0] - penalties[other, 0]) / (penalties[known, 0] - penalties[other, 0])
            reach += abs(weight)
            for j in range(betas.shape[1]):
                betas[place, j] += weight * betas[known, j]
        smooth = reach < 10.0
        for known in range(place - points, place):
            for j in range(n_free, betas.shape[1]):
                smooth &= np.sign(betas[place, j]) == np.sign(betas[known, j])
        if smooth:
            return


@kernel
def advance_path(
    rows: np.ndarray,
    working: np.ndarray,
    columns: np.ndarray,
    y: np.ndarray,
    binomial: bool,
    hessian: np.ndarray,
    n_free: int,
    penalties: np.ndarray,
    tolerance: float,
    max_taxa: int,
    place: int,
    betas: np.ndarray,
    gradient: np.ndarray,
    state: np.ndarray,
) -> tuple[int, int]:
    """Solve from `betas[place]` on. Gives the lambda where it stopped, and why.

    `columns` are the `working` ones of `rows`, and `penalties` holds each lambda's l1 and l2.
    """
    beta = np.empty(len(working))
    while True:
        l1, l2 = penalties[place, 0], penalties[place, 1]
        for j in range(len(working)):
            beta[j] = betas[place, working[j]]
        settled = descend(columns, y, binomial, hessian, n_free, l1, l2, tolerance, beta, state)
        n_taxa = 0
        for j in range(len(working)):
            betas[place, working[j]] = beta[j]
            n_taxa += j >= n_free and beta[j] != 0.0
        if not settled:
            return place, NEW_HESSIAN
        if len(working) < len(rows):
            loss_gradient(rows, y, state, gradient)
            for j in range(n_free, len(rows)):
                gradient[j] += l2 * betas[place, j]
            lower, upper = multiplier_limits(gradient, betas[place], n_free, l1)
            if lower - upper > 4 * tolerance:
                return place, NEW_WORKING_SET
        if n_taxa > max_taxa or place + 1 == len(betas):
            return place, FINISHED
        place += 1
        _predict(penalties, n_free, place, betas)
