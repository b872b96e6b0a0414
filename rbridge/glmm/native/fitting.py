"""Fitting one design to many responses, or to one in full detail."""

from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

import numpy as np

from rbridge.core.errors import InputError
from rbridge.core.progress import Advance, ignore_progress
from rbridge.core.threads import count_jobs, map_threads, stop_if_abandoned
from rbridge.glmm.batch import Design, Fits, Status
from rbridge.glmm.native import limits
from rbridge.glmm.native.driver import Batch, fit_responses, new_workspace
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


class _PartFits:
    """One part's fits to every response. Any number of threads may `work` on them."""

    def __init__(self, part: Part, responses: Responses, starts: np.ndarray) -> None:
        self.part, self.sign = part, -1.0 if part.is_hurdle else 1.0
        parameters, errors = np.zeros((2, len(starts), len(part.places)))
        self.batch = Batch(
            counts=responses.counts,
            starts=np.ascontiguousarray(starts[:, part.places]) * self.sign,
            loglik=np.full((len(starts), len(part.problem.variants)), np.nan),
            parameters=parameters,
            errors=errors,
            findings=np.where(responses.usable, np.int64(0), limits.NOT_COUNTS),
            next_row=np.zeros(1, np.int64),
        )

    def work(self, quota: int, restarts: bool, errors: bool) -> tuple[int, np.ndarray, Effects | None]:
        """How many responses were fitted, and the last one's covariance root and random effects."""
        part, model = self.part, self.part.new_model()
        effects = new_effects(part.structure, len(part.places)) if part.structure else None
        workspace = new_workspace(model, self.batch.counts.shape[1])
        count = fit_responses(model, part.problem, self.batch, quota, workspace, effects, restarts, errors)
        return count, workspace.root, effects

    def findings(self) -> np.ndarray:
        findings = self.batch.findings
        if self.part.is_hurdle:
            unbounded = np.flatnonzero(findings == limits.UNBOUNDED_CONDITIONAL)
            has_no_zeros = self.batch.counts[unbounded].all(axis=1)
            findings[unbounded] = np.where(has_no_zeros, limits.NO_EXCESS_ZEROS, limits.UNBOUNDED_ZERO)
        return findings


def _work_through(parts: list[_PartFits], restarts: bool, errors: bool, n_jobs: int | None, advance: Advance) -> None:
    (n_responses, n_samples), design = parts[0].batch.counts.shape, parts[0].part.design
    work = n_samples * (design.n_parameters + 1) ** 2 * (1 + 10 * len(design.groups) ** 2)
    quota = 1 + int(_WORK_PER_CALL / (work * parts[0].batch.loglik.shape[1]))

    def take_turns(thread: int) -> None:
        for part in parts:
            while part.batch.next_row[0] < n_responses:
                count, *_ = part.work(quota, restarts, errors)
                advance(count if part is parts[0] else 0)

    map_threads(take_turns, range(min(count_jobs(n_jobs), n_responses)), n_jobs)


def _join(parts: list[_PartFits], size: int) -> tuple[Fits, np.ndarray]:
    """The whole model's fits, with the numbers of failed ones blanked, and their findings."""
    loglik, findings = sum(part.batch.loglik[:, 0] for part in parts), parts[0].findings() | parts[-1].findings()
    parameters, errors = np.empty((2, len(findings), size))
    for part in parts:
        parameters[:, part.part.places] = part.sign * part.batch.parameters
        errors[:, part.part.places] = part.batch.errors
    status = limits.STATUS_OF[findings]
    parameters[status == Status.FAILED.value] = errors[status == Status.FAILED.value] = np.nan
    warnings = {row: limits.describe(findings[row]) for row in np.flatnonzero(findings >= limits.NOT_HIGHEST).tolist()}
    fits = Fits(
        loglik=np.asarray(loglik), parameters=parameters, status=status, standard_errors=errors, warnings=warnings
    )
    return fits, findings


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
    parts = [_PartFits(part, prepared, starts) for part in split(design)]
    _work_through(parts, bool(restarts), bool(standard_errors), n_jobs, advance)
    fits, _ = _join(parts, size)
    return fits if standard_errors else replace(fits, standard_errors=None)


def loglik_of_variants(design: Design, responses: Responses, start: np.ndarray, variants: np.ndarray) -> np.ndarray:
    """Responses × variants: the maximum, without restarts, when a variant replaces each matrix's last columns.

    `variants` is variants × samples × columns, and `start` is zero for those columns. A failed fit gives NaN.
    """
    parts = [_PartFits(part.with_variants(variants), responses, start) for part in split(design)]
    _work_through(parts, False, False, 1, stop_if_abandoned)
    return np.sum([part.batch.loglik for part in parts], axis=0)


def fit_one(design: Design, response: np.ndarray) -> Fit:
    """Fit one response as `fit_many` does, with the full covariance and the random effects."""
    prepared, size = prepare(np.reshape(response, (1, len(design.offset)))), design.n_parameters
    parts = [_PartFits(part, prepared, np.full((1, size), np.nan)) for part in split(design)]
    covariance, by_level = np.zeros((size, size)), np.empty((3, 0))
    for fitting in parts:
        part, (_, root, effects) = fitting.part, fitting.work(1, True, True)
        covariance[part.places[:, None], part.places] = root @ root.T
        if effects and part.structure:
            spread = effects.by_parameter[DRIFT].T @ part.problem.inverse_basis @ root
            variances = effects.levels[VARIANCE]
            by_effect = [effects.levels[MODE], variances**0.5, (variances + (spread**2).sum(axis=1)) ** 0.5]
            by_level = np.array(by_effect)[:, part.structure.places]
    fits, findings = _join(parts, size)
    assert fits.standard_errors is not None
    status, errors = Status(fits.status[0]), fits.standard_errors[0]
    at_limit = ~np.isfinite(errors)
    covariance[at_limit] = covariance[:, at_limit] = np.nan
    covariance[at_limit, at_limit] = errors[at_limit]
    if status == Status.FAILED:
        by_level[:] = np.nan
    edges = list(pairwise(accumulate((codes.max() + 1 for codes in design.groups), initial=0)))
    modes, mode_sds, mode_errors = (tuple(values[first:stop] for first, stop in edges) for values in by_level)
    return Fit(
        loglik=float(fits.loglik[0]),
        parameters=fits.parameters[0],
        covariance=covariance,
        status=status,
        message=limits.describe(findings[0]),
        modes=modes,
        mode_sds=mode_sds,
        mode_errors=mode_errors,
    )
