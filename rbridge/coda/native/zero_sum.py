"""coda-lasso's path: from a training table to the kernels' arrays, and back."""

import numpy as np

from rbridge.coda.found import LassoPath
from rbridge.coda.native.active_set import Loss
from rbridge.coda.native.continuation import TALLY, advance_path
from rbridge.coda.native.glm import MEAN, WEIGHT
from rbridge.coda.problem import Training
from rbridge.core.threads import stop_if_abandoned


def _predictors(training: Training) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """As rows: the intercept, the standardised covariates and the doubly centred logs. Then centres and scales."""
    n_covariates = training.covariates.shape[1]
    rows = np.empty((1 + n_covariates + len(training.taxa), len(training.y)))
    rows[0], rows[1 : 1 + n_covariates], rows[1 + n_covariates :] = 1.0, training.covariates.T, training.clr.T
    centres, scales = rows[1:].mean(axis=1), np.ones(len(rows) - 1)
    rows[1:] -= centres[:, None]
    if n_covariates:
        varies = np.ptp(training.covariates, axis=0) > 0
        scales[:n_covariates] = np.where(varies, training.covariates.std(axis=0), np.inf)
        rows[1 : 1 + n_covariates] /= scales[:n_covariates, None]
    return rows, centres, scales


def zero_sum_path(training: Training, alpha: float, lambdas: np.ndarray, max_taxa: int) -> tuple[LassoPath, bool]:
    """The path up to the first lambda with over `max_taxa` taxa, and whether every optimum was reached."""
    binomial, n_free = training.binomial, 1 + training.covariates.shape[1]
    shift, unit = (0.0, 1.0) if binomial else (float(training.y.mean()), float(training.y.std()) or 1.0)
    rows, centres, scales = _predictors(training)
    loss = Loss(rows, (training.y - shift) / unit, binomial, n_free, tolerance=3e-8 if binomial else 1e-11)
    state = np.zeros((5, len(loss.y)))
    state[MEAN], state[WEIGHT] = loss.y.mean(), 0.25 if binomial else 1.0
    penalties = lambdas[:, None] * [alpha / unit, 1 - alpha]
    betas, tally = np.zeros((len(lambdas), len(rows))), np.array([(0, 0, True)], TALLY)[0]
    while not advance_path(loss, penalties, int(max_taxa), betas, state, tally):
        stop_if_abandoned()
    betas = betas[: tally["place"] + 1]
    slopes = betas[:, 1:] * (unit / scales)
    intercepts = shift + unit * betas[:, 0] - slopes @ centres
    unpenalised = np.column_stack([intercepts, slopes[:, : n_free - 1]])
    return LassoPath(lambdas[: len(betas)], slopes[:, n_free - 1 :], unpenalised), bool(tally["converged"])
