"""Turning what users pass into labelled tables and columns that line up."""

from typing import Any

import numpy as np
import pandas as pd

from rbridge.core.errors import InputError, name_some


def check_unique(labels: pd.Index, what: str) -> None:
    if not labels.is_unique:
        raise InputError(f"These {what} appear more than once: {name_some(labels[labels.duplicated()].unique())}.")


def name_cells(table: pd.DataFrame, wrong: np.ndarray) -> str:
    """Say where the first wrong cell is, and how many more there are."""
    row, column = np.unravel_index(np.argmax(wrong), wrong.shape)
    more = f", and {wrong.sum() - 1:,} more" if wrong.sum() > 1 else ""
    place = f"sample {str(table.index[row])!r}, column {str(table.columns[column])!r}"
    return f"{str(table.iat[row, column])!r} at {place}{more}"


def is_plainly_finite(values: np.ndarray) -> bool:
    """A quick test that spares most input the slow path of `numeric_table`, which can say what is wrong."""
    if values.dtype.kind != "f":
        return values.dtype.kind in "biu" and values.size > 0
    with np.errstate(all="ignore"):
        return values.size > 0 and bool(np.isfinite(values.sum()))


def numeric_table(values: Any, name: str) -> pd.DataFrame:
    """A float64 DataFrame of finite numbers with unique columns. Arrays get positions as labels."""
    try:
        table = values if isinstance(values, pd.DataFrame) else pd.DataFrame(values)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a table with samples in rows, not {type(values).__name__}.") from None
    if table.empty:
        raise InputError(f"{name} is empty: it has {table.shape[0]} samples and {table.shape[1]} columns.")
    check_unique(table.columns, f"columns of {name}")
    if odd := [dtype for dtype in set(table.dtypes.tolist()) if dtype.kind in "mMc"]:
        raise InputError(f"{name} must hold real numbers, but has a column of {odd[0]}.")
    try:
        numbers = table.to_numpy(dtype=np.float64)
    except (TypeError, ValueError):
        numbers = table.apply(pd.to_numeric, errors="coerce").to_numpy(dtype=np.float64, na_value=np.nan)
    finite = np.isfinite(numbers)
    if not finite.all():
        raise InputError(f"{name} must hold finite numbers only, but has {name_cells(table, ~finite)}.")
    return pd.DataFrame(numbers, index=table.index, columns=table.columns.to_flat_index(), copy=False)


def abundance_table(values: Any, name: str = "counts") -> pd.DataFrame:
    """A `numeric_table` with no negative entry."""
    table = numeric_table(values, name)
    if table.to_numpy().min() < 0:
        raise InputError(f"{name} cannot be negative, but has {name_cells(table, table.to_numpy() < 0)}.")
    return table


def is_positional(index: pd.Index) -> bool:
    return pd.api.types.is_integer_dtype(index.dtype) and index.equals(pd.RangeIndex(len(index)))


def align(values: Any, samples: pd.Index, name: str) -> Any:
    """One entry or row for each sample, as a Series or DataFrame indexed by `samples`.

    Where both sides have sample IDs they are matched by ID, and otherwise by position.
    """
    if not isinstance(values, pd.Series | pd.DataFrame):
        try:
            dimensions = np.ndim(values)
        except ValueError:  # rows of different lengths
            dimensions = 0
        if dimensions not in (1, 2):
            raise InputError(f"{name} must have one value for each sample, not be {values!r:.60}.")
        values = pd.Series(values) if dimensions == 1 else pd.DataFrame(values)
    if values.index.equals(samples):
        return values
    if is_positional(samples) or is_positional(values.index):
        if len(values) == len(samples):
            if values.index.is_unique and values.index.isin(samples).all():
                raise InputError(
                    f"{name} has the same row numbers as the table, in another order. Put them in one order "
                    "with .loc, or pass .to_numpy() to match them by position."
                )
            return values.set_axis(samples)
        raise InputError(f"{name} has {len(values):,} entries, but there are {len(samples):,} samples.")
    check_unique(values.index, f"sample IDs of {name}")
    absent = samples[~samples.isin(values.index)]
    if len(absent):
        raise InputError(f"{name} has no entry for these samples: {name_some(absent)}.")
    return values.loc[samples]


def numeric_column(values: Any, samples: pd.Index, name: str) -> np.ndarray:
    """One finite number for each sample, such as a weight or an offset."""
    column = align(values, samples, name)
    if column.ndim == 1 and is_plainly_finite(numbers := column.to_numpy()):
        return numbers.astype(np.float64)
    table = numeric_table(column, name)
    if table.shape[1] != 1:
        raise InputError(f"{name} must be one column, not {table.shape[1]}.")
    return np.array(table.to_numpy()[:, 0])
