"""The permutation null of a screen, on the native engine."""

from functools import partial
from typing import NamedTuple

import numpy as np

from rbridge.core.jobs import run_jobs, stop_if_abandoned
from rbridge.core.progress import track
from rbridge.data.formula import independent_columns
from rbridge.glmm import native
from rbridge.screening.exchange import draw_orders
from rbridge.screening.nested import NestedFits
from rbridge.screening.pooling import pooled_p_values, standard_scores
from rbridge.screening.problem import ScreenProblem

_CLEAR_EFFECT = 4.0  # standard errors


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
    problem: ScreenProblem, batches: list[tuple[NestedFits, native.Responses, np.ndarray]], order: np.ndarray
) -> np.ndarray:
    """Each taxon's statistic with the outcome in this order."""
    statistics = np.full(problem.counts.shape[1], np.nan)
    for fits, counts, start in batches if problem.is_testable(order) else ():
        design = problem.full_design(fits.model, order)
        full = native.fit_many(design, counts, start=start, restarts=False, advance=stop_if_abandoned)
        statistics[fits.taxa] = fits.statistic(full)
    return statistics


def calibrate(
    problem: ScreenProblem,
    fitted: list[NestedFits],
    permutations: int,
    *,
    seed: int,
    n_jobs: int | None,
    progress: bool | None,
) -> Calibration:
    """Refit only the full models: the null models do not see the outcome. `fitted` holds native fits."""
    covariates = np.hstack([problem.covariates, problem.zero_covariates])
    covariates = covariates[:, independent_columns(covariates)]
    depths = _depth_measures(problem, fitted)
    exchange = draw_orders(problem.outcome, covariates, depths, problem.groups, permutations, seed)
    responses = [native.prepare(problem.responses(fits.taxa)) for fits in fitted]
    starts = [problem.start_from_null(fits.model, fits.null.parameters) for fits in fitted]
    statistics = np.full((1 + permutations, problem.counts.shape[1]), np.nan)
    # Restarts would triple the cost. The real order is refitted without them too, so the test stays exact.
    orders = np.vstack([np.arange(len(problem.depth)), exchange.orders])
    with track("Permuting", len(orders), progress) as advance:

        def receive(row: int, found: np.ndarray) -> None:
            statistics[row] = found
            advance(1)

        refit = partial(_refit, problem, list(zip(fitted, responses, starts, strict=True)))
        run_jobs(refit, list(orders), n_jobs, receive)
    scores = standard_scores(statistics)
    description = f"{permutations:,} permutations of {exchange.description}, on the native engine"
    return Calibration(pooled_p_values(scores[0], scores[1:]), statistics[1:], description)
