"""Walking down the lambdas: predict each solution from the last two, correct it, check the idle columns."""

from typing import NamedTuple

import numpy as np

from rbridge.core.jit import inner, kernel
from rbridge.lasso.native.columns import combine
from rbridge.lasso.native.descent import solve_by_descent
from rbridge.lasso.native.newton import solve_by_newton
from rbridge.lasso.native.objective import evaluate
from rbridge.lasso.native.screening import choose_working_set, update_idle_gradient
from rbridge.lasso.native.state import (
    BATCH,
    EXHAUSTED,
    GAUSSIAN,
    HANDED_OVER,
    POISSON,
    YIELDED,
    Design,
    Model,
    Point,
    Workspace,
)
from rbridge.lasso.problem import SATURATION

PAUSED, COMPLETE, SATURATED, LEVELLED, TOO_MANY, NOT_CONVERGED = range(6)

_LEAST_LAMBDAS = 5  # before the path may stop of its own accord
_LONGEST_STRIDE = 0.7  # a lambda further below the last one than this is approached in steps
EFFORT_PER_CALL = 1_000_000_000  # Python sees Ctrl-C only between calls
_START_THRESH = 1e-18  # the fit at an infinite lambda decides the whole sequence


class Plan(NamedTuple):
    """An infinite lambda fits the present working set without a penalty."""

    lambdas: np.ndarray
    alpha: float
    thresh: float
    maxit: int
    automatic: bool  # whether the path may stop early
    least_rise: float
    dfmax: int
    effort_per_call: int
    least_stride_lambda: float
    units: np.ndarray  # from the design's coefficients to the features' own
    coefficients: np.ndarray  # filled in: lambdas × links × columns
    deviance_ratio: np.ndarray  # filled in
    ever_selected: np.ndarray


@inner
def _extrapolate(
    design: Design, model: Model, point: Point, coefficients: np.ndarray, links: np.ndarray, lam: float
) -> None:
    """Carry on along the line from the earlier `coefficients` and `links`, and replace them."""
    present, earlier = point.tally["lam"], point.tally["earlier_lam"]
    reach = 0.0
    if lam < present < earlier:
        # Least squares is piecewise linear in lambda; the others lie between that and linear in its log.
        power = 1.0 if model.family == GAUSSIAN else 0.4
        reach = (present**power - lam**power) / (earlier**power - present**power)
        reach = reach if reach < 4.0 else 0.0
    for link in range(len(point.counts)):
        working = point.working[link, : point.counts[link]]
        for j in working:
            value = point.coefficients[link, j]
            straight = value + reach * (value - coefficients[link, j])
            allowed = min(max(straight, model.lower[j]), model.upper[j])
            if straight * value <= 0.0 and (value == 0.0 or not model.grouped) and model.lasso[j] > 0.0:
                allowed = 0.0
            coefficients[link, j], point.coefficients[link, j] = value, allowed
            point.step[link, j] = allowed - straight
        for i in range(links.shape[1]):
            value = point.links[link, i]
            point.links[link, i], links[link, i] = value + reach * (value - links[link, i]), value
        combine(design, working, point.step[link], point.links[link])
    point.tally["lam"], point.tally["earlier_lam"] = lam, present


@inner
def _record(model: Model, point: Point, plan: Plan) -> int:
    """Store the solution. Returns why the path stops here, by glmnet's rules, or else PAUSED."""
    k, selected = point.tally["fitted"], 0
    for link in range(len(point.counts)):
        for j in point.working[link, : point.counts[link]]:
            if point.coefficients[link, j] != 0.0:
                plan.coefficients[k, link, j] = point.coefficients[link, j] * plan.units[j]
                selected += j > 0 and plan.ever_selected[j] != k + 1
                plan.ever_selected[j] = k + 1
    if plan.dfmax < len(plan.units):
        ever = 0
        for last_seen in plan.ever_selected[1:]:
            ever += last_seen > 0
        if k > 0 and ever > 2 * plan.dfmax + 20:
            return TOO_MANY
    ratios = plan.deviance_ratio
    ratio = ratios[k] = 1.0 - point.tally["loss"] / point.tally["null_loss"]
    point.tally["fitted"] = k + 1
    if k + 1 == len(plan.lambdas):
        return COMPLETE
    if not plan.automatic or k + 1 < _LEAST_LAMBDAS:
        return PAUSED
    if selected > plan.dfmax:
        return TOO_MANY
    if ratio > SATURATION:
        return SATURATED
    rise, least = ratio - ratios[k - 1], plan.least_rise
    if model.family == GAUSSIAN:
        least *= ratio
    elif model.family == POISSON:
        rise, least = ratio - ratios[k + 1 - _LEAST_LAMBDAS], 10.0 * least * ratio
    return LEVELLED if rise < least and least > 0.0 else PAUSED


@kernel
def trace(design: Design, model: Model, work: Workspace, plan: Plan) -> int:
    """Fit the plan's next lambdas. Returns why the path stopped, or PAUSED if it is to be called again."""
    point, tally = work.point, work.point.tally
    tally["effort"], capacity = 0, len(work.factor.sides) - BATCH
    while tally["effort"] < plan.effort_per_call:
        lam = target = plan.lambdas[tally["fitted"]]
        l1, l2, thresh, starting = 0.0, 0.0, _START_THRESH, target == np.inf
        if not starting:
            present = tally["lam"]
            if present > plan.least_stride_lambda:
                lam = max(target, _LONGEST_STRIDE * present)
            l1, l2, thresh = lam * plan.alpha, lam * (1.0 - plan.alpha), plan.thresh
            _extrapolate(design, model, point, work.earlier_coefficients, work.earlier_links, lam)
            strong_rule = max(min(2.0 * lam - present, lam), 0.8 * lam)
            choose_working_set(model, point, plan.alpha * strong_rule, np.bool_(True))
        evaluate(model, point)
        while True:
            if tally["descending"] or (model.grouped and not starting):
                outcome = solve_by_descent(design, model, point, work.iterates, l1, l2, thresh, capacity, plan.maxit)
            else:
                outcome = solve_by_newton(design, model, point, work.factor, l1, l2, thresh, plan.maxit)
            if outcome == EXHAUSTED:
                return NOT_CONVERGED
            if outcome == YIELDED:
                return PAUSED
            if outcome == HANDED_OVER:
                tally["descending"] = 1 - tally["descending"]
                continue
            if starting:
                break
            for link in range(len(point.counts)):
                update_idle_gradient(design, model, point, work.screen, link, l1)
            if not choose_working_set(model, point, l1, np.bool_(False)):
                break
        if lam == target:
            stop = _record(model, point, plan)
            if stop != PAUSED:
                return stop
    return PAUSED
