"""Trying many balances. A candidate is dropped only when a ceiling shows that it cannot reach the best so far.

A candidate joins one taxon to a stem: its balance is scale × ((own + taxon) / count − other), where `own` sums
the logs already on that side and `other` is the mean of the far side. Up to scale, that is taxon − anchor, with
anchor = count × other − own. Once covariates are projected out of taxa and anchors, a first Newton step from a
shared origin costs one pass over the samples.
"""

import numpy as np

from rbridge.coda.native.bounds import auc_ceiling, dual_ceiling, predictor_margin
from rbridge.coda.native.criteria import AUC, MSE, evaluate
from rbridge.coda.native.glm import PREDICTOR, PROPOSAL, TARGET, WEIGHT, linearise, project, remove_projections
from rbridge.core.jit import inner, kernel, outer, scalar

_NEWTON_STEPS = 10
_SLACK = 1e-6  # covers ties, rounding, and the distance of R's last iterate from the optimum
_FINE_BINS_PER_SAMPLE = 4
_WIDE_MARGIN = 0.01  # beyond this, another Newton step narrows a ceiling more than finer bins do


@outer
def residualise(rows: np.ndarray, origin: np.ndarray, basis: np.ndarray, triangle: np.ndarray) -> None:
    """Project the intercept and the covariates out of each row."""
    for row in range(len(rows)):
        remove_projections(rows, row, origin, basis, triangle, len(basis) - 1)


@kernel
def first_steps(
    anchors: np.ndarray, taxa: np.ndarray, stems: np.ndarray, joiners: np.ndarray, origin: np.ndarray
) -> np.ndarray:
    """Each candidate's slope after one Newton step, and the fall in deviance that the step predicts."""
    steps = np.empty((2, len(stems)))
    for candidate in range(len(stems)):
        stem, taxon = stems[candidate], joiners[candidate]
        length = product = 0.0
        for i in range(taxa.shape[1]):
            value = taxa[taxon, i] - anchors[stem, i]
            length += origin[WEIGHT, i] * value * value
            product += origin[TARGET, i] * value
        # A ratio that is all but constant has no trustworthy step, and is left to the exact fit.
        steps[0, candidate] = product / length if length > 1e-12 else np.nan
        steps[1, candidate] = product * product / length if length > 1e-12 else np.inf
    return steps


@scalar
def _balance(own: float, taxon: float, count: float, other: float, scale: float) -> float:
    """In the definition's order of operations, so that samples tie as they do in R."""
    return scale * ((own + taxon) / count - other)


@inner
def _ranks_can_reach(
    floor: float, state: np.ndarray, n_controls: int, margin: float, bins: np.ndarray, tally: np.ndarray
) -> bool:
    samples = state.shape[1]
    for n_bins in (samples // 8 + 16, samples, samples * _FINE_BINS_PER_SAMPLE):
        if auc_ceiling(state, n_controls, margin, n_bins, bins, tally) < floor:
            return False
        if margin > _WIDE_MARGIN:
            break
    return True


@inner
def _fit_can_reach(
    floor: float,
    criterion: int,
    design: np.ndarray,
    y: np.ndarray,
    n_controls: int,
    state: np.ndarray,
    basis: np.ndarray,
    triangle: np.ndarray,
    bins: np.ndarray,
    tally: np.ndarray,
) -> bool:
    """Take Newton steps from the state's proposal, until a ceiling falls below the floor or stops falling."""
    previous = np.inf
    for _ in range(_NEWTON_STEPS):
        for i in range(len(y)):
            state[PREDICTOR, i] = state[PROPOSAL, i]
        loss = linearise(y, state)
        if not loss < previous - 1e-4:
            break
        previous = loss
        project(design, len(design), state, basis, triangle)
        if criterion != AUC:
            if dual_ceiling(criterion, y, n_controls, state, loss, state) < floor:
                return False
        else:
            margin = predictor_margin(state, basis, triangle) + _SLACK
            if margin < np.inf and not _ranks_can_reach(floor, state, n_controls, margin, bins, tally):
                return False
    return True


@kernel
def scan(
    criterion: int,
    sample: tuple[np.ndarray, np.ndarray, np.ndarray, int],
    sides: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    start: tuple[np.ndarray, float, np.ndarray, np.ndarray],
    candidates: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    scratch: tuple[np.ndarray, np.ndarray, np.ndarray],
    best: np.ndarray,
) -> np.ndarray:
    """Each candidate's criterion (−∞ if it was ruled out) and slope.

    `best[0]` is the best criterion so far. Threads share it without a lock, since any value in it was attained.
    """
    logs, design, y, n_controls = sample
    own, other, counts, scales = sides
    origin, loss, anchors, taxa = start
    stems, joiners, steps, order = candidates
    state, basis, triangle = scratch
    samples, last = len(y), len(design) - 1
    bins = np.empty(samples, np.uint32)
    tally = np.empty((2, samples * _FINE_BINS_PER_SAMPLE + 16), np.int32)
    ranks_only = criterion == AUC and last == 1
    results = np.empty((2, len(stems)))
    for candidate in order:
        stem, taxon, slope = stems[candidate], joiners[candidate], steps[0, candidate]
        floor = best[0] - _SLACK * (loss / samples if criterion == MSE else 1.0)
        results[0, candidate], results[1, candidate] = -np.inf, 0.0
        trusted = steps[1, candidate] < np.inf
        if criterion == MSE:
            if (steps[1, candidate] - loss) / samples < floor:
                continue
        elif trusted:
            for i in range(samples):
                state[PROPOSAL, i] = origin[PROPOSAL, i] + slope * (taxa[taxon, i] - anchors[stem, i])
            if ranks_only:
                if not _ranks_can_reach(floor, state, n_controls, 0.0, bins, tally):
                    continue
            elif criterion != AUC and dual_ceiling(criterion, y, n_controls, origin, loss, state) < floor:
                continue
        if trusted and criterion != MSE and not ranks_only:
            for i in range(samples):
                design[last, i] = taxa[taxon, i] - anchors[stem, i]
            if not _fit_can_reach(floor, criterion, design, y, n_controls, state, basis, triangle, bins, tally):
                continue
        for i in range(samples):
            design[last, i] = _balance(own[stem, i], logs[taxon, i], counts[stem], other[stem, i], scales[stem])
        value = evaluate(criterion, design, y, n_controls, state, basis, triangle)
        results[0, candidate], results[1, candidate] = value, triangle[last, -1]
        if value > best[0] and triangle[last, -1] != 0.0:
            best[0] = value
    return results
