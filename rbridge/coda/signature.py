"""The one result of selbal, clr-lasso and coda-lasso."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from rbridge.coda.found import growing_balances
from rbridge.coda.model import SignatureModel, linear_predictor, response
from rbridge.coda.problem import dropped_table
from rbridge.coda.resampling import CrossValidation
from rbridge.core.display import Outline, Shown
from rbridge.core.errors import InputError, check_choice
from rbridge.core.result import Result


def _tied_share(values: np.ndarray, y: np.ndarray) -> float:
    codes = np.unique(values + 0.0, axis=0, return_inverse=True)[1].ravel()
    return float(np.bincount(codes, y) @ np.bincount(codes, 1 - y) / (y.sum() * (1 - y).sum()))


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Signature(Result):
    """A few weighted taxa whose log abundances give each sample a score, and a GLM refitted on that score.

    `taxa` are in order of entry. `explained_deviance` is the refitted GLM's, on the training samples.
    `criterion_by_step` and `ties_by_step` follow selbal's search, whose first step brings two taxa. For a lasso,
    `criterion_by_step` is the penalised fit's explained deviance as each taxon enters.
    """

    method: str
    outcome: str
    model: SignatureModel
    explained_deviance: float
    criterion: str
    criterion_by_step: np.ndarray
    ties_by_step: np.ndarray
    scores: pd.Series
    left_out: tuple[tuple[str, pd.Index, str], ...]
    cv: CrossValidation | None = None
    lam: float | None = None
    objective: float | None = None
    shrunken_explained_deviance: float | None = None
    path: pd.DataFrame | None = None  # a lasso's weights: taxa × lambdas
    auc_inputs: tuple[np.ndarray, np.ndarray] | None = None  # the taxa's training logs, and the labels

    @property
    def taxa(self) -> list[Any]:
        return [self.model.columns[column] for column in self.model.used[self.model.selected]]

    @property
    def weights(self) -> pd.Series:
        """The weight of each taxon's log abundance (its clr, for clr-lasso). A lasso's are shrunken."""
        index = pd.Index(self.taxa, name="taxon", tupleize_cols=False)
        return pd.Series(self.model.weights, index, name="weight", copy=True)

    @property
    def numerator(self) -> list[Any]:
        return [taxon for taxon, weight in zip(self.taxa, self.model.weights, strict=True) if weight > 0]

    @property
    def denominator(self) -> list[Any]:
        return [taxon for taxon, weight in zip(self.taxa, self.model.weights, strict=True) if weight < 0]

    @property
    def coefficients(self) -> pd.Series:
        """Those of the refitted GLM: the intercept, the covariates' columns and the score."""
        names = ["(Intercept)", *self.model.covariate_names, "score"]
        return pd.Series(self.model.coefficients, names, name="estimate", copy=True)

    @property
    def ties(self) -> int:
        """How many other candidates were as good as the one taken, over all of selbal's steps."""
        return int(self.ties_by_step.sum())

    @property
    def rounding_by_step(self) -> np.ndarray:
        """How far rounding can move each step's AUC; zero for the other criteria.

        It is the share of case-control pairs whose balances are equal on paper, though their abundances differ.
        """
        shares = np.zeros(len(self.criterion_by_step))
        if self.auc_inputs is not None:
            logs, y = self.auc_inputs
            for step, scores in enumerate(growing_balances(logs, self.model.weights > 0)):
                shares[step] = _tied_share(scores.round(11), y) - _tied_share(logs[:, : step + 2], y)
        return shares

    @property
    def family(self) -> str:
        return "binomial" if self.model.classes else "gaussian"

    @property
    def positive_class(self) -> Any:
        return self.model.classes[1] if self.model.classes else None

    @property
    def frequencies(self) -> pd.DataFrame | None:
        """The share of cross-validation folds that chose each taxon."""
        return None if self.cv is None else self.cv.frequencies

    @cached_property
    def dropped(self) -> pd.DataFrame:
        """Each sample and taxon that was left out, with the reason."""
        return dropped_table(self.left_out)

    @property
    def table(self) -> pd.DataFrame:
        """A row for each taxon: its side, its weight, the criterion once it had entered, and its frequency."""
        table = self.weights.to_frame()
        table.insert(0, "side", np.where(self.model.weights > 0, "numerator", "denominator"))
        values = self.criterion_by_step
        table[self.criterion] = np.concatenate([values[: len(table) - len(values)], values])
        if self.cv is not None:
            table["frequency"] = self.cv.frequencies["selected"].reindex(table.index, fill_value=0.0)
        return table

    def score(self, new: Any) -> pd.Series:
        """The score of new samples: a DataFrame or Dataset (matched by taxon name), an array, or one sample."""
        return self.model.score(new)

    def predict(self, new: Any, *, covariates: Any = None, type: str = "response", refit: bool = True) -> pd.Series:
        """Predict new samples, each without regard to the others.

        Args:
            new: As for `score`.
            covariates: The covariates of the fit. By default they come from a Dataset's metadata.
            type: "response" (the positive class's probability, or the outcome), "link" or "class".
            refit: False uses a lasso's own shrunken fit, which is more cautious than the refitted GLM.
        """
        model = self.model
        check_choice("type of prediction", type, ["response", "link", *(["class"] if model.classes else [])])
        coefficients = model.coefficients if refit else model.shrunken
        if coefficients is None:
            raise InputError("refit=False is for the lassos: selbal has no shrunken fit.")
        scores = model.score(new)
        links = linear_predictor(coefficients, model.design(new, covariates, scores.index), scores.to_numpy())
        if type == "class":
            values = pd.Index(model.classes, tupleize_cols=False)[(links > 0).astype(int)].to_numpy()
        else:
            values = links if type == "link" else response(links, bool(model.classes))
        return pd.Series(values, scores.index, name=self.outcome)

    def _outline(self) -> Outline:
        target = f"binomial, positive class {self.positive_class!r}" if self.model.classes else "gaussian"
        lines: Outline = [
            f"{self.method} signature of {self.outcome} ({target}), {self.backend} backend",
            f"{len(self.taxa)} of {len(self.model.columns):,} taxa, {len(self.scores):,} samples; "
            f"explained deviance {self.explained_deviance:.2%} on the training samples",
        ]
        if self.model.covariate_names:
            lines.append(f"adjusted for {', '.join(self.model.covariate_names)}")
        if self.lam is not None:
            lines.append(f"lambda {self.lam:.4g}; the shrunken fit explains {self.shrunken_explained_deviance:.2%}")
        if self.cv is not None:
            lines.append(self.cv.summary())
        if self.ties:
            lines.append(f"{self.ties:,} other candidates tied with those that were chosen")
        table = self.table.rename(columns={self.criterion: f"training {self.criterion}"})
        lines.append(Shown(table) if self.taxa else "No taxon was selected.")
        return lines


def compare_signatures(*signatures: Signature, **named: Signature) -> pd.DataFrame:
    """The taxa of several signatures in one table, those that most of them chose first.

    Each signature has a column of weights, named by its keyword or else its method, and empty where it did not
    choose the taxon. `chosen_by` counts the signatures, and `same_side` says whether their signs agree.
    """
    columns: dict[str, pd.Series] = {}
    for place, (name, signature) in enumerate([*((None, given) for given in signatures), *named.items()], 1):
        if not isinstance(signature, Signature):
            raise InputError(f"compare_signatures takes signatures, not {type(signature).__name__}.")
        name = name or signature.method
        columns[f"{name}_{place}" if name in columns else name] = signature.weights
    if not columns:
        raise InputError("compare_signatures needs at least one signature.")
    weights = pd.concat(columns, axis=1, sort=False)
    same_side = ~((weights > 0).any(axis=1) & (weights < 0).any(axis=1))
    table = weights.assign(chosen_by=weights.count(axis=1), same_side=same_side)
    return table.sort_values("chosen_by", ascending=False, kind="stable")
