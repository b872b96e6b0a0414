"""The compiled loop over responses: searches from each start that is worth it, and keeps the best."""

import math
from typing import NamedTuple

import numpy as np

from rbridge.core.jit import inner, outer
from rbridge.core.linalg import dot
from rbridge.glmm.native import limits
from rbridge.glmm.native.curvature import complete_information
from rbridge.glmm.native.effects import Effects, load_groups
from rbridge.glmm.native.layout import Model, Search, new_search, new_table
from rbridge.glmm.native.likelihood import load_response, load_variant, log_dispersion_at
from rbridge.glmm.native.limits import covariance_root, find_limits
from rbridge.glmm.native.newton import evaluate, maximise
from rbridge.glmm.native.problem import Problem
from rbridge.glmm.native.queue import claim
from rbridge.glmm.native.starts import moment_start, release, spread_start
from rbridge.glmm.native.tilts import N_TILTED_STARTS, Tilts, new_tilts, score_tilts, tilted_start

_SCALE_LIMITS = limits.NO_OVERDISPERSION | limits.NO_GROUP_VARIANCE
# What a zero part must add to the log-likelihood before other starts stop finding rivals, on real studies.
_BEYOND_TILTS, _BEYOND_DOUBT = 8.0, 15.0
_MOST_ZEROS, _FEW_ZEROS = 0.8, 0.1  # shares of the zeros that a start takes as excess ones
_SPIKE = 3.0  # a search that stalls this far above the best optimum shows that it is not the highest


class Batch(NamedTuple):
    """A row for each response, of the inputs and then of the answers. Threads share it."""

    counts: np.ndarray
    starts: np.ndarray
    loglik: np.ndarray  # a column for each variant, and NaN for a failed fit; the rest is the last variant's
    parameters: np.ndarray
    errors: np.ndarray
    findings: np.ndarray  # a response that has some already is left alone
    next_row: np.ndarray


class Workspace(NamedTuple):
    table: np.ndarray
    order: np.ndarray  # the sample in each column of the table
    search: Search
    plain_search: Search  # for the model without its zero part
    tilts: Tilts
    best: np.ndarray  # the best parameters so far, then their standard errors
    root: np.ndarray  # of their covariance


def new_workspace(model: Model, n_samples: int) -> Workspace:
    size, n_coefficients = int(model["n_parameters"]), int(model["n_coefficients"])
    n_zero = n_coefficients - int(model["n_conditional"])
    return Workspace(
        new_table(n_samples, n_coefficients),
        np.empty(n_samples, np.uint32),
        new_search(size),
        new_search(size - n_zero),
        new_tilts(n_coefficients, n_zero),
        np.zeros((2, size)),
        np.zeros((size, size)),
    )


@inner
def _resize_zero_part(model: Model, change: int) -> None:
    model.inflated = change > 0
    model.n_coefficients += change
    model.first_sd += change
    model.n_parameters += change


@inner
def _keep_if_best(model: Model, basis: np.ndarray, workspace: Workspace, loglik: float, converged: bool) -> None:
    current, best, root = workspace.search.current, workspace.best, workspace.root
    if loglik > model.highest_loglik:
        model.highest_loglik = loglik
    if converged and loglik > model.best_loglik + 1e-7:
        covariance_root(current.information, basis, workspace.search.factor, root)
        model.findings = find_limits(model, workspace.table, current, basis, root, best[1])
        model.best_loglik = loglik
        for j in range(model.n_parameters):
            best[0, j] = current.parameters[j]


