"""From a `Problem` to the kernels' arrays, and back to a `Fit`. A fold is a fit with some weights at zero."""

import numpy as np

from rbridge.core.errors import InputError
from rbridge.lasso import problem as reasons
from rbridge.lasso.families import FAMILIES
from rbridge.lasso.native import path
from rbridge.lasso.native.design import find_twins, lay_out, measure_deviations, padded
from rbridge.lasso.native.gram import Gram
from rbridge.lasso.native.state import WORKING, Design, Model, Point, Workspace, allocate
from rbridge.lasso.problem import Fit, Problem

_REASONS = {
    path.COMPLETE: reasons.COMPLETE,
    path.SATURATED: reasons.SATURATED,
    path.LEVELLED: reasons.LEVELLED,
    path.TOO_MANY: reasons.TOO_MANY,
    path.NOT_CONVERGED: reasons.NOT_CONVERGED,
}
_LEAST_ALPHA = 1e-3  # no finite lambda empties a ridge model, so glmnet starts as if alpha were this
_LEAST_RISE = 1e-5
_LEAST_THRESH = 1e-18
_LARGEST_FACTOR = 2500
_RIDGE_FACTOR = 100  # a ridge term goes stale in the factor at each lambda, and makes descent quick
_TWINS_MATTER_FROM = 100  # features
_WIDE_IN_GLMNET = 500  # features


def _admit(point: Point, columns: np.ndarray) -> None:
    point.roles[:, columns] = np.maximum(point.roles[:, columns], WORKING)
    point.working[:, : len(columns)], point.counts[:] = columns, len(columns)


def _finish(design: Design, model: Model, work: Workspace, plan: path.Plan) -> int:
    stop = path.PAUSED if work.point.tally["fitted"] < len(plan.lambdas) else path.COMPLETE
    while stop == path.PAUSED:
        stop = path.trace(design, model, work, plan)
    return stop


