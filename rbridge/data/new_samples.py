"""Samples that a fitted model is to predict: their taxa are matched by name."""

from typing import Any

import numpy as np
import pandas as pd

from rbridge.core.errors import InputError, name_some
from rbridge.core.result import warn
from rbridge.data.dataset import Dataset
from rbridge.data.tables import abundance_table, align

LABELLED = Dataset | pd.DataFrame | pd.Series


def new_table(new: Any) -> pd.DataFrame:
    """A Series is one sample."""
    if not isinstance(new, LABELLED):
        raise InputError(f"Taxa are matched by name, so pass a Dataset or a DataFrame, not {type(new).__name__}.")
    table = new.counts if isinstance(new, Dataset) else new
    return abundance_table(table.to_frame().T if table.ndim == 1 else table, "The new table")


def match_taxa(table: pd.DataFrame, taxa: pd.Index, selected: np.ndarray, owner: str) -> tuple[np.ndarray, np.ndarray]:
    """The counts of `taxa`, zero for those that are absent, and a mark on those. One `selected` must be there."""
    places = table.columns.get_indexer(taxa)
    absent = places < 0
    if len(selected) and absent[selected].all():
        turned = " They are in its rows: transpose it." if taxa.isin(table.index).any() else ""
        raise InputError(f"The new table has none of the {owner}'s taxa ({name_some(taxa[selected])}).{turned}")
    return np.ascontiguousarray(table.to_numpy()[:, places]) * ~absent, absent


def report_absent(taxa: pd.Index, absent: np.ndarray) -> None:
    if absent.any():
        warn([f"The new table lacks these taxa, which were taken as zero: {name_some(taxa[absent])}."])


def covariate_frame(covariates: Any, samples: pd.Index, names: tuple[str, ...] = ()) -> pd.DataFrame:
    """Covariates given as values, lined up with the samples. Columns without names become x0, x1...

    For one sample, they may be a Series that has all the `names`.
    """
    if isinstance(covariates, pd.Series) and len(samples) == 1 and set(names) <= set(covariates.index):
        covariates = pd.DataFrame([covariates.to_dict()], index=samples)
    frame = pd.DataFrame(align(covariates, samples, "covariates"))
    return frame.rename(columns=lambda label: label if isinstance(label, str) else f"x{label}")
