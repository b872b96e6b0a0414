"""Fitting the null and the full model of each taxon, on either engine."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from rbridge.glmm import r_batch
from rbridge.glmm.batch import Fits
from rbridge.screening import structured
from rbridge.screening.problem import MODELS, ScreenProblem


@dataclass(frozen=True, eq=False)
class NestedFits:
    """Both fits of the taxa that share one model."""

    model: str
    taxa: np.ndarray  # their positions in the table
    null: Fits
    full: Fits

    def statistic(self, loglik_full: np.ndarray | None = None) -> np.ndarray:
        """The likelihood-ratio statistic. The full model starts at the null's, so only rounding is clipped."""
        return np.maximum(2 * ((self.full.loglik if loglik_full is None else loglik_full) - self.null.loglik), 0)


def engine(problem: ScreenProblem, backend: str, **r_options: Any) -> Callable[..., Fits]:
    """The `fit_many` that serves this problem. numba loads only for the native one."""
    if problem.structure:
        return partial(structured.fit_many, problem.structure, **r_options)
    if backend == "r":
        return partial(r_batch.fit_many, **r_options)
    from rbridge.glmm import native

    return native.fit_many


def fit_nested(
    problem: ScreenProblem, models: np.ndarray, fit_many: Callable[..., Fits], *, standard_errors: bool = True
) -> list[NestedFits]:
    fitted = []
    for model in MODELS:
        taxa = np.flatnonzero(models == model)
        if len(taxa):
            responses = problem.responses(taxa)
            null = fit_many(problem.null_design(model), responses)
            start = problem.start_from_null(model, null.parameters)
            full = fit_many(problem.full_design(model), responses, start=start, standard_errors=standard_errors)
            fitted.append(NestedFits(model, taxa, null, full))
    return fitted
