"""Checking a screen's input once, and the null and full models that follow from it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from rbridge.core.errors import InputError, name_some, unknown_name
from rbridge.data.dataset import Dataset, dropped_rows
from rbridge.data.formula import Formula, independent_columns, parse_formula
from rbridge.data.formula.evaluate import Evaluator
from rbridge.data.formula.matrix import group_factor, offset_column, term_columns
from rbridge.data.outcome import Outcome, read_outcome
from rbridge.data.tables import align, name_cells
from rbridge.glmm.batch import Design, Family
from rbridge.screening.structured import RandomStructure

# Each per-taxon model: its family, and whether it has a zero part.
MODELS: dict[str, tuple[Family, bool]] = {
    "nb": ("nbinom2", False),
    "zinb": ("nbinom2", True),
    "hurdle": ("truncated_nbinom2", True),
    "logistic": ("binomial", False),
}
UNTESTED = "untested"


@dataclass(frozen=True, eq=False, kw_only=True)
class ScreenProblem:
    """The samples that every model uses, and the columns of those models."""

    counts: pd.DataFrame
    depth: np.ndarray
    offset: np.ndarray
    outcome: Outcome
    tested: np.ndarray  # the outcome's columns: samples × its degrees of freedom
    tested_classes: tuple[Any, ...]  # the class of each; empty for a continuous outcome
    covariates: np.ndarray  # with the intercept
    zero_covariates: np.ndarray
    groups: dict[str, np.ndarray]  # level codes, for each random intercept
    structure: RandomStructure | None  # all the random terms, if any is more than an intercept
    dropped: pd.DataFrame
    notes: tuple[str, ...]

    def responses(self, taxa: np.ndarray) -> np.ndarray:
        """Taxa × samples, for the taxa at these positions."""
        return np.ascontiguousarray(self.counts.to_numpy().T[taxa], dtype=np.float64)

    def null_design(self, model: str) -> Design:
        family, has_zero_part = MODELS[model]
        return Design(
            family=family,
            conditional=self.covariates,
            offset=np.zeros_like(self.offset) if family == "binomial" else self.offset,
            zero=self.zero_covariates if has_zero_part else None,
            groups=tuple(self.groups.values()),
        )

    def full_design(self, model: str) -> Design:
        """The null model with the outcome's columns last in each part."""
        null = self.null_design(model)
        zero = None if null.zero is None else np.hstack([null.zero, self.tested])
        return replace(null, conditional=np.hstack([null.conditional, self.tested]), zero=zero)

    def tested_places(self, model: str) -> np.ndarray:
        """Where the outcome's coefficients stand among the full model's parameters: a row for each part."""
        size = self.tested.shape[1]
        count_part = self.covariates.shape[1] + np.arange(size)
        zero_part = count_part + size + self.zero_covariates.shape[1]
        return np.array([count_part, zero_part] if MODELS[model][1] else [count_part])

    def start_from_null(self, model: str, parameters: np.ndarray) -> np.ndarray:
        """The null model's solutions as points of the full model."""
        places = self.tested_places(model).ravel()
        return np.insert(parameters, places - np.arange(len(places)), 0.0, axis=1)


def choose_models(prevalence: np.ndarray, model: str, max_zeros: float | None) -> np.ndarray:
    """Each taxon's model. TPNB's goes by the taxon's share of zeros."""
    zeros = np.round(1 - prevalence, 12)  # a share of exactly 10% must not round to the other side
    if model == "tpnb":
        models = np.select([zeros <= 0.1, zeros <= 0.8], ["nb", "hurdle"], "logistic")
    else:
        models = np.full(len(zeros), model)
    limit = max_zeros if max_zeros is not None else 0.9 if model == "tpnb" else 1.0
    return np.where(zeros < limit, models, UNTESTED)


def check_counts(data: Any) -> None:
    if not isinstance(data, Dataset):
        raise InputError(
            f"The screen takes a Dataset, not {type(data).__name__}: use rb.read or rb.Dataset(counts, metadata)."
        )
    if not data.has_counts:
        fractional = data.counts.to_numpy() % 1 != 0
        where = f" ({name_cells(data.counts, fractional)})" if fractional.any() else ""
        raise InputError(
            f"The screen models read counts, but the table holds proportions or other fractions{where}. "
            "Give it the raw counts; selbal, clr_lasso and coda_lasso take proportions."
        )


def parse_covariates(text: Any, metadata: pd.DataFrame, outcome: Any) -> Formula:
    if isinstance(text, list | tuple):
        text = " + ".join(f"`{name}`" for name in text)
    formula = parse_formula(
        "1" if text is None or text == "" else text, metadata.columns.drop([outcome], errors="ignore")
    )
    if formula.response:
        raise InputError(f'Covariates have no response: write "age + sex", not {text!r}.')
    if not formula.fixed.intercept:
        raise InputError(f"The models always have an intercept, which {text!r} removes.")
    for name in formula.variables:
        if name == outcome:
            raise InputError(f"The outcome {name!r} cannot also be a covariate.")
        if name not in metadata.columns:
            raise unknown_name("metadata column", name, metadata.columns)
    return formula


