"""Telling a grouping factor of subjects, whose samples must stay together, from one of sites or batches."""

import re
from collections.abc import Container

import numpy as np
import pandas as pd

from rbridge.data.samples import connected_samples

_SUBJECT_WORDS = frozenset(
    {"subject", "patient", "participant", "individual", "person", "donor", "host", "animal", "mouse"}
    | {"family", "household", "twin", "pair", "litter", "cage"}
)
_SITE_WORDS = frozenset(
    {"site", "centre", "center", "hospital", "clinic", "country", "city", "region", "location", "cohort"}
    | {"study", "lab", "batch", "plate", "run", "pool", "lane", "kit"}
)
_FEWEST_SUBJECTS = 5  # fewer levels are more likely kinds of subject
_NEARLY_CONSTANT = 0.9  # the share of groups with one value of the outcome


def names_subjects(name: str) -> bool:
    """Whether the whole name says that a column holds subjects, as "patient_id" does and "patient_age" does not."""
    words = "|".join(_SUBJECT_WORDS - {"host"})
    return bool(re.fullmatch(f"(host)?({words})(id|code|number|no)?", re.sub(r"[\W_]", "", name.lower())))


def subject_column(metadata: pd.DataFrame, modelled: Container[object]) -> pd.Series | None:
    """Of the other columns that are named for subjects and repeat some, that with the largest groups."""
    named = [metadata[name] for name in metadata.columns if name not in modelled and names_subjects(str(name))]
    repeating = [column for column in named if _FEWEST_SUBJECTS <= column.nunique() < column.count()]
    return min(repeating, key=pd.Series.nunique, default=None)


def subject_codes(column: pd.Series) -> np.ndarray:
    """A gap is a subject of its own."""
    codes = pd.factorize(column, sort=True)[0]
    codes[codes < 0] = codes.max() + 1 + np.arange((codes < 0).sum())
    return codes


def holds_subjects(name: str, codes: np.ndarray, outcome: np.ndarray) -> bool:
    """By the factor's name if that tells. Otherwise subjects are many and small, or each has one outcome."""
    words = {word.lower().removesuffix("s") for word in re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}
    if words & (_SUBJECT_WORDS | _SITE_WORDS):
        return bool(words & _SUBJECT_WORDS)
    n_levels = codes.max() + 1
    values_by_group = np.bincount(np.unique(np.column_stack([codes, outcome]), axis=0)[:, 0].astype(np.intp))
    return bool(n_levels**2 >= len(codes) or (values_by_group == 1).mean() >= _NEARLY_CONSTANT)


def join_groups(factors: list[np.ndarray]) -> np.ndarray:
    """`connected_samples`, but one factor keeps its own codes."""
    return factors[0] if len(factors) == 1 else connected_samples(factors, len(factors[0]))
