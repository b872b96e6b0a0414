"""The Laplace approximation for random intercepts, with its exact gradient.

With effects u of precision P, and H = P − Zᵀ diag(D_EE) Z at the joint density's mode, the log-likelihood is

    log p(y | u) − ½ uᵀPu + ½ log |P| − ½ log |H|.

The gradient includes the determinant's dependence on the parameters, directly and through the mode. The
information leaves out how D_EE moves; `newton` mends that where it matters.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import uint64

from rbridge.core.jit import inner
from rbridge.core.vectormath import log
from rbridge.glmm.native import layout as at
from rbridge.glmm.native.densities import conditional_terms, third_derivatives
from rbridge.glmm.native.layout import Model, Point
from rbridge.glmm.native.likelihood import log_dispersion_at, remaining_terms, set_predictors, sum_derivatives
from rbridge.glmm.native.pattern import Pattern, Structure
from rbridge.glmm.native.sparse import factorise, invert, solve

_MODE_TOLERANCE = 1e-5
_MODE_ITERATIONS = 100
_LONGEST_MODE_STEP = 2.0

# Rows of `Effects.levels`, which has a column for each effect.
MODE, VARIANCE, _PRECISION, _PIVOT, _SLOPE, _STEP, _ADJOINT, _ANCHOR_MODE = range(8)
# Blocks of `Effects.by_parameter`: derivatives by each parameter of the effects' score, and of their mode.
_SCORE, _DRIFT, _ANCHOR_DRIFT = range(3)


class Effects(NamedTuple):
    """The random effects' state. Each search for modes sets out from the anchor, the best point so far."""

    pattern: Pattern
    factors: np.ndarray
    sample_links: np.ndarray
    links: np.ndarray  # in the table's order of samples
    levels: np.ndarray
    by_parameter: np.ndarray
    entries: np.ndarray  # of H's factor, and of its inverse
    anchor: np.ndarray  # its parameters, then its log-likelihood


def new_effects(structure: Structure, n_parameters: int) -> Effects:
    size = len(structure.factors)
    return Effects(
        structure.pattern,
        structure.factors,
        structure.links,
        np.empty_like(structure.links),
        np.zeros((_ANCHOR_MODE + 1, size)),
        np.zeros((_ANCHOR_DRIFT + 1, n_parameters, size)),
        np.zeros((2, len(structure.pattern.rows))),
        np.zeros(n_parameters + 1),
    )


@inner
def load_groups(model: Model, effects: Effects, order: np.ndarray) -> None:
    for row in range(len(effects.links)):
        for i in range(model.n_rows):
            effects.links[row, i] = effects.sample_links[row, order[i]]


@inner
def _to_samples(model: Model, links: np.ndarray, by_effect: np.ndarray, by_sample: np.ndarray) -> None:
    """Add Z × by_effect."""
    for factor in range(model.n_parameters - model.first_sd):
        for i in range(model.n_rows):
            by_sample[i] += by_effect[links[factor, i]]


@inner
def _to_effects(model: Model, links: np.ndarray, by_sample: np.ndarray, by_effect: np.ndarray) -> None:
    """Set to Zᵀ × by_sample."""
    for j in range(len(by_effect)):
        by_effect[j] = 0.0
    for factor in range(model.n_parameters - model.first_sd):
        for i in range(model.n_rows):
            by_effect[links[factor, i]] += by_sample[i]


@inner
def _mode_step(model: Model, table: np.ndarray, effects: Effects) -> bool:
    """Newton's step for the modes. False where H had to be changed to get a short uphill step."""
    levels, links, entries = effects.levels, effects.links, effects.entries[0]
    _to_effects(model, links, table[at.D_E], levels[_SLOPE])
    exact = True
    for floor in (-np.inf, 0.0):  # the zeros of an inflated model can have negative weight
        for i in range(model.n_rows):
            table[at.SCRATCH, i] = max(-table[at.D_EE, i], floor)
        _to_effects(model, links, table[at.SCRATCH], levels[_PIVOT])
        for j in range(levels.shape[1]):
            slope = levels[_STEP, j] = levels[_SLOPE, j] - levels[_PRECISION, j] * levels[MODE, j]
            pivot, least = levels[_PIVOT, j] + levels[_PRECISION, j], abs(slope) / _LONGEST_MODE_STEP
            levels[_PIVOT, j] = max(abs(pivot), least)
            exact &= pivot >= least
        for entry in range(len(entries)):
            entries[entry] = 0.0
        for pair in range(model.n_parameters - model.first_sd, len(links)):
            for i in range(model.n_rows):
                entries[links[pair, i]] += table[at.SCRATCH, i]
        if len(entries) == 0 or factorise(effects.pattern, levels[_PIVOT], entries):
            break
        exact = False
    solve(effects.pattern, levels[_PIVOT], entries, levels[_STEP])
    return exact


