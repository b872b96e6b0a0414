"""Fitting one design to many responses, or to one in full detail."""

from dataclasses import dataclass

import numpy as np

from rbridge.core.errors import InputError
from rbridge.core.progress import Advance, ignore_progress
from rbridge.core.threads import count_jobs, map_threads
from rbridge.glmm.batch import Design, Fits, Status
from rbridge.glmm.native import limits
from rbridge.glmm.native.driver import Answers, fit_responses, new_workspace
from rbridge.glmm.native.effects import DRIFT, MODE, VARIANCE, Effects, new_effects
from rbridge.glmm.native.problem import Part, split
from rbridge.glmm.native.responses import Responses, prepare

_WORK_PER_CALL = 2e7  # samples × parameters² × responses: a fraction of a second, so that Ctrl-C works


@dataclass(frozen=True, eq=False, kw_only=True)
class Fit:
    loglik: float  # NaN if FAILED
    parameters: np.ndarray
    covariance: np.ndarray  # a parameter at its limit has infinite variance and NaN covariances
    status: Status
    message: str  # what is at its limit or went wrong; empty if OK
    modes: tuple[np.ndarray, ...]  # for each random intercept, by level code
    mode_sds: tuple[np.ndarray, ...]  # with the parameters held at their estimates
    mode_errors: tuple[np.ndarray, ...]  # with the parameters' uncertainty too, as glmmTMB's `condsd`


def _fit_part(
    part: Part, responses: Responses, start: np.ndarray, restarts: bool, errors: bool
) -> tuple[Answers, np.ndarray, Effects | None]:
    """The answers, with the last response's covariance root and random effects."""
    parameters = np.ascontiguousarray(start[:, part.places]) * (-1.0 if part.is_hurdle else 1.0)
    findings = np.where(responses.usable, np.int64(0), limits.NOT_COUNTS)
    answers = Answers(np.zeros(len(start)), parameters, np.zeros(parameters.shape), findings)
    effects = new_effects(part.structure, len(part.places)) if part.structure else None
    model = part.new_model()
    workspace = new_workspace(model, responses.counts.shape[1])
    fit_responses(model, part.problem, responses.counts, answers, workspace, effects, restarts, errors)
    if part.is_hurdle:
        np.negative(parameters, out=parameters)
        unbounded = np.flatnonzero(findings == limits.UNBOUNDED_CONDITIONAL)
        has_no_zeros = responses.counts[unbounded].all(axis=1)
        findings[unbounded] = np.where(has_no_zeros, limits.NO_EXCESS_ZEROS, limits.UNBOUNDED_ZERO)
    return answers, workspace.root, effects


def _new_answers(n_responses: int, size: int) -> Answers:
    parameters, errors = np.empty((2, n_responses, size))
    return Answers(np.zeros(n_responses), parameters, errors, np.zeros(n_responses, np.int64))


def _merge(whole: Answers, rows: slice, part: Part, answers: Answers) -> None:
    whole.loglik[rows] += answers.loglik
    whole.findings[rows] |= answers.findings
    whole.parameters[rows, part.places] = answers.parameters
    whole.errors[rows, part.places] = answers.errors


def _settle(answers: Answers) -> np.ndarray:
    """The statuses. Blanks the numbers of failed fits."""
    status = limits.STATUS_OF[answers.findings]
    failed = status == Status.FAILED.value
    answers.loglik[failed] = answers.parameters[failed] = answers.errors[failed] = np.nan
    return status


def fit_many(
    design: Design,
    responses: Responses | np.ndarray,
    *,
    start: np.ndarray | None = None,
    restarts: bool = True,
    standard_errors: bool = False,
    n_jobs: int | None = 1,
    advance: Advance = ignore_progress,
) -> Fits:
    """Maximise each response's likelihood, with random intercepts integrated out by Laplace's approximation.

    Args:
        design: The model.
        responses: Counts, responses × samples, or the result of `prepare`.
        start: Responses × parameters. No fit ends below its start. A start may lie at a limit, and a row
            with a NaN is ignored.
        restarts: Whether to search from further starts where there may be a higher optimum: a weak zero
            part, small groups, or a start at a limit.
        standard_errors: Whether to compute them.
        n_jobs: Threads. Results do not depend on it.
        advance: Called with the number of responses just finished.
    """
    prepared = responses if isinstance(responses, Responses) else prepare(responses)
    n_responses, size = len(prepared), design.n_parameters
    starts = np.full((n_responses, size), np.nan) if start is None else np.asarray(start, dtype=np.float64)
    if prepared.counts.shape[1] != len(design.offset) or starts.shape != (n_responses, size):
        raise InputError("The responses, the starts and the design do not match in size.")
    parts = split(design)
    whole = _new_answers(n_responses, size)

    def fit_rows(rows: slice) -> None:
        chunk = prepared[rows]
        for part in parts:
            answers, *_ = _fit_part(part, chunk, starts[rows], bool(restarts), bool(standard_errors))
            _merge(whole, rows, part, answers)
        advance(len(chunk))

    work = len(design.offset) * (size + 1) ** 2 * (1 + 10 * len(design.groups) ** 2)
    threads = count_jobs(n_jobs)
    height = 1 + int(min(_WORK_PER_CALL / work, n_responses / (1 if threads == 1 else 4 * threads)))
    map_threads(fit_rows, [slice(first, first + height) for first in range(0, n_responses, height)], threads)
    status = _settle(whole)
    troubled = np.flatnonzero(whole.findings >= limits.NOT_HIGHEST).tolist()
    return Fits(
        loglik=whole.loglik,
        parameters=whole.parameters,
        status=status,
        standard_errors=whole.errors if standard_errors else None,
        warnings={row: limits.describe(whole.findings[row]) for row in troubled},
    )


def fit_one(design: Design, response: np.ndarray) -> Fit:
    """Fit one response as `fit_many` does, with the full covariance and the random effects."""
    prepared, size = prepare(np.reshape(response, (1, len(design.offset)))), design.n_parameters
    whole, covariance = _new_answers(1, size), np.zeros((size, size))
    by_level = np.empty((3, 0))
    for part in split(design):
        answers, root, effects = _fit_part(part, prepared, np.full((1, size), np.nan), True, True)
        _merge(whole, slice(None), part, answers)
        covariance[np.ix_(part.places, part.places)] = root @ root.T
        if effects and part.structure:
            spread = effects.by_parameter[DRIFT].T @ part.problem.inverse_basis @ root
            variances = effects.levels[VARIANCE]
            by_effect = [effects.levels[MODE], variances**0.5, (variances + (spread**2).sum(axis=1)) ** 0.5]
            by_level = np.array(by_effect)[:, part.structure.places]
    status = Status(_settle(whole)[0])
    at_limit = ~np.isfinite(whole.errors[0])
    covariance[at_limit] = covariance[:, at_limit] = np.nan
    covariance[at_limit, at_limit] = whole.errors[0, at_limit]
    if status == Status.FAILED:
        by_level[:] = np.nan
    ends = np.cumsum([codes.max() + 1 for codes in design.groups], dtype=int)
    modes, mode_sds, mode_errors = (tuple(np.split(values, ends)[:-1]) for values in by_level)
    return Fit(
        loglik=float(whole.loglik[0]),
        parameters=whole.parameters[0],
        covariance=covariance,
        status=status,
        message=limits.describe(whole.findings[0]),
        modes=modes,
        mode_sds=mode_sds,
        mode_errors=mode_errors,
    )
