"""Starts for a zero part that the data barely need.

Its likelihood then has several optima, each putting the excess zeros on another side of the covariates. Given
the fit without a zero part, each direction is scored twice: for a gentle trend in excess zeros, by a score
test, and for a corner that holds nothing but zeros, by what explaining those would gain.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import boolean, int64, uint64

from rbridge.core.jit import inner
from rbridge.core.linalg import dot
from rbridge.core.vectormath import exp
from rbridge.glmm.native import layout as at
from rbridge.glmm.native.layout import Model
from rbridge.glmm.native.likelihood import add_columns

TREND, CORNER = range(2)
_ORDER = (TREND, CORNER, TREND, CORNER, CORNER, CORNER)
N_TILTED_STARTS = len(_ORDER)
_N_OUTLYING_ZEROS = 10
_EXCESS, _DISTANCE = at.SUMS, at.SUMS + 1  # rows of the table that are free between searches
_SAME_DIRECTION = 0.95  # a squared cosine
_CORNER_MARGIN = 0.3  # zeros this near the edge count in part: a turn of the direction may take them in
_TREND_SLOPE, _TREND_MIDDLE = 2.0, 2.0  # of the zero predictor, in standard deviations along a direction
_CORNER_SLOPE, _CORNER_GAP = 12.0, 0.08


class Tilts(NamedTuple):
    directions: np.ndarray  # as coefficients; each gives a predictor with mean 0 and variance 1
    edges: np.ndarray  # the highest such predictor of a positive count
    scores: np.ndarray  # for TREND and for CORNER


def new_tilts(n_coefficients: int, n_zero: int) -> Tilts:
    size = 2 * n_zero + _N_OUTLYING_ZEROS
    return Tilts(np.zeros((size, n_coefficients)), np.zeros(size), np.zeros((2, size)))


@inner
def _choose_direction(model: Model, table: np.ndarray, number: int, direction: np.ndarray) -> None:
    """First both ways along each column, then towards the zero that is furthest out and not yet faced."""
    split, size = model.n_conditional, model.n_coefficients
    for j in range(split, size):
        direction[j] = 0.0
    if number < 2 * (size - split):
        direction[split + number // 2] = 1.0 - 2.0 * (number % 2)
        return
    furthest, distance = model.n_positive, 0.0
    for i in range(uint64(model.n_positive), uint64(model.n_rows)):
        if table[_DISTANCE, i] > distance:
            furthest, distance = int64(i), table[_DISTANCE, i]
    table[_DISTANCE, furthest] = 0.0
    for j in range(split, size):
        direction[j] = table[at.COLUMNS + j, furthest]


@inner
def _standardise(model: Model, constant: np.ndarray, direction: np.ndarray) -> bool:
    """Centre and scale the predictor that a direction gives; False if it is constant."""
    mean = dot(direction, constant)
    for j in range(model.n_conditional, model.n_coefficients):
        direction[j] -= mean * constant[j]
    length = math.sqrt(dot(direction, direction))
    for j in range(model.n_conditional, model.n_coefficients):
        direction[j] /= length
    return length > 1e-6


@inner
def _score_trend(model: Model, table: np.ndarray) -> float:
    score, variance = 0.0, 1e-12
    for i in range(model.n_rows):
        term = table[_EXCESS, i] / (1.0 + exp(_TREND_SLOPE * (_TREND_MIDDLE - table[at.ZERO_PREDICTOR, i])))
        score += term
        variance += term * term
    return score / math.sqrt(variance)


@inner
def _score_corner(model: Model, table: np.ndarray) -> tuple[float, float]:
    """The edge, and the gain beyond it in units of the dispersion. Marks the zeros that this direction faces."""
    edge, gain = -np.inf, 0.0
    for i in range(model.n_positive):
        edge = table[at.ZERO_PREDICTOR, i] if table[at.ZERO_PREDICTOR, i] > edge else edge
    for i in range(uint64(model.n_positive), uint64(model.n_rows)):
        along = table[at.ZERO_PREDICTOR, i]
        nearness = 1.0 + (along - edge) / _CORNER_MARGIN
        share = 1.0 if nearness > 1.0 + 1e-6 else 0.3 * nearness if nearness > 0.0 else 0.0
        gain += share * table[at.LOG_RATIO, i]
        if along * abs(along) > _SAME_DIRECTION * table[_DISTANCE, i]:
            table[_DISTANCE, i] = 0.0
    return edge, gain


@inner
def score_tilts(model: Model, table: np.ndarray, constant: np.ndarray, dispersion: float, tilts: Tilts) -> None:
    """The table must hold the terms of the fit without a zero part."""
    zeros = range(uint64(model.n_positive), uint64(model.n_rows))
    for i in range(model.n_positive):
        table[_EXCESS, i] = -1.0
    for i in zeros:  # _EXCESS is the score for a few excess zeros, capped; _DISTANCE leaves out the intercept
        surprise = dispersion * table[at.LOG_RATIO, i]
        table[_EXCESS, i], table[_DISTANCE, i] = exp(surprise if surprise < 5.0 else 5.0) - 1.0, -1.0
    for j in range(model.n_conditional, model.n_coefficients):
        for i in zeros:
            table[_DISTANCE, i] += table[at.COLUMNS + j, i] ** 2
    for row in range(len(tilts.edges)):
        tilts.scores[TREND, row] = tilts.scores[CORNER, row] = -np.inf
        _choose_direction(model, table, row, tilts.directions[row])
        if not _standardise(model, constant, tilts.directions[row]):
            continue
        for i in range(model.n_rows):
            table[at.ZERO_PREDICTOR, i] = 0.0
        add_columns(model, table, tilts.directions[row], boolean(True))
        tilts.edges[row], gain = _score_corner(model, table)
        tilts.scores[CORNER, row] = dispersion * gain
        if row < len(tilts.edges) - _N_OUTLYING_ZEROS:
            tilts.scores[TREND, row] = _score_trend(model, table)


@inner
def tilted_start(
    model: Model,
    constant: np.ndarray,
    tilts: Tilts,
    number: int,
    lead: float,
    plain: np.ndarray,
    parameters: np.ndarray,
) -> bool:
    """Add the best unused tilt to the `plain` fit; False if it cannot make up the best fit's `lead`."""
    kind = _ORDER[number]
    scores, best = tilts.scores[kind], 0
    for row in range(len(scores)):
        if scores[row] > scores[best]:
            best = row
    slope, middle = (_TREND_SLOPE, _TREND_MIDDLE) if kind == TREND else (_CORNER_SLOPE, tilts.edges[best] + _CORNER_GAP)
    for j in range(len(plain)):
        parameters[j if j < model.n_conditional else j + len(parameters) - len(plain)] = plain[j]
    for j in range(model.n_conditional, model.n_coefficients):
        parameters[j] = slope * (tilts.directions[best, j] - middle * constant[j])
    score, scores[best] = scores[best], -np.inf
    return score > -np.inf and (kind == TREND or lead < 0.2 + 3.0 * score)