def outcome_column(data: Dataset, outcome: Any) -> pd.Series:
    if np.ndim(outcome) == 0:
        if outcome not in data.metadata.columns:
            raise unknown_name("metadata column", outcome, data.metadata.columns)
        return data.metadata[outcome]
    column = align(outcome, data.counts.index, "The outcome")
    if column.ndim != 1:
        raise InputError("The outcome must be the name of a metadata column, or one value for each sample.")
    return column


def usable_samples(data: Dataset, columns: list[pd.Series]) -> tuple[np.ndarray, pd.DataFrame]:
    usable, dropped = np.ones(len(data.counts), dtype=bool), []
    faults = {"no reads": data.depth.to_numpy() == 0}
    faults |= {f"{column.name or 'the outcome'} is missing": column.isna().to_numpy() for column in columns}
    for reason, faulty in faults.items():
        if (faulty & usable).any():
            dropped.append(dropped_rows("sample", data.counts.index[faulty & usable], reason))
            usable &= ~faulty
        if not usable.any():
            raise InputError(f"No sample is left: {reason} for all that remain.")
    return usable, pd.concat(dropped, ignore_index=True) if dropped else data.dropped.iloc[:0]


def _without_repeats(values: np.ndarray, names: tuple[str, ...], notes: list[str]) -> np.ndarray:
    """Leaving out a combination of other columns changes neither the model nor the test."""
    independent = independent_columns(values)
    if not independent.all():
        notes.append(f"Covariate columns that repeat others add nothing: {name_some(np.array(names)[~independent])}.")
    return values[:, independent]


def tested_columns(outcome: Outcome, parts: list[np.ndarray]) -> tuple[np.ndarray, tuple[Any, ...]]:
    tested = outcome.columns()
    if len(tested) <= max(part.shape[1] for part in parts) + tested.shape[1]:
        raise InputError(
            f"{len(tested)} samples are too few for a model with {parts[0].shape[1]} covariate columns and "
            f"{tested.shape[1]} for {outcome.name!r}. Is one of them an identifier?"
        )
    distinct = parts[:1] if parts[0] is parts[1] else parts
    free = np.all([independent_columns(np.hstack([part, tested]))[part.shape[1] :] for part in distinct], axis=0)
    if not free.any():
        raise InputError(
            f"The covariates determine the outcome {outcome.name!r} completely, so it has no effect of its own "
            "to test. Leave out the covariate that repeats it."
        )
    return tested[:, free], tuple(label for label, kept in zip(outcome.classes[1:], free, strict=False) if kept)


def build_problem(
    data: Dataset, outcome: Any, covariates: Any, zero_covariates: Any, **outcome_options: Any
) -> ScreenProblem:
    check_counts(data)
    column = outcome_column(data, outcome)
    name = outcome if np.ndim(outcome) == 0 else column.name
    formula = parse_covariates(covariates, data.metadata, name)
    zero_formula = formula if zero_covariates is None else parse_covariates(zero_covariates, data.metadata, name)
    if zero_covariates is not None and (zero_formula.random or zero_formula.offsets):
        raise InputError("zero_covariates takes fixed terms only. For more, fit a taxon with rb.glmmtmb.")
    variables = dict.fromkeys([*formula.variables, *zero_formula.variables])
    usable, dropped = usable_samples(data, [column, *(data.metadata[variable] for variable in variables)])
    counts, metadata, notes = data.counts, data.metadata, []
    if len(dropped):
        counts, metadata, column = counts.loc[usable], metadata.loc[usable], column.loc[usable]
        for reason, rows in dropped.groupby("reason", sort=False):
            notes.append(f"Samples were left out of every model ({reason}): {name_some(rows['name'])}.")

    encoded = read_outcome(column, counts.index, **outcome_options)
    evaluator = Evaluator(metadata)
    fixed = zero_fixed = _without_repeats(*term_columns(formula.fixed, evaluator), notes)
    if zero_covariates is not None:
        zero_fixed = _without_repeats(*term_columns(zero_formula.fixed, evaluator), notes)
    structure = None
    if not all(term.is_intercept for term in formula.random):
        terms = tuple(dict.fromkeys(term.text for term in formula.random))
        structure = RandomStructure(terms, metadata[list(formula.variables)])
    tested, tested_classes = tested_columns(encoded, [fixed, zero_fixed])
    if len(tested_classes) < len(encoded.classes) - 1:
        notes.append(f"The covariates determine part of {name!r}; only {name_some(tested_classes)} can be tested.")
    depth = data.depth.to_numpy(dtype=np.float64)[usable]
    return ScreenProblem(
        counts=counts,
        depth=depth,
        offset=offset_column(formula, evaluator) if formula.offsets else np.log(depth),
        outcome=encoded,
        tested=tested,
        tested_classes=tested_classes,
        covariates=fixed,
        zero_covariates=zero_fixed,
        groups={term.group_name: group_factor(term, evaluator).codes.astype(np.int64) for term in formula.random},
        structure=structure,
        dropped=dropped,
        notes=tuple(notes),
    )
