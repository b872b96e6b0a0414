"""Screening for prediction: only the chi-square q-values, for several models at once."""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtrc

from rbridge.core.threads import stop_if_abandoned
from rbridge.screening.nested import fit_nested
from rbridge.screening.problem import MODELS, UNTESTED, ScreenProblem, choose_models
from rbridge.screening.qvalues import q_values

MAX_ZEROS = 0.9


def chi2_q_values(
    problem: ScreenProblem, screens: Sequence[str], backend: str, n_jobs: int | None = 1
) -> dict[str, np.ndarray]:
    """The `q_chi2` of `screen(..., max_zeros=MAX_ZEROS)` for each model. A fit that two share is made once."""
    prevalence = (problem.counts.to_numpy() > 0).mean(axis=0)
    chosen = np.array([choose_models(prevalence, screen, MAX_ZEROS) for screen in screens])
    p_values = np.ones(chosen.shape)
    for model in MODELS:
        needed = np.where((chosen == model).any(axis=0), model, UNTESTED)
        for fits in fit_nested(
            problem, needed, backend, standard_errors=False, n_jobs=n_jobs, advance=stop_if_abandoned
        ):
            found = np.ones(len(prevalence))
            found[fits.taxa] = chdtrc(problem.tested_places(model).size, fits.statistic())
            p_values = np.where(chosen == model, found, p_values)
    return {
        screen: q_values(row, "bh", models != UNTESTED)
        for screen, row, models in zip(screens, p_values, chosen, strict=True)
    }