class Engine:
    """What the fits of one problem share. `fit` may run in several threads at once."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.layout = lay_out(problem.x, bool(problem.intercept))
        self.penalties = np.append(0.0, problem.penalties())
        self.limited = problem.lower_limits is not None or problem.upper_limits is not None
        n_samples, n_features = problem.x.shape
        self.response, self.offset = np.zeros((2, problem.n_links, padded(n_samples)))
        self.response[:, :n_samples] = problem.y if problem.n_links == 1 else problem.y == np.c_[: problem.n_links]
        if problem.offset is not None:
            self.offset[:, :n_samples] = problem.offset.T
        self.level, self.gram = 0.0, None  # `level` is a part of the intercept that the kernels never see
        if problem.family == "gaussian":
            shares = self._shares(None)
            self.response -= self.offset
            self.level = float(self.response[0] @ shares) if problem.intercept else 0.0
            self.response -= self.level
            self.offset[:] = 0.0
            if self.layout.design.height >= n_features and n_features < _LARGEST_FACTOR:
                self.gram = Gram(self.layout.matrix, self.response[0], shares)
        elif problem.family == "poisson" and problem.intercept:
            highest = self.offset[0, :n_samples].max()
            self.level = np.log(problem.y.mean() / np.exp(self.offset[0, :n_samples] - highest).mean()) - highest
            self.offset += self.level

    def fit(self, rows: np.ndarray | None = None) -> Fit:
        """The path on the Boolean `rows`, or on all."""
        design, offset, model = self.layout.design, self.offset, self._model(self._shares(rows))
        matrix = self.layout.matrix
        shrunk = self.gram and self.gram.shrink(model.shares, bool(self.problem.intercept))
        if shrunk:
            design, matrix, offset = shrunk.design, shrunk.design.dense, np.zeros_like(shrunk.response)
            model = model._replace(response=shrunk.response, shares=np.ones(offset.size))
            model.lower[0] = model.upper[0] = 0.0
        work = self._allocate(design, offset)
        plan, point = self._plan(len(model.lasso)), work.point
        null_residuals = self._start(design, model, work, plan)
        point.gradient[:] = (matrix @ point.residuals.T).T
        # Observed of glmnet: a ridge path starts from the null model's gradient, but for narrow least squares.
        narrow = self.problem.family == "gaussian" and self.problem.x.shape[1] < _WIDE_IN_GLMNET
        from_null = self.problem.alpha == 0 and not narrow
        highest = self._highest_lambda(model, (matrix @ null_residuals.T).T if from_null else point.gradient)
        lambdas = self.problem.lambdas
        if lambdas is None:
            lambdas = self._sequence(highest, len(self.problem.y) if rows is None else rows.sum())
        else:
            point.tally["fitted"] = 0
            plan.coefficients[0] = plan.ever_selected[:] = 0
        point.tally["lam"] = point.tally["earlier_lam"] = highest
        plan = plan._replace(lambdas=np.array(lambdas, dtype=np.float64), least_stride_lambda=1e-6 * highest)
        stop = _finish(design, model, work, plan)
        if shrunk:
            plan.coefficients[:, 0, 0] = shrunk.means[-1] - plan.coefficients[:, 0, 1:] @ (
                shrunk.means[:-1] / self.layout.units[1:]
            )
        return self._collect(plan, point.tally["fitted"], stop)

    def _shares(self, rows: np.ndarray | None) -> np.ndarray:
        shares = np.zeros(self.response.shape[1])
        shares[: len(self.problem.y)] = self.problem.shares(rows)
        return shares

    def _model(self, shares: np.ndarray) -> Model:
        problem, units = self.problem, self.layout.units
        deviations = np.empty(len(units))
        measure_deviations(self.layout.design, shares, deviations)
        if not deviations.max() < np.inf:
            raise InputError("X has values too large to square. Rescale its columns.")
        usable = (deviations > 0) & (self.penalties < np.inf)
        usable[0] = problem.intercept
        scales = deviations if problem.standardize else units
        lasso = np.where(usable, self.penalties, 0.0) * scales
        if problem.alpha == 1 and len(units) > _TWINS_MATTER_FROM and not self.limited and self.gram is None:
            twins = find_twins(self.layout.matrix, shares, lasso, problem.intercept)
            usable[twins], lasso[twins] = False, 0.0
        upper = np.where(usable, np.inf, 0.0)
        lower = -upper
        for bounds, limits in ((lower, problem.lower_limits), (upper, problem.upper_limits)):
            if limits is not None:
                np.divide(limits, units[1:], out=bounds[1:], where=usable[1:])
        saturated, y = 0.0, self.response[0]
        if problem.family == "poisson":
            saturated = float(shares @ (y * np.log(np.where(y > 0, y, 1.0)) - y))
        ridge = lasso * scales / (problem.response_scale(shares[: len(problem.y)]) or 1.0)
        family = FAMILIES.index(problem.family)
        return Model(family, bool(problem.grouped), self.response, shares, saturated, lasso, ridge, lower, upper)

    def _allocate(self, design: Design, offset: np.ndarray) -> Workspace:
        """A factor pays while solving with it costs no more than a few passes over its columns."""
        n_links, n_columns = self.problem.n_links, len(design.norms)
        worthwhile = n_links * max(400, 5 * design.height) if self.problem.alpha > 0.01 else _RIDGE_FACTOR
        capacity = min(n_links * n_columns, _LARGEST_FACTOR)
        depth = 0 if self.problem.grouped or design.height < 32 else min(4 + design.height // 16, 24)
        work = allocate(offset, n_columns, capacity, depth)
        work.point.tally["size_limit"] = min(worthwhile, capacity)
        return work

    def _plan(self, n_columns: int) -> path.Plan:
        problem = self.problem
        n_lambdas = problem.n_lambdas if problem.lambdas is None else len(problem.lambdas)
        # Under a limit of zero the path can rest for a while and then move on, so it is never called level.
        rests = any(limits is not None and not limits.all() for limits in (problem.lower_limits, problem.upper_limits))
        return path.Plan(
            lambdas=np.array([np.inf]),
            alpha=float(problem.alpha),
            thresh=max(float(problem.thresh), _LEAST_THRESH),
            maxit=int(problem.maxit),
            automatic=problem.lambdas is None,
            least_rise=0.0 if rests else _LEAST_RISE,
            dfmax=n_columns if problem.dfmax is None else int(problem.dfmax),
            effort_per_call=path.EFFORT_PER_CALL,
            least_stride_lambda=0.0,
            units=self.layout.units,
            coefficients=np.zeros((n_lambdas, problem.n_links, n_columns)),
            deviance_ratio=np.zeros(n_lambdas),
            ever_selected=np.zeros(n_columns, np.int64),
        )

    def _start(self, design: Design, model: Model, work: Workspace, plan: path.Plan) -> np.ndarray:
        """Fit the null model, whose residuals are returned, then the unpenalised features: the first solution."""
        point = work.point
        free = np.flatnonzero((model.lasso == 0) & (model.lower < model.upper))
        null = free[: int(model.upper[0] > 0)]
        for columns in (null, free) if len(free) > len(null) else (null,):
            _admit(point, columns)
            point.tally["fitted"] = 0
            if _finish(design, model, work, plan) == path.NOT_CONVERGED:
                self._collect(plan, 0, path.NOT_CONVERGED)
            if columns is null:
                point.tally["null_loss"], plan.deviance_ratio[0] = max(point.tally["loss"], 1e-300), 0.0
                null_residuals = point.residuals.copy()
        return null_residuals

    def _highest_lambda(self, model: Model, gradient: np.ndarray) -> float:
        pulls = np.sqrt((gradient**2).sum(axis=0)) if model.grouped else np.abs(gradient).max(axis=0)
        highest = (pulls / np.where(model.lasso > 0, model.lasso, np.inf)).max()
        return float(highest / max(self.problem.alpha, _LEAST_ALPHA))

    def _sequence(self, highest: float, n_samples: int) -> np.ndarray:
        problem = self.problem
        if highest == 0:
            return np.zeros(1)
        ratio = problem.lambda_min_ratio or (0.01 if n_samples < problem.x.shape[1] else 1e-4)
        return highest * max(ratio, 1e-6) ** (np.arange(problem.n_lambdas) / (problem.n_lambdas - 1))

    def _collect(self, plan: path.Plan, count: int, stop: int) -> Fit:
        notes: tuple[str, ...] = ()
        if stop == path.NOT_CONVERGED:
            message = f"Lambda number {count + 1} did not converge within maxit={plan.maxit:,} passes"
            if not count:
                raise InputError(f"{message}. Raise maxit.")
            notes = (f"{message}, so the path ends before it.",)
        coefficients = plan.coefficients[:count, :, 1:]
        if self.problem.n_links > 1 and not self.limited:
            self._centre_classes(coefficients)
        intercepts = plan.coefficients[:count, :, 0] + self.level - coefficients @ self.layout.centres
        if self.problem.n_links > 1:
            intercepts -= intercepts.mean(axis=1, keepdims=True)
        return Fit(plan.lambdas[:count], intercepts, coefficients, plan.deviance_ratio[:count], _REASONS[stop], notes)

    def _centre_classes(self, coefficients: np.ndarray) -> None:
        """Where shifting every class's coefficient leaves the objective as it is, take glmnet's choice."""
        problem, free = self.problem, self.penalties[1:] == 0
        coefficients[:, :, free] -= coefficients[:, :, free].mean(axis=1, keepdims=True)
        if problem.alpha == 1 and not problem.grouped and problem.n_links % 2 == 0:
            used = coefficients.any(axis=(0, 1)) & ~free
            coefficients[:, :, used] -= np.median(coefficients[:, :, used], axis=1, keepdims=True)
