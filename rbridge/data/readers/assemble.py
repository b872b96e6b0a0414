"""From a table with samples in rows to a Dataset. A sparse table stays sparse until it has been filtered."""

from dataclasses import replace
from itertools import compress
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from rbridge.core.errors import InputError, name_some
from rbridge.core.result import warn
from rbridge.data.dataset import Dataset, join_samples, left_out, passing, sum_groups
from rbridge.data.factors import is_numeric
from rbridge.data.lineages import group_by_rank, heading_key, ranked_taxonomy
from rbridge.data.readers import limits
from rbridge.data.readers.headings import FORMER_INDEXES, names_ids, names_remarks
from rbridge.data.readers.matching import find_ids
from rbridge.data.readers.sheet import Sheet
from rbridge.data.readers.sums import one_rank, stacked_parents, without_totals
from rbridge.data.readers.table import Table
from rbridge.data.tables import among, check_unique

Source: TypeAlias = Sheet | pd.DataFrame | None
_METADATA = "a column of metadata"
_TELLING_ROWS = 6


def _numbers_the_rows(table: Table, at: int) -> bool:
    """R's read.csv heads row numbers X, which may also be a taxon's name."""
    is_telling = isinstance(table.values, np.ndarray) and len(table.rows) >= _TELLING_ROWS
    return is_telling and np.array_equal(table.values[:, at], np.arange(1, len(table.rows) + 1))


def _repeats(table: Table, at: int, column: pd.Series) -> bool:
    if not isinstance(table.values, np.ndarray) or not is_numeric(column):
        return False
    return np.allclose(table.values[table.rows.get_indexer(column.index), at], column.to_numpy(float, na_value=np.nan))


def _without_metadata_columns(table: Table, metadata: pd.DataFrame | None) -> Table:
    """Where metadata stand among the abundances, only a metadata sheet can show that age is no taxon."""
    texts = table.row_notes.columns.tolist() if table.mixed and table.row_notes is not None else []
    headings = {} if metadata is None else {str(heading).casefold(): heading for heading in metadata.columns.tolist()}
    unknown = [text for text in texts if str(text).casefold() not in headings]
    if unknown := [text for text in unknown if not names_remarks(text) and not names_ids(text)]:
        raise InputError(
            f"{table.name} has columns that are not abundances ({name_some(unknown)}). Put every column that "
            "describes the samples in the metadata, which is the second argument; those that are also in the "
            "table are then left out of it."
        )
    taxa = table.columns.tolist()
    shared = np.fromiter(map(FORMER_INDEXES.__contains__, taxa), bool, len(taxa))
    if "X" in taxa:
        shared[taxa.index("X")] = _numbers_the_rows(table, taxa.index("X"))
    if metadata is not None:
        for at, key in enumerate(map(str.casefold, map(str, taxa))):
            if key in headings and (table.mixed or _repeats(table, at, metadata[headings[key]])):
                shared[at] = True
    names = [*texts, *compress(taxa, shared.tolist())]
    return table.keeping("taxon", ~shared, left_out("taxon", names, _METADATA))


def _check_not_overlooked(table: Table, unmeasured: list[str]) -> None:
    """Samples that seem to be missing may have been taken for a heading, or for a description of the taxa."""
    if table.corner in unmeasured and not names_ids(table.corner):
        raise InputError(f"{table.name} starts with the sample {table.corner!r}. It needs a header and IDs.")
    if table.column_notes is not None and (lost := [name for name in unmeasured if name in table.column_notes]):
        raise InputError(
            f"In {table.name}, the samples {name_some(lost)} hold text, or are named like a column of a "
            "taxonomy. Give them numbers, or other names."
        )


def _check_values(table: Table) -> None:
    if 0 in table.values.shape:
        raise InputError(f"{table.name} has {len(table.rows)} samples and {len(table.columns)} taxa.")
    stored = table.values if isinstance(table.values, np.ndarray) else table.values.data
    if stored.size and not (stored.min() >= 0 and stored.max() < np.inf):
        rows, columns = table.values.nonzero()
        values = table.values[rows, columns]
        at = np.argmin((values >= 0) & (values < np.inf))
        raise InputError(
            f"{table.name} has {values[at]:g} for sample {str(table.rows[rows[at]])!r} and taxon "
            f"{str(table.columns[columns[at]])!r}. Abundances must be finite, and not negative."
        )


def _with_taxonomy(table: Table, source: Source, decimal: str | None) -> Table:
    notes = table.column_notes
    if source is not None:
        notes = find_ids(source, [table.columns], "taxonomy").describing(table.columns, decimal)[0]
        if len(absent := table.columns[~among(table.columns, notes.index)]):
            warn([f"These taxa are not in the taxonomy: {name_some(absent)}."])
    elif notes is not None and notes.shape[1]:
        check_unique(notes.columns, "columns of the table")
        notes = notes[among(notes.index, table.columns)]
    return replace(table, column_notes=ranked_taxonomy(notes, table.columns))


def _row_sums(values: Any) -> np.ndarray:
    return np.asarray(values.sum(axis=1), dtype=np.float64)


def assemble(
    table: Table,
    metadata: Source,
    taxonomy: Source,
    rank: str | None,
    min_depth: float,
    min_prevalence: float,
    decimal: str | None,
) -> Dataset:
    table = without_totals(table)
    check_unique(table.rows, "sample IDs of the table")
    check_unique(table.columns, "taxa of the table")
    described: pd.DataFrame | None = None
    unmeasured: list[str] = []
    if metadata is not None:
        described, unmeasured = find_ids(metadata, [table.rows], "metadata").describing(table.rows, decimal)
        _check_not_overlooked(table, unmeasured)
    table = _without_metadata_columns(table, described)
    _check_values(table)
    set_aside = np.concatenate(table.dropped)
    if described is None and not table.mixed:
        described = table.row_notes
    if described is not None:
        known = described.index.append(pd.Index(unmeasured)) if unmeasured else described.index
        table = table.keeping("sample", *join_samples(table.rows, known))
    warn([f"{name!r} is {reason}, and was left out." for _, name, reason in set_aside[:5]])

    parents = stacked_parents(table)
    depth = _row_sums(table.values if parents is None else table.values[:, parents < 0])
    profiled = parents is not None or heading_key(table.corner) == "cladename"
    proportions = bool(profiled and depth.max() <= 101)
    if parents is not None:
        table = one_rank(table, parents, rank)
        depth = np.maximum(depth, _row_sums(table.values))  # rounded parts may exceed their whole
    table = _with_taxonomy(table, taxonomy, decimal)
    if rank is not None and parents is None:
        groups, ranks = group_by_rank(table.column_notes, table.columns, rank)
        table = replace(table, values=sum_groups(table.values, groups), columns=ranks.index, column_notes=ranks)

    depths = pd.Series(depth, table.rows)
    deep, common, listed = passing(
        table.values, depths, table.columns, min_depth, min_prevalence, proportions or depth.max() <= 1.01
    )
    table = table.keeping("sample", deep, listed[0]).keeping("taxon", common, listed[1])
    limits.check_cells(
        len(table.rows) * len(table.columns), table.name, "Drop rare taxa as it is read, with min_prevalence."
    )
    values = table.values if isinstance(table.values, np.ndarray) else table.values.toarray(order="C")
    samples, taxa = table.rows.infer_objects().rename("sample_id"), table.columns.infer_objects().rename(None)
    described = pd.DataFrame(index=samples) if described is None else described
    return Dataset.__new__(Dataset)._fill(
        values, samples, taxa, described, table.column_notes, depth[deep], proportions or None, table.dropped
    )
