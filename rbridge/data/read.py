"""Opening a study from the files that researchers have."""

from pathlib import Path
from typing import Any

import pandas as pd

from rbridge.core.errors import InputError, check_choice
from rbridge.data.dataset import Dataset


def _frame(source: Any) -> Any:
    if source is None or isinstance(source, pd.DataFrame):
        return source
    separator = "," if ".csv" in Path(source).suffixes else "\t"
    try:
        return pd.read_csv(source, sep=separator, index_col=0, converters={0: str})
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {source}: {error}") from None


def read(table: Any, metadata: Any = None, *, taxonomy: Any = None, samples: str = "auto") -> Dataset:
    """Read a CSV or TSV table of abundances and join it to its metadata by sample ID."""
    check_choice("samples option", samples, ("auto", "rows", "columns"))
    counts, metadata = _frame(table), _frame(metadata)
    if samples == "auto" and metadata is not None and not counts.index.isin(metadata.index).any():
        samples = "columns"
    return Dataset(counts.T if samples == "columns" else counts, metadata, taxonomy=_frame(taxonomy))
