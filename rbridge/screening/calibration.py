"""The permutation null of a screen, on the native engine."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from rbridge.core.jobs import run_jobs
from rbridge.core.progress import track
from rbridge.core.threads import count_jobs
from rbridge.data.formula import independent_columns
from rbridge.glmm import native
from rbridge.screening.exchange import Exchange, plan_exchange
from rbridge.screening.nested import NestedFits
from rbridge.screening.pooling import pooled_p_values, standard_scores
from rbridge.screening.problem import ScreenProblem

_CLEAR_EFFECT = 4.0  # standard errors
_BATCH = 20  # orders that share the setting up of each taxon


class Calibration(NamedTuple):
    p_values: np.ndarray  # NaN for a taxon that was not fitted
    null_statistics: np.ndarray  # permutations × taxa
    description: str


def _depth_measures(problem: ScreenProblem, fitted: list[NestedFits]) -> list[np.ndarray]:
    """Deeper samples show more taxa, so depth is a confounder; but not where the signal's own reads make it one.

    The second measure leaves those reads out.
    """
    rest = problem.depth.copy()
    for fits in fitted:
        assert fits.full.standard_errors is not None
        places = problem.tested_places(fits.model)[0]
        estimates, errors = fits.full.parameters[:, places], fits.full.standard_errors[:, places]
        clear = (np.abs(estimates) > _CLEAR_EFFECT * np.where(np.isinf(errors), 1, errors)).any(axis=1)
        rest -= problem.responses(fits.taxa[clear]).sum(axis=0)
    return [np.log1p(problem.depth), np.log1p(np.maximum(rest, 0))]


def _refit(
    problem: ScreenProblem, exchange: Exchange, models: list[tuple[NestedFits, native.Responses]], numbers: range
) -> np.ndarray:
    """Orders × taxa: each statistic, with the outcome in the orders that have these numbers."""
    statistics = np.full((len(numbers), problem.counts.shape[1]), np.nan)
    reordered = problem.tested[exchange.orders(numbers)]
    for fits, counts in models:
        nested = problem.nested(fits.model)
        loglik = native.loglik_of_variants(nested.full, counts, nested.widen(fits.null.parameters), reordered)
        statistics[:, fits.taxa] = fits.statistic(loglik.T)
    return statistics


def calibrate(
    problem: ScreenProblem,
    fitted: list[NestedFits],
    permutations: int,
    *,
    subjects: dict[str, np.ndarray],
    seed: int,
    n_jobs: int | None,
    progress: bool | None,
) -> Calibration:
    """Refit only the full models: the null models do not see the outcome. `fitted` holds native fits."""
    covariates = np.hstack([problem.covariates, problem.zero_covariates])
    covariates = covariates[:, independent_columns(covariates)]
    depths = _depth_measures(problem, fitted)
    exchange = plan_exchange(problem.outcome, covariates, depths, problem.groups | subjects, seed)
    models = [(fits, native.prepare(problem.responses(fits.taxa))) for fits in fitted]
    # Restarts would triple the cost. The real order is refitted without them too, so the test stays exact.
    statistics = np.full((1 + permutations, problem.counts.shape[1]), np.nan)
    threads = count_jobs(n_jobs)
    n_batches = min(threads * math.ceil(len(statistics) / (threads * _BATCH)), len(statistics))
    batches = [range(first, len(statistics), n_batches) for first in range(n_batches)]
    with track("Permuting", len(statistics), progress) as advance:

        def receive(place: int, found: np.ndarray) -> None:
            statistics[batches[place]] = found
            advance(len(found))

        run_jobs(partial(_refit, problem, exchange, models), batches, n_jobs, receive)
    scores = standard_scores(statistics)
    description = f"{permutations:,} permutations of {exchange.description}, on the native engine"
    return Calibration(pooled_p_values(scores[0], scores[1:]), statistics[1:], description)
