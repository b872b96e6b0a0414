"""coda-lasso's path: a working set of taxa and its Hessian are carried from one lambda to the next."""

import numpy as np

from rbridge.coda.found import LassoPath
from rbridge.coda.native.continuation import FINISHED, NEW_HESSIAN, advance_path
from rbridge.coda.native.glm import MEAN, WEIGHT
from rbridge.coda.problem import Training

_MAX_ROUNDS = 200
_DAMPING = 1e-10  # keeps the Hessian definite when taxa repeat one another or outnumber the samples
_SPARE_TAXA = 48  # the working set also takes at least this many of the taxa that are next in line


class _Solver:
    """Rows are predictors: the intercept, the standardised covariates, then the doubly centred logs."""

    def __init__(self, training: Training) -> None:
        self.binomial, self.n_free = training.binomial, 1 + training.covariates.shape[1]
        self.unit = 1.0 if self.binomial else float(training.y.std()) or 1.0
        self.shift = 0.0 if self.binomial else float(training.y.mean())
        self.y = (training.y - self.shift) / self.unit
        self.tolerance = 3e-8 if self.binomial else 1e-11
        self.rows = np.ones((self.n_free + len(training.taxa), len(self.y)))
        self.rows[1 : self.n_free], self.rows[self.n_free :] = training.covariates.T, training.clr.T
        self.centres, self.scales = self.rows[1:].mean(axis=1), np.ones(len(self.rows) - 1)
        varies = np.ptp(training.covariates, axis=0) > 0
        self.scales[: self.n_free - 1] = np.where(varies, training.covariates.std(axis=0), np.inf)
        self.rows[1:] -= self.centres[:, None]
        self.rows[1 : self.n_free] /= self.scales[: self.n_free - 1, None]
        self.beta = np.zeros(len(self.rows))
        self.state = np.zeros((5, len(self.y)))
        self.state[MEAN], self.state[WEIGHT] = self.y.mean(), 0.25 if self.binomial else 1.0
        self.gradient = self._gradient()
        self._choose_working_set()

    def _gradient(self) -> np.ndarray:
        return self.rows @ (self.state[MEAN] - self.y) / len(self.y)

    def _choose_working_set(self) -> None:
        """The active taxa, and the others whose gradients are furthest out on each side."""
        chosen = self.beta != 0
        spare = max(_SPARE_TAXA, int(chosen.sum()) // 3) // 2
        chosen[: self.n_free] = True
        others = np.flatnonzero(~chosen)
        others = others[np.argsort(self.gradient[others], kind="stable")]
        chosen[others[:spare]] = chosen[others[-spare:]] = True
        self.working = np.flatnonzero(chosen)
        self.columns = self.rows[self.working]
        self._renew_hessian()

    def _renew_hessian(self) -> None:
        weighted = self.columns * np.sqrt(self.state[WEIGHT] / len(self.y))
        hessian = self.hessian = weighted @ weighted.T
        typical = hessian.trace() / len(hessian)
        # Zero-sum steps cannot see this constant, which removes the centred logs' singular direction.
        hessian[self.n_free :, self.n_free :] += typical
        hessian.flat[:: len(hessian) + 1] += _DAMPING * typical

    def follow(self, lambdas: np.ndarray, alpha: float, max_taxa: int) -> tuple[np.ndarray, bool]:
        """The solution at each lambda. The kernel runs until it needs a new Hessian or working set."""
        penalties = np.column_stack([alpha * lambdas / self.unit, (1 - alpha) * lambdas])
        betas, place, rounds, converged = np.zeros((len(lambdas), len(self.rows))), 0, 0, True
        while place < len(lambdas):
            problem = (self.rows, self.working, self.columns, self.y, self.binomial, self.hessian, self.n_free)
            reached, need = advance_path(
                *problem, penalties, self.tolerance, max_taxa, place, betas, self.gradient, self.state
            )
            if need == FINISHED:
                return betas[: reached + 1], converged
            place, rounds, self.beta = reached, rounds + 1 if reached == place else 0, betas[reached]
            if rounds > _MAX_ROUNDS:
                betas[place + 1 :], place, rounds, converged = self.beta, place + 1, 0, False
            elif need == NEW_HESSIAN:
                self._renew_hessian()
            else:
                self._choose_working_set()
        return betas, converged

    def unscale(self, lambdas: np.ndarray, betas: np.ndarray) -> LassoPath:
        slopes = betas[:, 1:] * (self.unit / self.scales)
        intercepts = self.shift + self.unit * betas[:, 0] - slopes @ self.centres
        free, weights = np.hsplit(slopes, [self.n_free - 1])
        return LassoPath(lambdas, weights, np.column_stack([intercepts, free]))


def zero_sum_path(training: Training, alpha: float, lambdas: np.ndarray, max_taxa: int) -> tuple[LassoPath, bool]:
    """The path up to the first lambda with over `max_taxa` taxa, and whether every optimum was reached."""
    solver = _Solver(training)
    betas, converged = solver.follow(lambdas, alpha, max_taxa)
    return solver.unscale(lambdas[: len(betas)], betas), converged
