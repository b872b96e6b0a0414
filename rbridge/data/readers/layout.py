"""Telling a sheet's IDs and descriptions from its abundances."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from rbridge.core.errors import InputError, name_some
from rbridge.data.lineages import heading_key, rank_called
from rbridge.data.readers.headings import describes_taxa, names_ids, names_total
from rbridge.data.readers.numbers import is_missing
from rbridge.data.readers.sheet import Sheet
from rbridge.data.readers.table import Table

_VOTERS = 100  # rows, evenly spread, that decide whether a column is text
_MOTHUR = ["label", "group", "numotus"]


def is_row_numbers(heading: Any, column: pd.Series) -> bool:
    """R and pandas write these before the first column unless told not to."""
    if str(heading) not in ("", "Unnamed: 0", "...1"):
        return False
    return bool(column.astype(str).str.fullmatch(r"0|[1-9]\d*").all())


def _counts_up(column: pd.Series) -> bool:
    texts = list(map(str, column))
    return any(texts == list(map(str, range(start, start + len(texts)))) for start in (0, 1))


def split_columns(
    header: Sequence[Any], is_text: np.ndarray, column: Callable[[int], pd.Series], name: str
) -> tuple[int, np.ndarray]:
    """The position of the ID column, and a mark on each column of abundances."""
    named = [at for at, heading in enumerate(header) if names_ids(heading)]
    notes = is_text | [describes_taxa(heading) for heading in header]
    texts = [at for at in np.flatnonzero(is_text).tolist() if not describes_taxa(header[at])]
    unnamed = is_row_numbers(header[0], column(0))
    if named:
        candidates = named
    elif is_text[0]:
        candidates = [0, *texts] if describes_taxa(header[0]) else [0]
    elif unnamed:
        candidates = [1, 0] if _counts_up(column(0)) and is_text[1:2].any() else [0]
    else:
        candidates = [0, *texts]
        if len(header) - 1 in texts and column(0).is_unique and column(len(header) - 1).is_unique:
            raise InputError(
                f"The IDs of {name} may be in column {header[0]!r} or {header[-1]!r}. Head the right one "
                "sample_id or taxon_id."
            )
    at = next((at for at in candidates if column(at).is_unique), candidates[0])
    notes[[at, *named]] = True
    notes[0] |= unnamed or (at == 1 and len(header) > 2 and _counts_up(column(0)))
    return at, ~notes


def _from_mothur(sheet: Sheet) -> np.ndarray:
    labels = pd.unique(sheet.texts[sheet.codes[:, 0]])
    if len(labels) > 1:
        raise InputError(f"{sheet.name} holds tables for several labels ({name_some(labels)}). Keep the rows of one.")
    return np.arange(len(sheet.header)) >= len(_MOTHUR)


def _labels(sheet: Sheet, at: int, notes: pd.DataFrame) -> pd.Index:
    labels = sheet.texts[sheet.codes[:, at]]
    if rank_called(sheet.header[at]) and len(set(labels)) < len(labels):  # ranks, and no ID
        ranks = sheet.frame(i for i, heading in enumerate(sheet.header) if rank_called(heading))
        labels = np.array(list(map(";".join, ranks.to_numpy())), dtype=object)
    for row in np.flatnonzero(labels == ""):
        totals = list(filter(names_total, notes.iloc[row]))
        if not totals:
            raise InputError(
                f"{sheet.name} has no ID in line {sheet.lines[row]}, column {sheet.header[at]!r}. Give it "
                "one, or delete the line if it holds units or totals."
            )
        labels[row] = totals[0]
    return pd.Index(labels.tolist())


def sheet_table(sheet: Sheet, decimal: str | None) -> Table:
    """The sheet as a table of abundances."""
    header, codes = sheet.header, sheet.codes
    is_mothur = list(map(heading_key, header[:3])) == _MOTHUR
    if is_mothur:
        at, numeric = 1, _from_mothur(sheet)
    else:
        votes = sheet.is_word.astype(np.int8) - sheet.is_number
        is_text = votes[codes[:: 1 + len(codes) // _VOTERS]].sum(axis=0) > 0
        at, numeric = split_columns(header, is_text, lambda at: sheet.frame([at]).iloc[:, 0], sheet.name)
    if not numeric.any():
        raise InputError(
            f"{sheet.name} has no column of numbers; its header reads {name_some(header)}. Abundances come "
            "first, and the metadata second."
        )
    columns = [header[i] for i in np.flatnonzero(numeric)]
    if "" in columns:
        position = np.flatnonzero(numeric)[columns.index("")] + 1
        raise InputError(f"Column {position} of {sheet.name} has no heading. Give it one, or delete it.")
    described = [i for i in np.flatnonzero(~numeric).tolist() if header[i] and (i != at or rank_called(header[i]))]
    notes = sheet.frame([] if is_mothur else described)
    rows = _labels(sheet, at, notes)
    measured = numeric & [not names_total(heading) for heading in header]  # totals may be blank or formulas
    cells = sheet.part(np.array([not names_total(row) for row in rows]), np.flatnonzero(measured))
    used = cells.used()
    if not sheet.is_number[used].all():
        wrong = ~sheet.is_number[cells.codes]
        raise InputError(
            f"{sheet.name} has {cells.name_cell(wrong)}, where an abundance should be. Write a number in "
            f"each such cell ({wrong.sum():,} in all), with 0 for an absent taxon."
        )
    has_totals = cells.codes.shape != (len(rows), len(columns))
    values = cells.values(used, decimal)[codes.compress(numeric, axis=1) if has_totals else cells.codes]
    notes = notes.mask(notes.map(is_missing)).set_axis(rows)
    corner = "sample_id" if is_mothur else header[at]
    return Table(sheet.name, values, rows, pd.Index(columns), notes, corner=corner, mixed=True)


def headed_taxonomy(sheet: Sheet) -> Sheet | pd.DataFrame:
    """Greengenes and QIIME 1 write an ID and a lineage in each line, with no header."""
    if len(sheet.header) < 2 or ";" not in sheet.header[1]:
        return sheet
    rows = [sheet.header[:2], *sheet.texts[sheet.codes[:, :2]].tolist()]
    return pd.DataFrame(rows, columns=["taxon_id", "taxonomy"])