@inner
def _find_modes(
    model: Model, table: np.ndarray, effects: Effects, log_dispersion: float
) -> tuple[float, float]:
    """The joint log-density at the modes (NaN on failure) and its AA. A last tiny step is left in _STEP."""
    levels = effects.levels
    size = levels.shape[1]
    best = -np.inf
    for _ in range(_MODE_ITERATIONS):
        for i in range(model.n_rows):
            table[at.PREDICTOR, i] = table[at.FIXED_PREDICTOR, i]
        _to_samples(model, effects.links, levels[MODE], table[at.PREDICTOR])
        value, curvature = conditional_terms(model, table, log_dispersion)
        for j in range(size):
            value -= 0.5 * levels[_PRECISION, j] * levels[MODE, j] ** 2
        if value >= best - model.rounding:
            best = value
            settled = _mode_step(model, table, effects)
            for j in range(size):
                settled &= abs(levels[_STEP, j]) < _MODE_TOLERANCE
            if settled:
                return value, curvature
            for j in range(size):
                levels[MODE, j] += levels[_STEP, j]
        elif best == -np.inf:
            break
        else:
            for j in range(size):
                levels[_STEP, j] *= 0.5
                levels[MODE, j] -= levels[_STEP, j]
    return np.nan, np.nan


@inner
def _add_determinant_slopes(model: Model, table: np.ndarray, effects: Effects) -> float:
    """Add the derivatives of −½ log |H| to the samples' own, and carry both over the modes' last step.

    Returns what that step adds to the log-likelihood.
    """
    levels, links, inverse = effects.levels, effects.links, effects.entries[1]
    for j in range(levels.shape[1]):
        levels[VARIANCE, j] = levels[_PIVOT, j]
    for entry in range(len(inverse)):
        inverse[entry] = effects.entries[0, entry]
    invert(effects.pattern, levels[VARIANCE], inverse, levels[_ADJOINT])
    for i in range(model.n_rows):
        table[at.LEVERAGE, i] = 0.0
    _to_samples(model, links, levels[VARIANCE], table[at.LEVERAGE])
    for pair in range(model.n_parameters - model.first_sd, len(links)):
        for i in range(model.n_rows):
            table[at.LEVERAGE, i] += 2.0 * inverse[links[pair, i]]
    for i in range(model.n_rows):
        table[at.D_EEE, i] *= 0.5 * table[at.LEVERAGE, i]
        table[at.SCRATCH, i] = 0.0
    _to_effects(model, links, table[at.D_EEE], levels[_ADJOINT])
    gain = 0.0
    for j in range(levels.shape[1]):
        slope = levels[_SLOPE, j] - levels[_PRECISION, j] * levels[MODE, j]
        gain += levels[_STEP, j] * (0.5 * slope + levels[_ADJOINT, j])
    solve(effects.pattern, levels[_PIVOT], effects.entries[0], levels[_ADJOINT])
    for j in range(levels.shape[1]):
        levels[_ADJOINT, j] += levels[_STEP, j]
    _to_samples(model, links, levels[_ADJOINT], table[at.SCRATCH])
    for i in range(model.n_rows):
        table[at.D_E, i] += table[at.D_EEE, i] + table[at.SCRATCH, i] * table[at.D_EE, i]
    for first, second, third in ((at.D_A, at.D_EA, at.D_EEA), (at.D_Z, at.D_EZ, at.D_EEZ)):
        for i in range(model.n_rows):
            direct = 0.5 * table[at.LEVERAGE, i] * table[third, i]
            table[first, i] += direct + table[at.SCRATCH, i] * table[second, i]
    return gain


