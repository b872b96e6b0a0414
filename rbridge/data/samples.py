"""What is known of each sample: a column that the user names, the gaps in it, and the groups that it makes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from rbridge.core.errors import InputError, name_some, unknown_name
from rbridge.data.dataset import Dataset, dropped_rows
from rbridge.data.tables import align


def metadata_column(metadata: pd.DataFrame, name: Any) -> pd.Series:
    if name not in metadata.columns:
        raise unknown_name("metadata column", name, metadata.columns)
    return metadata[name]


def sample_column(data: Dataset, given: Any, what: str) -> pd.Series:
    """`given` is a metadata column's name, or a value for each sample."""
    if np.ndim(given) == 0:
        return metadata_column(data.metadata, given)
    column = align(given, data.counts.index, what)
    if column.ndim != 1:
        raise InputError(f"{what} must be the name of a metadata column, or one value for each sample.")
    return column


def usable_samples(data: Dataset, columns: list[pd.Series]) -> tuple[np.ndarray, pd.DataFrame, list[str]]:
    """Mark the samples that have reads and a value in each column. Then a table of the others, and notes on them."""
    usable, dropped, notes = np.ones(len(data.counts), dtype=bool), [], []
    faults = {"no reads": data.depth.to_numpy() == 0}
    faults |= {f"{column.name or 'the outcome'} is missing": np.asarray(column.array.isna()) for column in columns}
    for reason, faulty in faults.items():
        if (faulty & usable).any():
            names = data.counts.index[faulty & usable]
            dropped.append(dropped_rows("sample", names, reason))
            notes.append(f"Samples were left out of every model ({reason}): {name_some(names)}.")
            usable &= ~faulty
        if not usable.any():
            raise InputError(f"No sample is left: {reason} for all that remain.")
    return usable, pd.concat(dropped, ignore_index=True) if dropped else data.dropped.iloc[:0], notes


def is_constant_within(values: np.ndarray, codes: np.ndarray) -> bool:
    representative = np.empty(codes.max() + 1, dtype=values.dtype)
    representative[codes] = values
    return bool((representative[codes] == values).all())


def connected_samples(factors: Sequence[np.ndarray], n_samples: int) -> np.ndarray:
    """Codes, in order of appearance, for the smallest groups that split no level of any factor."""
    lowest = np.arange(n_samples)
    while not all(is_constant_within(lowest, codes) for codes in factors):
        for codes in factors:
            by_level = np.full(codes.max() + 1, n_samples)
            np.minimum.at(by_level, codes, lowest)
            lowest = by_level[codes]
    return np.unique(lowest, return_inverse=True)[1]
