"""All that a signature needs in order to predict, as plain data."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rbridge.core.errors import InputError, name_some
from rbridge.data.dataset import Dataset
from rbridge.data.formula import Encoder, parse_formula
from rbridge.data.new_samples import LABELLED, covariate_frame, match_taxa, new_table, report_absent
from rbridge.data.tables import abundance_table
from rbridge.data.transforms import clr
from rbridge.data.zeros import ZeroReplacement
from rbridge.lasso.families import means


def linear_predictor(coefficients: np.ndarray, covariates: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The coefficients are the intercept's, the covariates' and the score's. Rows never affect one another."""
    adjustment = (np.ascontiguousarray(covariates) * coefficients[1:-1]).sum(axis=1)
    return coefficients[0] + adjustment + coefficients[-1] * scores


def response(links: np.ndarray, binomial: bool) -> np.ndarray:
    return means("binomial" if binomial else "gaussian", links)


@dataclass(frozen=True, kw_only=True, eq=False)
class SignatureModel:
    """`used` are the positions in `columns` that zero replacement knows; `selected` are positions among those.

    The score weighs log abundances, which are first `centred` over the used taxa for clr-lasso. `coefficients`
    are the refitted GLM's; `shrunken` are a lasso's own, with 1 for the score.
    """

    columns: tuple[Any, ...]
    used: np.ndarray
    selected: np.ndarray
    weights: np.ndarray
    centred: bool
    zeros: ZeroReplacement
    encoder: Encoder | None
    covariate_names: tuple[str, ...]
    coefficients: np.ndarray
    shrunken: np.ndarray | None
    classes: tuple[Any, ...]

    def _table(self, new: Any) -> pd.DataFrame:
        if isinstance(new, LABELLED):
            return new_table(new)
        table = abundance_table([new] if np.ndim(new) == 1 else new, "The new table")
        if table.shape[1] != len(self.columns):
            raise InputError(
                f"An array must have the fit's {len(self.columns):,} columns, not {table.shape[1]:,}. "
                "Pass a DataFrame to match taxa by name."
            )
        return table.set_axis(pd.Index(self.columns, tupleize_cols=False), axis=1)

    def _counts(self, table: pd.DataFrame) -> np.ndarray:
        """The used taxa, in the fit's order. Absent ones count as zero, and are reported where that matters."""
        names = pd.Index(self.columns, tupleize_cols=False)[self.used]
        counts, absent = match_taxa(table, names, self.selected, "signature")
        bayes = self.zeros.method == "bayes"
        if (bayes or not absent.any()) and (empty := ~counts.any(axis=1)).any():
            raise InputError(f"These samples have no reads in the fit's taxa: {name_some(table.index[empty])}.")
        depth_matters = bayes and (self.zeros.had_zeros or not counts[:, self.selected].all())
        needed = np.isin(np.arange(len(names)), self.selected) | self.centred | depth_matters
        report_absent(names, absent & needed)
        return counts

    def score(self, new: Any) -> pd.Series:
        table = self._table(new)
        if not len(self.selected):
            return pd.Series(0.0, table.index, name="score")
        counts = self._counts(table)
        own = counts[:, self.selected]
        if self.centred:
            logs = clr(np.log(self.zeros.apply(counts)))[:, self.selected]
        elif self.zeros.method == "one":
            logs = np.log(self.zeros.apply(own))
        else:
            gaps = ~own.all(axis=1)
            own[gaps] = self.zeros.apply(counts[gaps])[:, self.selected]
            logs = np.log(own)
        return pd.Series((np.ascontiguousarray(logs) * self.weights).sum(axis=1), table.index, name="score")

    def design(self, new: Any, covariates: Any, samples: pd.Index) -> np.ndarray:
        """The covariates' columns for new samples."""
        if self.encoder is None:
            if covariates is not None:
                raise InputError("The signature was fitted without covariates, so it takes none.")
            return np.empty((len(samples), 0))
        needed = parse_formula(self.encoder.formula).variables
        if covariates is None and not isinstance(new, Dataset):
            raise InputError(f"The signature was adjusted for {name_some(needed)}: pass them as covariates=.")
        frame = covariate_frame(new.metadata if covariates is None else covariates, samples, needed)
        named = covariates is None or isinstance(covariates, pd.DataFrame) or set(needed) <= set(frame.columns)
        if not named and frame.shape[1] == len(needed):
            frame = frame.set_axis(list(needed), axis=1)
        matrix = self.encoder.encode(frame)
        return matrix.values[:, [matrix.names.index(name) for name in self.covariate_names]]
