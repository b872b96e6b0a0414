"""Trust-region Newton ascent, which also finishes when the supremum lies at infinity.

Towards a limit the likelihood is c − exp(−t): Newton's steps stay the same, and the decrement is what is left
to gain. So the search strides out when its steps repeat, and stops at finite parameters once that is small.
"""

import math

import numpy as np

from rbridge.core.jit import inner
from rbridge.core.linalg import dot
from rbridge.glmm.native.curvature import complete_information
from rbridge.glmm.native.effects import Effects
from rbridge.glmm.native.laplace import laplace_loglik
from rbridge.glmm.native.layout import Model, Point, Search
from rbridge.glmm.native.likelihood import fixed_loglik
from rbridge.glmm.native.steps import newton_step, shorten

_TOLERANCE = 2e-6
_ITERATIONS = 300
_FIRST_RADIUS, _STALLED_RADIUS = 2.0, 1e-3
_STRIDE_GROWTH = 4.0
_APPROXIMATE_ITERATIONS = 15
_NEAR = 10.0  # further from the top than this decrement, an approximate information does as well


@inner
def evaluate(model: Model, table: np.ndarray, effects: Effects | None, point: Point) -> float:
    if effects is None:
        return fixed_loglik(model, table, point)
    return laplace_loglik(model, table, effects, point)


@inner
def _rest_at_limits(model: Model, point: Point) -> None:
    """Stop pushing a dispersion or an SD that has nothing left to gain: further out, R's arithmetic fails."""
    for j in range(model.n_coefficients, model.n_parameters):
        curvature = point.information[j, j]
        if curvature < 1e-4 and point.gradient[j] ** 2 < 0.5 * _TOLERANCE * curvature:
            point.gradient[j] *= 1e-6  # `release` reads its sign


@inner
def _stride(step: np.ndarray, last_step: np.ndarray, decrement: float, last_stride: float) -> float:
    """How many Newton steps to take at once. Remembers this one."""
    change = 0.0
    for j in range(len(step)):
        change += (step[j] - last_step[j]) ** 2
        last_step[j] = step[j]
    if change > 0.02 * dot(step, step) or decrement > 0.3:
        return 1.0
    return min(_STRIDE_GROWTH * last_stride, max(1.0, math.log(3.0 * decrement / _TOLERANCE)))


@inner
def maximise(
    model: Model, table: np.ndarray, effects: Effects | None, search: Search, rival: float
) -> tuple[float, float, bool]:
    """Climb from the current parameters, and give up once a `rival` log-likelihood is out of reach.

    Returns the first and the last log-likelihood, and whether the search converged.
    """
    current, trial, factor, step, last_step = search
    parameters, gradient, information = current
    size = model.n_parameters
    if effects is not None:
        effects.anchor[-1] = -np.inf
    for j in range(size):
        last_step[j] = 0.0
    first = value = evaluate(model, table, effects, current)
    radius, decrement, stride = _FIRST_RADIUS, np.inf, 1.0
    exact, fresh = effects is None, True
    for iteration in range(_ITERATIONS if math.isfinite(value) else 0):
        if effects is not None and fresh:
            newton_step(information, gradient, 0.0, factor, step)
            exact = iteration >= _APPROXIMATE_ITERATIONS or (model.small_groups and dot(gradient, step) < _NEAR)
            if exact:
                complete_information(model, table, effects, current, trial.information)
        _rest_at_limits(model, current)
        definite = newton_step(information, gradient, 0.0, factor, step)
        decrement, length = dot(gradient, step), math.sqrt(dot(step, step))
        if definite and length < 0.05 and decrement * (length if exact else length + 0.1) < _TOLERANCE:
            for j in range(size):  # so near the top, the quadratic model is as good as an evaluation
                parameters[j] += step[j]
            return first, value + 0.5 * decrement, True
        if decrement < (_TOLERANCE if definite else 1e-3 * _TOLERANCE):
            return first, value, True
        if definite and value + decrement * (5.0 + decrement) < rival:
            return first, value, False
        stride = _stride(step, last_step, decrement, stride)
        limited = length > radius
        if limited:
            shorten(information, gradient, radius, factor, step)
            length, stride = radius, 1.0
        expected = dot(gradient, step)
        # Nothing left to gain within the radius: the top if the radius is wide, and a stall if it is not.
        if not expected > 1e-5 * _TOLERANCE or radius < _STALLED_RADIUS:
            decrement = decrement if radius < 1.0 else expected
            break
        for j in range(size):
            trial.parameters[j] = parameters[j] + stride * step[j]
        gain = evaluate(model, table, effects, trial) - value
        fresh = gain > -model.rounding
        if fresh:
            value += gain
            for j in range(size):
                parameters[j], gradient[j] = trial.parameters[j], trial.gradient[j]
                for k in range(j, size):
                    information[j, k] = trial.information[j, k]
            if gain < 0.1 * expected - model.rounding:
                radius = 0.5 * length
            elif limited and gain > 0.4 * expected:
                radius *= 2.5
        elif stride > 1.0:
            for j in range(size):
                last_step[j] = 0.0
        else:
            radius = 0.3 * length
    return first, value, decrement < 1e-4 + model.rounding
