"""What `glmnet` and `cv_glmnet` return."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from rbridge.core.display import Outline, Shown
from rbridge.core.errors import InputError, check_choice, name_some
from rbridge.core.result import Result
from rbridge.lasso.families import likeliest_classes, means
from rbridge.lasso.inputs import Labelled, read_lambdas, read_offset, read_table
from rbridge.lasso.problem import Fit, Problem, interpolate, linear_predictors

INTERCEPT = "(Intercept)"
_SHOWN_ROWS = 8


def _by_class(classes: tuple[Any, ...], labels: Any, name: str) -> pd.MultiIndex:
    labels = pd.Index(labels, tupleize_cols=False).to_flat_index()
    return pd.MultiIndex.from_product([classes, labels], names=["class", name])


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class GlmnetPath(Result):
    """An elastic-net path, from the largest lambda down, on the features' own scale.

    `coefficients` is features × lambdas. For the multinomial family its rows are (class, feature), and
    `intercepts` is classes × lambdas. Of two `classes`, the second is the positive one.
    """

    lambdas: np.ndarray
    intercepts: np.ndarray
    coefficients: pd.DataFrame
    deviance_ratio: np.ndarray
    stop_reason: str
    features: pd.Index
    classes: tuple[Any, ...]
    problem: Problem

    @classmethod
    def of(cls, fit: Fit, given: Labelled, backend: str, versions: dict[str, str]) -> Self:
        single, classes = given.problem.n_links == 1, given.outcome.classes
        return cls(
            backend=backend,
            versions=versions,
            warnings=fit.warnings,
            lambdas=fit.lambdas,
            intercepts=fit.intercepts[:, 0] if single else fit.intercepts.T,
            coefficients=pd.DataFrame(
                fit.coefficients.reshape(len(fit.lambdas), -1).T,
                index=given.features if single else _by_class(classes, given.features, "feature"),
                columns=pd.Index(fit.lambdas, name="lambda"),
                copy=False,
            ),
            deviance_ratio=fit.deviance_ratio,
            stop_reason=fit.stop_reason,
            features=given.features,
            classes=classes,
            problem=given.problem,
        )

    @property
    def family(self) -> str:
        return self.problem.family

    @property
    def thresh(self) -> float:
        return self.problem.thresh

    @property
    def positive_class(self) -> Any:
        return self.classes[1] if self.family == "binomial" else None

    @property
    def n_nonzero(self) -> np.ndarray:
        """At each lambda, the features that have a coefficient for any class."""
        return self._arrays(self.intercepts, self.coefficients)[1].any(axis=1).sum(axis=1)

    @property
    def scales(self) -> pd.Series:
        """What standardises each coefficient: its feature's standard deviation, over a Gaussian outcome's."""
        scales = self.problem.deviations() / self.problem.response_scale(self.problem.shares())
        return pd.Series(np.tile(scales, self.problem.n_links), self.coefficients.index, name="scale")

    def objective(self, intercepts: Any = None, coefficients: Any = None, lambdas: Any = None) -> np.ndarray:
        """The penalised objective at each lambda: of this path, or of other numbers in the same layout."""
        lambdas = self.lambdas if lambdas is None else read_lambdas(lambdas, "lambdas")
        rows = self.coefficients.index
        if isinstance(coefficients, pd.DataFrame | pd.Series) and rows.isin(coefficients.index).all():
            coefficients = coefficients.loc[rows]
        intercepts = self.intercepts if intercepts is None else intercepts
        coefficients = self.coefficients if coefficients is None else coefficients
        wanted = (self.problem.n_links * len(lambdas), len(rows), len(rows) * len(lambdas))
        if (np.size(intercepts), len(np.atleast_1d(coefficients)), np.size(coefficients)) != wanted:
            raise InputError(
                f"For these lambdas, coefficients must be {len(rows)} × {len(lambdas)} with {wanted[0]} "
                f"intercepts, not {np.shape(coefficients)} with {np.size(intercepts)}."
            )
        return self.problem.objective(*self._arrays(intercepts, coefficients), lambdas)

    def coef(self, lam: Any = None) -> Any:
        """The intercept and coefficients: a Series at one lambda, or a column each (by default, for all).

        Between two fitted lambdas they are interpolated, as in glmnet. Beyond the path, its end is used.
        """
        lambdas, intercepts, coefficients = self._at(lam)
        values = np.concatenate([intercepts[:, :, None], coefficients], axis=2).reshape(len(lambdas), -1)
        rows = pd.Index([INTERCEPT, *self.features], tupleize_cols=False)
        if self.problem.n_links > 1:
            rows = _by_class(self.classes, rows, "feature")
        table = pd.DataFrame(values.T, rows, pd.Index(lambdas, name="lambda"))
        return table if lam is None or np.ndim(lam) else table.iloc[:, 0]

    def predict(self, X: Any, lam: Any = None, *, type: str = "response", offset: Any = None) -> Any:
        """Predict at one lambda or several (by default, all), which adds a column for each.

        `type` is "response" (means, or probabilities), "link" or "class". A DataFrame's columns are matched
        by name, and only those with a coefficient are needed. A model fitted with an offset needs the new
        samples' `offset`.
        """
        check_choice("prediction type", type, ("response", "link", "class")[: 3 if self.classes else 2])
        lambdas, intercepts, coefficients = self._at(lam)
        used = np.asarray(coefficients.any(axis=(0, 1)))
        values, samples = self._columns(X, used)
        if (offset is None) != (self.problem.offset is None):
            need = "with an offset, so it needs one" if offset is None else "without an offset, so it takes none"
            raise InputError(f"The model was fitted {need} to predict.")
        if offset is not None:
            offset = read_offset(offset, samples, self.classes, self.problem.n_links)
        links = linear_predictors(values, intercepts, coefficients[:, :, used], offset)
        columns, several = pd.Index(lambdas, name="lambda"), lam is None or np.ndim(lam) > 0
        if type == "class":
            predicted = pd.Index(self.classes).to_numpy()[likeliest_classes(links)]
        else:
            predicted = (links if type == "link" else means(self.family, links)).reshape(len(samples), -1)
            if self.problem.n_links > 1:
                columns = _by_class(self.classes, lambdas, "lambda") if several else pd.Index(self.classes)
                several = True
        return pd.DataFrame(predicted, samples, columns) if several else pd.Series(predicted[:, 0], samples)

    def describe_model(self) -> str:
        """One line: the family, its classes and the size of the data."""
        family = self.family
        if self.family == "binomial":
            family += f" (positive class {self.classes[1]!r}, against {self.classes[0]!r})"
        elif self.classes:
            family += f" ({'grouped; ' if self.problem.grouped else ''}classes {name_some(self.classes)})"
        samples, features = self.problem.x.shape
        return f"{family}, alpha {self.problem.alpha:g}, {samples:,} samples × {features:,} features"

    def _outline(self) -> Outline:
        table = pd.DataFrame(
            {"lambda": self.lambdas, "n_nonzero": self.n_nonzero, "deviance_ratio": self.deviance_ratio}
        )
        shown = np.unique(np.linspace(0, len(table) - 1, _SHOWN_ROWS).round().astype(int))
        return [
            f"glmnet path ({self.backend}): {self.describe_model()}",
            f"{len(table)} lambdas: {self.stop_reason}",
            Shown(table.iloc[shown]),
        ]

    def _arrays(self, intercepts: Any, coefficients: Any) -> tuple[np.ndarray, np.ndarray]:
        """From this class's layout to that of `Fit`."""
        n_links = self.problem.n_links
        by_link = np.asarray(coefficients, dtype=np.float64).reshape(n_links, len(self.features), -1)
        return np.asarray(intercepts, dtype=np.float64).reshape(n_links, -1).T, by_link.transpose(2, 0, 1)

    def _at(self, lam: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        intercepts, coefficients = self._arrays(self.intercepts, self.coefficients)
        if lam is None:
            return self.lambdas, intercepts, coefficients
        wanted = read_lambdas(lam, "lam")
        return (
            wanted,
            interpolate(self.lambdas, intercepts, wanted),
            interpolate(self.lambdas, coefficients, wanted),
        )

    def _columns(self, x: Any, used: np.ndarray) -> tuple[Any, pd.Index]:
        """The `used` features of new samples, and the samples' labels."""
        if len(self.features) > 1 and np.ndim(x) == 1:  # one sample
            x = x.to_frame().T if isinstance(x, pd.Series) else [x]
        elif isinstance(x, pd.Series):
            x = x.to_frame(self.features[0])
        unnamed = isinstance(self.features, pd.RangeIndex)
        if not isinstance(x, pd.DataFrame) or (unnamed and not x.columns.isin(self.features).any()):
            values, samples, columns = read_table(x)
            if len(columns) != len(self.features):
                raise InputError(f"X has {len(columns):,} columns, but the model has {len(self.features):,}.")
            return values[:, used], samples
        needed = self.features[used]
        if len(missing := needed[~needed.isin(x.columns)]):
            raise InputError(f"X lacks these columns, which the model uses: {name_some(missing)}.")
        return read_table(x[needed]).values if len(needed) else np.empty((len(x), 0)), x.index


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class GlmnetCV(Result):
    """A path with its cross-validated `measure`: `mean` and standard error `se` at each lambda.

    `lambda_min` has the best mean, and `lambda_1se` is the largest within one standard error of it.
    `folds` numbers each sample's test fold from 0.
    """

    path: GlmnetPath
    measure: str
    mean: np.ndarray
    se: np.ndarray
    lambda_min: float
    lambda_1se: float
    folds: pd.Series

    @property
    def lambdas(self) -> np.ndarray:
        return self.path.lambdas

    @property
    def table(self) -> pd.DataFrame:
        columns = {"mean": self.mean, "se": self.se, "n_nonzero": self.path.n_nonzero}
        return pd.DataFrame(columns, pd.Index(self.lambdas, name="lambda"))

    def coef(self, lam: Any = "lambda_1se") -> Any:
        """As `GlmnetPath.coef`; `lam` may also be "lambda_1se" or "lambda_min"."""
        return self.path.coef(self._chosen(lam))

    def predict(self, X: Any, lam: Any = "lambda_1se", *, type: str = "response", offset: Any = None) -> Any:
        """As `GlmnetPath.predict`; `lam` may also be "lambda_1se" or "lambda_min"."""
        return self.path.predict(X, self._chosen(lam), type=type, offset=offset)

    def _outline(self) -> Outline:
        rows = [np.abs(self.lambdas - lam).argmin() for lam in (self.lambda_min, self.lambda_1se)]
        table = self.table.iloc[rows].reset_index().set_axis(["lambda_min", "lambda_1se"])
        return [
            f"Cross-validated glmnet ({self.backend}): {self.path.describe_model()}",
            f"Measure: {self.measure}, over {self.folds.nunique()} folds",
            Shown(table),
        ]

    def _chosen(self, lam: Any) -> Any:
        if not isinstance(lam, str):
            return lam
        check_choice("lambda called", lam, ("lambda_1se", "lambda_min"))
        return getattr(self, lam)
