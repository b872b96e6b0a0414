"""Where searches begin."""

import math

import numpy as np

from rbridge.core.jit import inner
from rbridge.core.vectormath import exp
from rbridge.glmm.native import layout as at
from rbridge.glmm.native.layout import Model

_LOG_SD = -0.7


@inner
def moment_start(
    model: Model, table: np.ndarray, constant: np.ndarray, excess_share: float, parameters: np.ndarray
) -> None:
    """Constant predictors that match the moments, with this share of the zeros taken as excess ones.

    `constant` holds the coefficients that come nearest to a predictor of 1.
    """
    n_rows, n_positive = model.n_rows, model.n_positive
    mean_offset = 0.0
    for i in range(n_rows):
        mean_offset += table[at.OFFSET, i] / n_rows
    rates = squares = 0.0
    for i in range(n_positive):
        rate = table[at.COUNT, i] * exp(mean_offset - table[at.OFFSET, i])
        rates += rate
        squares += rate * rate
    n_excess = excess_share * (n_rows - n_positive) if model.inflated else 0.0
    n_sampled = n_rows - n_excess + 0.1
    mean = (rates + 0.1) / n_sampled
    level = math.log((n_positive + 0.1) / (n_rows - n_positive + 0.1) if model.binomial else mean)
    zero_level = math.log((n_excess + 0.1) / n_sampled)
    for j in range(model.n_coefficients):
        parameters[j] = constant[j] * (level - mean_offset if j < model.n_conditional else zero_level)
    if model.dispersed:
        spread = squares / (n_sampled * mean * mean) - 1.0 - 1.0 / mean
        parameters[model.n_coefficients] = -math.log(max(spread, 0.05))
    for j in range(model.first_sd, model.n_parameters):
        parameters[j] = _LOG_SD


@inner
def release(model: Model, parameters: np.ndarray) -> bool:
    """Bring a vanished overdispersion or group variance back to where the likelihood has a slope."""
    moved = False
    for j in range(model.n_coefficients, model.n_parameters):
        if j < model.first_sd and parameters[j] > 8.0:
            parameters[j], moved = 3.0, True
        elif j >= model.first_sd and parameters[j] < -4.0:
            parameters[j], moved = _LOG_SD, True
    return moved