@outer
def fit_responses(
    model: Model,
    problem: Problem,
    batch: Batch,
    quota: int,
    workspace: Workspace,
    effects: Effects | None,
    restarts: bool,
    standard_errors: bool,
) -> int:
    """Take up to `quota` responses from the batch, and say how many it had.

    With `standard_errors`, the last response's covariance root and random effects are left in place.

    The steps are closures, not kernels: each further level of calls compiles the whole likelihood once more.
    """
    table, order, search, plain_search, tilts, best, root = workspace
    current, constant, size = search.current, problem.constant, model.n_parameters
    parameters, plain = current.parameters, plain_search.current.parameters

    def climb() -> float:
        first, last, converged = maximise(model, table, effects, search, model.best_loglik)
        _keep_if_best(model, problem.basis, workspace, last, converged)
        return first

    def climb_from_moments(excess_share: float) -> None:
        moment_start(model, table, constant, excess_share, parameters)
        climb()

    def has_failed() -> bool:
        return model.findings == limits.NOT_CONVERGED

    def climb_from_given(start: np.ndarray) -> None:
        for j in range(size):
            parameters[j] = dot(problem.inverse_basis[j], start)
        first = climb()
        if has_failed() and first > model.best_loglik:
            model.best_loglik = first - 1e-5  # no other optimum will do unless it beats the start
        if model.findings & _SCALE_LIMITS and release(model, current, restarts):
            climb()

    def fit_without_zero_part() -> float:
        n_zero = model.n_coefficients - model.n_conditional
        _resize_zero_part(model, -n_zero)
        moment_start(model, table, constant, 0.0, plain)
        loglik = maximise(model, table, effects, plain_search, model.best_loglik - _BEYOND_DOUBT)[1]
        dispersion = math.exp(log_dispersion_at(model, plain))
        _resize_zero_part(model, n_zero)
        if not model.best_loglik > loglik + _BEYOND_TILTS:
            score_tilts(model, table, constant, dispersion, tilts)
        return loglik

    def climb_from_other_zero_parts(tried_moments: bool) -> None:
        plain_loglik = fit_without_zero_part()
        if model.best_loglik > plain_loglik + _BEYOND_DOUBT and not has_failed():
            return
        if not tried_moments:
            climb_from_moments(_MOST_ZEROS)
        climb_from_moments(_FEW_ZEROS)
        for number in range(N_TILTED_STARTS):
            lead = model.best_loglik - plain_loglik
            if lead < _BEYOND_TILTS and tilted_start(model, constant, tilts, number, lead, plain, parameters):
                climb()

    def refine_errors() -> None:
        for j in range(size):
            parameters[j] = best[0, j]
        if effects is not None:
            effects.anchor[-1] = -np.inf
        evaluate(model, table, effects, current)
        if effects is not None:
            complete_information(model, table, effects, current, search.trial.information)
        covariance_root(current.information, problem.basis, search.factor, root)
        for j in range(size):
            if best[1, j] < np.inf:
                best[1, j] = math.sqrt(dot(root[j], root[j]))

    def find_optimum(start: np.ndarray) -> None:
        model.best_loglik, model.highest_loglik, model.findings = -np.inf, -np.inf, limits.NOT_CONVERGED
        if math.isfinite(dot(start, start)):
            climb_from_given(start)
        from_moments = (model.findings & ~_SCALE_LIMITS) != 0
        if from_moments:
            climb_from_moments(_MOST_ZEROS)
        if (restarts or has_failed()) and model.inflated and 0 < model.n_positive < model.n_rows:
            climb_from_other_zero_parts(from_moments)
        if (restarts or has_failed()) and model.small_groups and model.dispersed:
            for by_group in (True, False):
                spread_start(model, table, constant, by_group, parameters)
                climb()

    for taken in range(quota):
        row = claim(batch.next_row)
        if row >= len(batch.counts):
            return taken
        if batch.findings[row]:
            continue
        load_response(model, table, batch.counts[row], problem.columns, problem.samples, order)
        if effects is not None:
            load_groups(model, effects, order)
        for variant in range(len(problem.variants)):
            load_variant(model, table, problem.variants[variant], problem.varied, order)
            find_optimum(batch.starts[row])
            batch.loglik[row, variant] = np.nan if has_failed() else model.best_loglik
        if standard_errors and not has_failed():
            refine_errors()
        batch.findings[row] = model.findings
        if model.highest_loglik > model.best_loglik + _SPIKE and not has_failed():
            batch.findings[row] |= limits.NOT_HIGHEST
        for j in range(size):
            batch.parameters[row, j], batch.errors[row, j] = dot(problem.basis[j], best[0]), best[1, j]
    return quota
