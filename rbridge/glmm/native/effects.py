"""The random effects' memory, and products with their design Z."""

from typing import NamedTuple

import numpy as np

from rbridge.core.jit import inner
from rbridge.glmm.native.layout import Model
from rbridge.glmm.native.pattern import Pattern, Structure

# Rows of `Effects.levels`. WEIGHT, PIVOT and VARIANCE are the diagonals of H, its factor and its inverse.
MODE, ANCHOR_MODE, PRECISION, SLOPE, STEP, ADJOINT, WEIGHT, PIVOT, VARIANCE, SPARE = range(10)
# Rows of `Effects.entries`, which are below the diagonal.
WEIGHT_ENTRIES, FACTOR, COVARIANCE, SPARE_ENTRIES, ENTRY_CHANGES = range(5)
# Blocks of `Effects.by_parameter`: the derivatives by each parameter of the effects' score, mode and H.
SCORE, DRIFT, ANCHOR_DRIFT, DIAGONAL_CHANGE = range(4)


class Effects(NamedTuple):
    """Each search for the modes sets out from the anchor, the best point so far."""

    pattern: Pattern
    factors: np.ndarray
    sample_links: np.ndarray
    links: np.ndarray  # in the table's order of samples
    levels: np.ndarray
    entries: np.ndarray  # from ENTRY_CHANGES on, the derivative of H by each parameter
    by_parameter: np.ndarray
    anchor: np.ndarray  # its parameters, then its log-likelihood


def new_effects(structure: Structure, n_parameters: int) -> Effects:
    size = len(structure.factors)
    return Effects(
        structure.pattern,
        structure.factors,
        structure.links,
        np.empty_like(structure.links),
        np.zeros((SPARE + 1, size)),
        np.zeros((ENTRY_CHANGES + n_parameters, len(structure.pattern.rows))),
        np.zeros((DIAGONAL_CHANGE + 1, n_parameters, size)),
        np.zeros(n_parameters + 1),
    )


@inner
def load_groups(model: Model, effects: Effects, order: np.ndarray) -> None:
    for row in range(len(effects.links)):
        for i in range(model.n_rows):
            effects.links[row, i] = effects.sample_links[row, order[i]]


@inner
def to_samples(model: Model, links: np.ndarray, by_effect: np.ndarray, by_sample: np.ndarray) -> None:
    """Set `by_sample` to Z × by_effect."""
    for i in range(model.n_rows):
        by_sample[i] = by_effect[links[0, i]]
    for factor in range(1, model.n_parameters - model.first_sd):
        for i in range(model.n_rows):
            by_sample[i] += by_effect[links[factor, i]]


@inner
def _accumulate(
    links: np.ndarray, first: int, stop: int, n_rows: int, by_sample: np.ndarray, sums: np.ndarray
) -> None:
    for j in range(len(sums)):
        sums[j] = 0.0
    for row in range(first, stop):
        for i in range(n_rows):
            sums[links[row, i]] += by_sample[i]


@inner
def to_effects(model: Model, links: np.ndarray, by_sample: np.ndarray, by_effect: np.ndarray) -> None:
    """Set `by_effect` to Zᵀ × by_sample, which is also the diagonal of Zᵀ diag(by_sample) Z."""
    _accumulate(links, np.int64(0), model.n_parameters - model.first_sd, model.n_rows, by_sample, by_effect)


@inner
def to_entries(model: Model, links: np.ndarray, by_sample: np.ndarray, entries: np.ndarray) -> None:
    """Set `entries` to those of Zᵀ diag(by_sample) Z below the diagonal."""
    _accumulate(links, model.n_parameters - model.first_sd, len(links), model.n_rows, by_sample, entries)
