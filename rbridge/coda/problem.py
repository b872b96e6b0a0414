"""The input of every signature, checked once, and the training tables that are cut from it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from rbridge.core.errors import InputError, check_choice, name_some
from rbridge.data.dataset import Dataset, dropped_rows
from rbridge.data.factors import is_numeric
from rbridge.data.folds import folds_for_guessed_groups, make_folds
from rbridge.data.formula import Encoder, independent_columns, model_matrix, parse_formula
from rbridge.data.new_samples import covariate_frame
from rbridge.data.outcome import Outcome, read_outcome
from rbridge.data.samples import metadata_column
from rbridge.data.subjects import subject_codes, subject_column
from rbridge.data.tables import abundance_table, align
from rbridge.data.transforms import clr
from rbridge.data.zeros import ZeroReplacement, check_zeros, learn_zeros, usable_taxa


@dataclass(frozen=True, eq=False)
class Training:
    """Some samples, with zeros replaced from them alone. `taxa` are the problem's columns that could be used."""

    taxa: np.ndarray
    counts: np.ndarray
    logs: np.ndarray
    zeros: ZeroReplacement
    covariates: np.ndarray
    y: np.ndarray
    binomial: bool

    @cached_property
    def clr(self) -> np.ndarray:
        return clr(self.logs)


@dataclass(frozen=True, kw_only=True, eq=False)
class Problem:
    """`complete` marks the `given_samples` that are used. The covariates have no intercept column."""

    counts: np.ndarray
    taxa: pd.Index
    given_samples: pd.Index
    complete: np.ndarray
    metadata: pd.DataFrame | None
    outcome: Outcome
    covariates: np.ndarray
    covariate_names: tuple[str, ...]
    encoder: Encoder | None
    zeros: str
    dropped: tuple[tuple[str, pd.Index, str], ...]
    notes: tuple[str, ...]

    @property
    def samples(self) -> pd.Index:
        return self.given_samples if self.complete.all() else self.given_samples[self.complete]

    def training(self, rows: np.ndarray | slice = slice(None)) -> Training:
        counts = self.counts[rows]
        taxa = np.flatnonzero(usable_taxa(counts, self.zeros))
        if len(taxa) < 2:
            raise InputError("A signature needs two taxa, each seen in at least two training samples.")
        counts = counts if len(taxa) == len(self.taxa) else counts[:, taxa]
        zeros, positive = learn_zeros(counts, self.zeros)
        logs = np.log(positive)
        if not (
            np.ptp(logs[:2] - logs[:2, :1], axis=0).max() > 1e-9 or np.ptp(logs - logs[:, :1], axis=0).max() > 1e-9
        ):
            raise InputError("Every training sample has the same composition, so no ratio of taxa varies.")
        y, binomial = self.outcome.values[rows], bool(self.outcome.classes)
        return Training(taxa, counts, logs, zeros, self.covariates[rows], y, binomial)

    def folds(self, folds: Any, repeats: int, groups: Any, seed: int) -> tuple[np.ndarray, list[str]]:
        """The test fold of each sample, as repeats × samples, and a note if a column of subjects shaped them."""
        notes = []
        if groups is None and np.ndim(folds) == 0 and (subjects := self._subjects()) is not None:
            groups = subject_codes(subjects)
            folds = folds_for_guessed_groups(folds, self.outcome, groups, str(subjects.name))
            notes.append(f"Samples of one {subjects.name} were kept in the same fold. groups=False splits them.")
        else:
            groups = None if groups is False else self._used(_named_column(groups, self.metadata, "groups"), "groups")
        folds = self._used(folds, "folds")
        return make_folds(folds, self.outcome, self.samples, repeats=repeats, groups=groups, seed=seed), notes

    def _subjects(self) -> pd.Series | None:
        if self.metadata is None:
            return None
        adjusted = parse_formula(self.encoder.formula).variables if self.encoder else ()
        return subject_column(self.metadata[self.complete], [self.outcome.name, *adjusted])

    def _used(self, labels: Any, name: str) -> Any:
        if self.complete.all() or np.ndim(labels) == 0:
            return labels
        if np.ndim(labels) == 2 and np.shape(labels)[1] == len(self.complete):
            labels = pd.DataFrame(labels).T
        return align(labels, self.given_samples, name).loc[self.complete]


def dropped_table(dropped: tuple[tuple[str, pd.Index, str], ...]) -> pd.DataFrame:
    parts = [dropped_rows(*part) for part in dropped] or [dropped_rows("sample", [], "")]
    return pd.concat(parts, ignore_index=True)


def _named_column(values: Any, metadata: pd.DataFrame | None, name: str) -> Any:
    if not isinstance(values, str):
        return values
    if metadata is None:
        raise InputError(f"{name} can name a column, {values!r}, only of an rb.Dataset. Pass its values instead.")
    return metadata_column(metadata, values)