@inner
def _add_sd_derivatives(model: Model, effects: Effects, point: Point) -> None:
    levels = effects.levels
    for k in range(model.first_sd, model.n_parameters):
        slope = curvature = 0.0
        for j in range(levels.shape[1]):
            member = 1.0 if effects.factors[j] == k - model.first_sd else 0.0
            pull = member * levels[_PRECISION, j] * levels[MODE, j]
            unexplained = levels[_PRECISION, j] * levels[VARIANCE, j]
            explained = member * (1.0 - unexplained)
            slope += pull * (levels[MODE, j] + 2.0 * levels[_ADJOINT, j]) - explained
            curvature += 2.0 * (pull * levels[MODE, j] + explained * unexplained)
            effects.by_parameter[_SCORE, k, j] = 2.0 * pull
        for other in range(k):
            point.information[other, k] = 0.0
        point.gradient[k], point.information[k, k] = slope, curvature


@inner
def _profile_modes(model: Model, table: np.ndarray, effects: Effects, information: np.ndarray) -> None:
    """Find how the modes follow each parameter, and take from the information what they absorb."""
    scores, drifts = effects.by_parameter[_SCORE], effects.by_parameter[_DRIFT]
    for k in range(model.n_parameters):
        if k < model.n_coefficients:
            weight = at.D_EE if k < model.n_conditional else at.D_EZ
            for i in range(model.n_rows):
                table[at.SCRATCH, i] = table[weight, i] * table[at.COLUMNS + k, i]
            _to_effects(model, effects.links, table[at.SCRATCH], scores[k])
        elif k < model.first_sd:
            _to_effects(model, effects.links, table[at.D_EA], scores[k])
        for j in range(scores.shape[1]):
            drifts[k, j] = scores[k, j]
        solve(effects.pattern, effects.levels[_PIVOT], effects.entries[0], drifts[k])
        for other in range(k + 1):
            absorbed = 0.0
            for j in range(scores.shape[1]):
                absorbed += scores[uint64(other), j] * drifts[k, j]
            information[other, k] -= absorbed


@inner
def _guess_modes(model: Model, effects: Effects, parameters: np.ndarray) -> None:
    levels, anchored = effects.levels, effects.anchor[-1] > -np.inf
    for j in range(levels.shape[1]):
        levels[MODE, j] = levels[_ANCHOR_MODE, j] if anchored else 0.0
    for k in range(model.n_parameters if anchored else 0):
        change = parameters[k] - effects.anchor[k]
        change = max(change, -0.5) if k >= model.first_sd else change  # a smaller SD never flips a mode
        if abs(change) < 2.0:
            for j in range(levels.shape[1]):
                levels[MODE, j] += change * effects.by_parameter[_ANCHOR_DRIFT, k, j]
    for k in range(model.first_sd, model.n_parameters):
        precision = math.exp(-2.0 * parameters[k])
        for j in range(levels.shape[1]):
            if effects.factors[j] == k - model.first_sd:
                levels[_PRECISION, j] = precision


@inner
def laplace_loglik(model: Model, table: np.ndarray, effects: Effects, point: Point, probing: bool) -> float:
    """Fill the point's gradient and, unless `probing`, its approximate information."""
    levels, parameters = effects.levels, point.parameters
    log_dispersion = log_dispersion_at(model, parameters)
    set_predictors(model, table, parameters)
    for i in range(model.n_rows):
        table[at.FIXED_PREDICTOR, i] = table[at.PREDICTOR, i]
    _guess_modes(model, effects, parameters)
    value, curvature = _find_modes(model, table, effects, log_dispersion)
    if not math.isfinite(value):
        return np.nan
    for j in range(levels.shape[1]):
        value -= 0.5 * log(levels[_PIVOT, j] / levels[_PRECISION, j])
    third_derivatives(model, table, log_dispersion)
    value += remaining_terms(model, table)
    value += _add_determinant_slopes(model, table, effects)
    value += sum_derivatives(model, table, point, curvature)
    _add_sd_derivatives(model, effects, point)
    if probing:
        return value
    _profile_modes(model, table, effects, point.information)
    if value >= effects.anchor[-1] - model.rounding:
        effects.anchor[-1] = value
        for j in range(levels.shape[1]):
            levels[_ANCHOR_MODE, j] = levels[MODE, j] + levels[_STEP, j]
        for k in range(model.n_parameters):
            effects.anchor[k] = parameters[k]
            for j in range(levels.shape[1]):
                effects.by_parameter[_ANCHOR_DRIFT, k, j] = effects.by_parameter[_DRIFT, k, j]
    return value
