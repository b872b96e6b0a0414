"""The fit from which all the candidates of one step of selbal's search set out."""

from typing import NamedTuple

import numpy as np

from rbridge.coda.native.criteria import MSE, evaluate
from rbridge.coda.native.glm import PREDICTOR, PROPOSAL, TARGET, WEIGHT, linearise, project, remove_projections
from rbridge.core.jit import inner, kernel, outer
from rbridge.core.linalg import dot

_LIMIT = 12.0  # keeps the weights away from zero when the classes separate


class Sample(NamedTuple):
    """Taxa and predictors are rows, and controls come first."""

    criterion: int
    logs: np.ndarray
    design: np.ndarray  # the intercept, the covariates and the balance so far
    y: np.ndarray
    n_controls: int


class Origin(NamedTuple):
    """`state`, `basis` and `triangle` are as `project` leaves them for the intercept and the covariates."""

    state: np.ndarray
    basis: np.ndarray
    triangle: np.ndarray
    loss: np.ndarray  # one number
    residuals: np.ndarray  # of each taxon's logs, once `residualise_taxon` has seen to them


@kernel
def set_origin(sample: Sample, origin: Origin) -> float:
    """Fit the sample's design, and give its criterion."""
    criterion, _, design, y, n_controls = sample
    state, basis, triangle, loss, _ = origin
    value = evaluate(criterion, design, y, n_controls, state, basis, triangle)
    if criterion != MSE:
        for i in range(len(y)):
            state[PREDICTOR, i] = min(max(state[PREDICTOR, i], -_LIMIT), _LIMIT)
        loss[0] = linearise(y, state)
    project(design, len(design) - 1, state, basis, triangle)
    for i in range(len(y)):
        state[TARGET, i] -= state[WEIGHT, i] * state[PROPOSAL, i]
    if criterion == MSE:
        loss[0] = dot(state[TARGET], state[TARGET])
    return value


@inner
def residualise(rows: np.ndarray, row: int, origin: Origin, multiples: np.ndarray) -> None:
    """Project the intercept and the covariates out of a row. `multiples` is scratch."""
    remove_projections(rows[row], origin.state, origin.basis, origin.triangle, multiples[: len(origin.basis) - 1])


@inner
def residualise_taxon(sample: Sample, origin: Origin, taxon: int, multiples: np.ndarray) -> None:
    for i in range(len(sample.y)):
        origin.residuals[taxon, i] = sample.logs[taxon, i]
    residualise(origin.residuals, taxon, origin, multiples)


@outer
def residualise_taxa(sample: Sample, origin: Origin, multiples: np.ndarray) -> None:
    for taxon in range(len(sample.logs)):
        residualise_taxon(sample, origin, taxon, multiples)
