"""Trust-region Newton ascent, which also finishes when the supremum lies at infinity.

Towards a limit the likelihood is c − exp(−t): Newton's steps stay the same, and the decrement is what is left to
gain. So the search strides out when its steps repeat, and stops at finite parameters once the decrement is small.
"""

import math

import numpy as np

from rbridge.core.jit import inner
from rbridge.glmm.native.laplace import Effects, laplace_loglik
from rbridge.glmm.native.layout import Model, Point, Search
from rbridge.glmm.native.likelihood import fixed_loglik
from rbridge.glmm.native.steps import dot, newton_step, shorten

_TOLERANCE = 2e-6
_ITERATIONS = 300
_FIRST_RADIUS = 2.0
_LONGEST_STRIDE = 4.0
_APPROXIMATE_ITERATIONS = 25
_DIFFERENCE = 1e-4


@inner
def evaluate(model: Model, table: np.ndarray, effects: Effects | None, point: Point) -> float:
    model.evaluations += 1
    if effects is None:
        return fixed_loglik(model, table, point)
    return laplace_loglik(model, table, effects, point, np.bool_(False))


@inner
def difference_information(
    model: Model, table: np.ndarray, effects: Effects, point: Point, probe: Point
) -> None:
    """Replace the approximate information by central differences of the exact gradient."""
    size = model.n_parameters
    model.evaluations += 2 * size
    for j in range(size):
        probe.parameters[j] = point.parameters[j]
        for k in range(size):
            point.information[j, k] = 0.0
    for j in range(size):
        for change in (_DIFFERENCE, -_DIFFERENCE):
            probe.parameters[j] = point.parameters[j] + change
            laplace_loglik(model, table, effects, probe, np.bool_(True))
            for k in range(size):
                share = 0.5 if j == k else 0.25
                point.information[min(j, k), max(j, k)] -= share * probe.gradient[k] / change
        probe.parameters[j] = point.parameters[j]


@inner
def _rest_at_limits(model: Model, point: Point) -> None:
    """Stop pushing a dispersion or an SD that has nothing left to gain: further out, R's arithmetic fails."""
    for j in range(model.n_coefficients, model.n_parameters):
        curvature = point.information[j, j]
        if curvature < 1e-4 and point.gradient[j] ** 2 < 0.5 * _TOLERANCE * curvature:
            point.gradient[j] = 0.0


@inner
def _stride(step: np.ndarray, last_step: np.ndarray, decrement: float) -> float:
    """How many Newton steps to take at once. Remembers this one."""
    change = 0.0
    for j in range(len(step)):
        change += (step[j] - last_step[j]) ** 2
        last_step[j] = step[j]
    if change > 0.02 * dot(step, step) or decrement > 0.3:
        return 1.0
    return min(_LONGEST_STRIDE, max(1.0, math.log(3.0 * decrement / _TOLERANCE)))


@inner
def maximise(model: Model, table: np.ndarray, effects: Effects | None, search: Search) -> tuple[float, bool]:
    """Climb from the current parameters. Returns the log-likelihood, and whether the search converged."""
    current, trial, factor, step, last_step = search
    parameters, gradient, information = current
    size = model.n_parameters
    if effects is not None:
        effects.anchor[-1] = -np.inf
    for j in range(size):
        last_step[j] = 0.0
    value = evaluate(model, table, effects, current)
    radius, decrement = _FIRST_RADIUS, np.inf
    for iteration in range(_ITERATIONS if math.isfinite(value) else 0):
        _rest_at_limits(model, current)
        definite = newton_step(information, gradient, 0.0, factor, step)
        decrement, length = dot(gradient, step), math.sqrt(dot(step, step))
        if effects is None and definite and length < 0.05 and decrement * length < _TOLERANCE:
            for j in range(size):  # so near the top, the quadratic model is as good as an evaluation
                parameters[j] += step[j]
            return value + 0.5 * decrement, True
        if decrement < (_TOLERANCE if definite else 1e-3 * _TOLERANCE):
            return value, True
        stride = _stride(step, last_step, decrement)
        limited = length > radius
        if limited:
            shorten(information, gradient, radius, factor, step)
            length, stride = radius, 1.0
        expected = dot(gradient, step)
        if not expected > 1e-5 * _TOLERANCE:
            decrement = decrement if radius < 1.0 else expected
            break
        for j in range(size):
            trial.parameters[j] = parameters[j] + stride * step[j]
        gain = evaluate(model, table, effects, trial) - value
        if gain > -model.rounding:
            value += gain
            for j in range(size):
                parameters[j], gradient[j] = trial.parameters[j], trial.gradient[j]
                for k in range(j, size):
                    information[j, k] = trial.information[j, k]
            if effects is not None and iteration >= _APPROXIMATE_ITERATIONS:
                difference_information(model, table, effects, current, trial)
            if gain < 0.1 * expected - model.rounding:
                radius = 0.5 * length
            elif limited and gain > 0.4 * expected:
                radius *= 2.5
        elif stride > 1.0:
            for j in range(size):
                last_step[j] = 0.0
        else:
            radius = 0.3 * length
    return value, decrement < 1e-4 + model.rounding