def _covariate_source(covariates: Any, metadata: pd.DataFrame | None, samples: pd.Index) -> tuple[Any, pd.DataFrame]:
    """A formula, and the columns that it uses."""
    if isinstance(covariates, list | tuple) and metadata is not None and pd.Index(covariates).isin(metadata).all():
        covariates = metadata[list(covariates)]
    if not isinstance(covariates, str):
        return ".", covariate_frame(covariates, samples)
    if metadata is None:
        raise InputError("covariates can be a formula only with an rb.Dataset. Pass a DataFrame or a Series.")
    formula = parse_formula(covariates, metadata.columns)
    if formula.random or formula.offsets or formula.left is not None or not formula.fixed.intercept:
        raise InputError(
            f'covariates must be plain fixed terms with an intercept, such as "age + sex", not {covariates!r}. '
            "To keep a subject's samples together in cross-validation, use groups=."
        )
    columns = {name: _named_column(name, metadata, "covariates") for name in formula.variables}
    return formula, pd.DataFrame(columns, index=samples)


def _read_outcome(y: pd.Series, family: str | None, positive_class: Any) -> Outcome:
    if family is not None:
        check_choice("family", family, ("binomial", "gaussian"))
    if family == "gaussian" and positive_class is not None:
        raise InputError("positive_class has no meaning for a continuous outcome.")
    categorical = None if family is None else family == "binomial"
    outcome = read_outcome(y, y.index, categorical=categorical, positive_class=positive_class)
    levels = np.array(outcome.classes, dtype=object) if outcome.classes else np.unique(outcome.values)
    if len(outcome.classes) > 2 or (family is None and outcome.may_be_class_codes):
        numbers = ' If they are numbers, pass family="gaussian".' if is_numeric(y) else ""
        raise InputError(
            f"The outcome {outcome.name!r} has {len(levels)} classes ({name_some(levels)}), but a signature "
            f"needs two classes or a continuous outcome. Keep two of them, or use rb.glmnet.{numbers}"
        )
    return outcome


def _encode(
    formula: Any, frame: pd.DataFrame, outcome: Outcome
) -> tuple[np.ndarray, tuple[str, ...], Encoder, list[str]]:
    matrix = model_matrix(formula, frame)
    *independent, outcome_is_free = independent_columns(np.column_stack([matrix.values, outcome.values]))
    if not outcome_is_free:
        raise InputError(
            f"The covariates determine the outcome {outcome.name!r} completely, leaving nothing for taxa to "
            "explain. Leave out the covariate that repeats it, or that identifies the samples."
        )
    names, kept = np.array(matrix.names[1:], dtype=object), np.array(independent[1:], dtype=bool)
    notes = [] if kept.all() else [f"Covariate columns that repeat others add nothing: {name_some(names[~kept])}."]
    return matrix.values[:, 1:][:, kept], tuple(names[kept]), matrix.encoder, notes


def read_problem(
    counts: Any, y: Any, *, covariates: Any, zeros: str, family: str | None, positive_class: Any
) -> Problem:
    """Samples that lack the outcome or a covariate are left out and listed."""
    metadata = counts.metadata if isinstance(counts, Dataset) else None
    table = abundance_table(counts if metadata is None else counts.counts)
    samples = table.index
    y = align(_named_column(y, metadata, "y"), samples, "The outcome")
    if y.ndim == 2 and y.shape[1] != 1:
        raise InputError(f"The outcome must be one column, not {y.shape[1]}.")
    y = y.iloc[:, 0] if y.ndim == 2 else y
    complete, formula, frame = ~np.asarray(pd.isna(y.array)), None, None
    if covariates is not None:
        formula, frame = _covariate_source(covariates, metadata, samples)
        complete &= ~frame.isna().to_numpy(dtype=bool).any(axis=1)
    if complete.sum() < 4:
        raise InputError(f"A signature needs at least 4 complete samples, but there are {complete.sum()}.")
    dropped, notes = [], []
    if not complete.all():
        dropped.append(("sample", samples[~complete], "the outcome or a covariate is missing"))
        notes.append(f"Samples without the outcome or a covariate were left out: {name_some(samples[~complete])}.")
        table, y, frame = (None if part is None else part.loc[complete] for part in (table, y, frame))
    outcome = _read_outcome(y, family, positive_class)
    usable, zero_notes = check_zeros(table, zeros)
    if not usable.all():
        dropped.append(("taxon", table.columns[~usable], "seen in fewer than two samples"))
    design, names, encoder = np.empty((len(y), 0)), tuple[str, ...](), None
    if frame is not None and frame.shape[1]:
        design, names, encoder, covariate_notes = _encode(formula, frame, outcome)
        notes += covariate_notes
    return Problem(
        counts=np.ascontiguousarray(table.to_numpy()),
        taxa=table.columns,
        given_samples=samples,
        complete=complete,
        metadata=metadata,
        outcome=outcome,
        covariates=design,
        covariate_names=names,
        encoder=encoder,
        zeros=zeros,
        dropped=tuple(dropped),
        notes=(*notes, *zero_notes),
    )
