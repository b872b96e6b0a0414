"""The compiled loop over responses: searches from each start that is needed, and keeps the best."""

import math
from typing import NamedTuple

import numpy as np

from rbridge.core.jit import inner, kernel
from rbridge.glmm.native import limits
from rbridge.glmm.native.curvature import complete_information
from rbridge.glmm.native.effects import Effects, load_groups
from rbridge.glmm.native.layout import Model, Search
from rbridge.glmm.native.likelihood import load_response
from rbridge.glmm.native.limits import covariance_root, find_limits
from rbridge.glmm.native.newton import evaluate, maximise
from rbridge.glmm.native.starts import moment_start, release
from rbridge.glmm.native.steps import dot

_GIVEN, _RELEASED, _MOST_ZEROS_EXCESS, _FEW_ZEROS_EXCESS = range(4)
_SCALE_LIMITS = limits.NO_OVERDISPERSION | limits.NO_GROUP_VARIANCE


class Problem(NamedTuple):
    """A design in coordinates where each part's columns are orthogonal, with mean square 1."""

    columns: np.ndarray  # the offset, then the design's columns, as rows
    basis: np.ndarray  # takes parameters back to the caller's coordinates
    inverse_basis: np.ndarray
    constant: np.ndarray  # the coefficients that come nearest to a predictor of 1


class Answers(NamedTuple):
    loglik: np.ndarray
    parameters: np.ndarray  # the starts, on the way in
    errors: np.ndarray
    findings: np.ndarray


@inner
def _is_worth_trying(model: Model, attempt: int, findings: int, restarts: bool) -> bool:
    """Whether the best fit so far leaves room for a better one from a fresh start."""
    if findings & limits.NOT_CONVERGED:
        return True
    if attempt == _MOST_ZEROS_EXCESS:
        return (findings & ~_SCALE_LIMITS) != 0 or (restarts and model.inflated)
    return restarts and model.inflated


@kernel
def fit_responses(
    model: Model,
    problem: Problem,
    counts: np.ndarray,
    answers: Answers,
    table: np.ndarray,
    order: np.ndarray,
    effects: Effects | None,
    search: Search,
    best: np.ndarray,
    root: np.ndarray,
    restarts: bool,
    standard_errors: bool,
) -> None:
    """With `standard_errors`, the last response's covariance is left in `root` and its modes in `effects`."""
    size, current = model.n_parameters, search.current
    parameters = current.parameters
    for row in range(len(counts)):
        if answers.findings[row]:
            continue
        load_response(model, table, counts[row], problem.columns, order)
        if effects is not None:
            load_groups(model, effects, order)
        errors, loglik, findings = answers.errors[row], -np.inf, limits.NOT_CONVERGED
        for attempt in range(_FEW_ZEROS_EXCESS + 1):
            if attempt == _GIVEN:
                for j in range(size):
                    parameters[j] = dot(problem.inverse_basis[j], answers.parameters[row])
                if not math.isfinite(dot(parameters, parameters)):
                    continue
            elif attempt == _RELEASED:
                if not (findings & _SCALE_LIMITS and release(model, parameters)):
                    continue
            elif _is_worth_trying(model, attempt, findings, restarts):
                excess_share = 0.8 if attempt == _MOST_ZEROS_EXCESS else 0.1
                moment_start(model, table, problem.constant, excess_share, parameters)
            else:
                continue
            value, converged = maximise(model, table, effects, search)
            if converged and value > loglik + 1e-7:
                loglik = value
                covariance_root(current.information, problem.basis, search.factor, root)
                findings = find_limits(model, table, current, problem.basis, root, errors)
                for j in range(size):
                    best[j] = parameters[j]
        answers.loglik[row], answers.findings[row] = loglik, findings
        for j in range(size):
            parameters[j] = best[j]
            answers.parameters[row, j] = dot(problem.basis[j], best)
        if standard_errors and findings != limits.NOT_CONVERGED:
            if effects is not None:
                effects.anchor[-1] = -np.inf
            evaluate(model, table, effects, current)
            if effects is not None:
                complete_information(model, table, effects, current, search.trial.information)
            covariance_root(current.information, problem.basis, search.factor, root)
            for j in range(size):
                if errors[j] < np.inf:
                    errors[j] = math.sqrt(dot(root[j], root[j]))
