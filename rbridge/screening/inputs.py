"""Checking a screen's input once."""

from typing import Any

import numpy as np
import pandas as pd

from rbridge.core.errors import InputError, name_some
from rbridge.data.dataset import Dataset
from rbridge.data.formula import Formula, independent_columns, parse_formula
from rbridge.data.formula.evaluate import Evaluator
from rbridge.data.formula.matrix import group_factor, offset_column, term_columns
from rbridge.data.outcome import Outcome, read_outcome
from rbridge.data.samples import metadata_column, sample_column, usable_samples
from rbridge.data.subjects import holds_subjects, subject_codes, subject_column
from rbridge.data.tables import name_cells
from rbridge.screening.problem import ScreenProblem
from rbridge.screening.structured import RandomStructure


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
        metadata_column(metadata, name)
    return formula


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
    column = sample_column(data, outcome, "The outcome")
    name = outcome if np.ndim(outcome) == 0 else column.name
    formula = parse_covariates(covariates, data.metadata, name)
    zero_formula = formula if zero_covariates is None else parse_covariates(zero_covariates, data.metadata, name)
    if zero_covariates is not None and (zero_formula.random or zero_formula.offsets):
        raise InputError("zero_covariates takes fixed terms only. For more, fit a taxon with rb.glmmtmb.")
    variables = dict.fromkeys([*formula.variables, *zero_formula.variables])
    usable, dropped, notes = usable_samples(data, [column, *(data.metadata[variable] for variable in variables)])
    counts, metadata = data.counts, data.metadata
    if len(dropped):
        counts, metadata, column = counts.loc[usable], metadata.loc[usable], column.loc[usable]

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
        variables=tuple(variables),
    )


def _split_where_few_vary(subjects: np.ndarray, outcome: np.ndarray) -> np.ndarray:
    """Orders within subjects are too few if the outcome varies in few of them. Each of its values then moves apart."""
    cells, places = np.unique(np.column_stack([subjects, outcome]), axis=0, return_inverse=True)
    varies = np.bincount(cells[:, 0].astype(np.intp))[subjects] > 1
    return subjects if varies.mean() >= 0.5 else places.ravel()


def unmodelled_subjects(data: Dataset, problem: ScreenProblem, groups: Any) -> dict[str, np.ndarray]:
    """The factor that `groups` stands for, if any, as the permutations should see it."""
    samples, outcome = problem.counts.index, problem.outcome
    modelled = any(holds_subjects(name, codes, outcome.values) for name, codes in problem.groups.items())
    if groups is False or (groups is None and modelled):
        return {}
    if groups is not None:
        column = sample_column(data, groups, "groups").loc[samples]
    elif (column := subject_column(data.metadata.reindex(samples), [outcome.name, *problem.variables])) is None:
        return {}
    return {str(column.name or "groups"): _split_where_few_vary(subject_codes(column), outcome.values)}
