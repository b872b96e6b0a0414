"""Tables already in memory. AnnData and biom objects are known by their attributes, and need no import."""

from typing import Any

import numpy as np
import pandas as pd

from rbridge.core.errors import InputError
from rbridge.data.readers.biom import biom_table
from rbridge.data.readers.headings import describes_taxa, names_ids, names_samples
from rbridge.data.readers.layout import split_columns
from rbridge.data.readers.table import Table, sparse_values
from rbridge.data.tables import is_positional, numeric_table

NAME = "The table"


def _values(matrix: Any) -> Any:
    if hasattr(matrix, "tocsr"):
        return sparse_values(matrix, NAME)
    return numeric_table(matrix, NAME).to_numpy()


def _text_columns(frame: pd.DataFrame) -> np.ndarray:
    is_text = np.array([dtype.kind not in "iufb" for dtype in frame.dtypes], dtype=bool)
    for at in np.flatnonzero(is_text):
        column = frame.iloc[:, at].dropna().astype(object)
        is_text[at] = 2 * pd.to_numeric(column, errors="coerce").notna().sum() < len(column)
    return is_text


def frame_table(frame: pd.DataFrame, name: str) -> Table:
    """The IDs are the index or, where that only numbers the rows, may be a column."""
    if frame.empty:
        raise InputError(f"{name} is empty: it has {frame.shape[0]} rows and {frame.shape[1]} columns.")
    if frame.index.nlevels + frame.columns.nlevels > 2:
        raise InputError(f"{name} has a MultiIndex. Give each sample and taxon one label.")
    is_text = _text_columns(frame)
    numeric = ~is_text & [not describes_taxa(heading) for heading in frame.columns]
    if is_positional(frame.index) and (is_text.any() or any(map(names_ids, frame.columns))):
        at, numeric = split_columns(frame.columns, is_text, lambda at: frame.iloc[:, at], name)
        others = np.arange(frame.shape[1]) != at
        frame, numeric = frame.set_axis(pd.Index(frame.iloc[:, at])).loc[:, others], numeric[others]
    numbers = frame if numeric.all() else frame.loc[:, numeric]
    if (
        all(isinstance(dtype, pd.SparseDtype) and not dtype.fill_value > 0 for dtype in numbers.dtypes)
        and numeric.any()
    ):
        values = sparse_values(numbers.sparse.to_coo(), name)
    else:
        values = numeric_table(numbers, name).to_numpy()
    notes, corner = frame.loc[:, ~numeric], str(frame.index.name or "")
    samples = "columns" if names_samples(frame.columns.name) else None
    return Table(name, values, frame.index, numbers.columns, notes, None, samples, corner, mixed=True)


def memory_table(source: Any) -> Table:
    if isinstance(source, pd.DataFrame):
        return frame_table(source, NAME)
    if hasattr(source, "matrix_data"):
        return biom_table(source, NAME)
    if hasattr(source, "obs") and hasattr(source, "var"):
        matrix = source.to_memory().X if source.isbacked else source.X
        if matrix is None:
            raise InputError("The AnnData has no X. Put the abundances there.")
        return Table(NAME, _values(matrix), source.obs.index, source.var.index, source.obs, source.var, "rows")
    if len(getattr(source, "shape", ())) != 2:
        raise InputError(
            f"The table must be a file, a DataFrame, a matrix, a biom Table or an AnnData, not {type(source).__name__}."
        )
    values = _values(source)
    return Table(NAME, values, pd.RangeIndex(values.shape[0]), pd.RangeIndex(values.shape[1]))
