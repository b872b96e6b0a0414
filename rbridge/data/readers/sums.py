"""Rows and columns that add others up, and would count each read twice. Samples are rows here."""

import re
from typing import Any

import numpy as np
import pandas as pd

from rbridge.core.errors import unknown_name
from rbridge.data.dataset import left_out
from rbridge.data.lineages import RANKS, rank_called, split_lineage
from rbridge.data.readers.headings import names_total, where
from rbridge.data.readers.table import Table

_TOTAL = "a total, not a measurement"
_LAST_PART = re.compile(r"[|;][^|;]*$")
_LEAST_PARTS = 4  # fewer lines may add up to another by chance


def _adds_up(values: np.ndarray, row: int) -> bool:
    sums = values.sum(axis=0)
    return bool(np.isfinite(sums).all() and (np.abs(2.0 * values[row] - sums) <= 1e-6 * sums).all())


def _totals(labels: pd.Index, values: Any) -> np.ndarray:
    """Mark the rows that are called a total, and a first or last one that is the sum of the others."""
    marked = where(names_total, labels.tolist())
    if not marked.any() and isinstance(values, np.ndarray) and min(values.shape) > 1:
        for end in (0, -1):
            if _adds_up(values[:, :20], end) and _adds_up(values, end):
                marked[end] = values.any(axis=1).sum() > _LEAST_PARTS
    return marked


def without_totals(table: Table) -> Table:
    samples, taxa = _totals(table.rows, table.values), _totals(table.columns, table.values.T)
    table = table.keeping("sample", ~samples, left_out("sample", table.rows[samples], _TOTAL))
    return table.keeping("taxon", ~taxa, left_out("taxon", table.columns[taxa], _TOTAL))


def stacked_parents(table: Table) -> np.ndarray | None:
    """For a table with all ranks stacked, as MetaPhlAn and Kraken write: each taxon's parent, or -1."""
    labels = list(map(str, table.columns.tolist()))
    if not any(map("".join(labels).__contains__, "|;")):
        return None
    stems = [_LAST_PART.sub("", label) for label in labels]
    positions = {label: at for at, label in enumerate(labels)}
    nested = np.array([stem != label for stem, label in zip(stems, labels, strict=True)])
    parents = np.where(nested, [positions.get(stem, -1) for stem in stems], -1)
    children = np.flatnonzero(parents >= 0)
    if 2 * len(children) <= nested.sum():
        return None
    # In other tables a shorter lineage holds only the reads that could not be placed any lower.
    exceeding = table.values[:, children] > table.values[:, parents[children]] * 1.001
    return None if exceeding.sum() else parents


def one_rank(table: Table, parents: np.ndarray, rank: str | None) -> Table:
    """The taxa of `rank` (by default species, or the lowest there is), and any unclassified remainder."""
    ranks = np.array([next(reversed(split_lineage(str(label))), "") for label in table.columns])
    remainder = (parents < 0) & ~np.isin(np.arange(len(parents)), parents) & (ranks == "")
    present = [name for name in RANKS if name in ranks]
    lowest = "Species" if "Species" in present or not present else present[-1]
    chosen = lowest if rank is None else rank_called(rank)
    if chosen not in present:
        raise unknown_name("rank", rank or chosen, present)
    kept = remainder | (ranks == chosen)
    reason = f"not of the rank {chosen.lower()}, in a table of stacked ranks"
    return table.keeping("taxon", kept, left_out("taxon", table.columns[~kept], reason))
