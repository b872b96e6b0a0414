"""Finding the IDs in a metadata or taxonomy sheet, and from them which way a table lies."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rbridge.core.errors import InputError, name_some
from rbridge.data.readers.columns import typed_columns
from rbridge.data.readers.headings import describes_taxa, names_ids, names_samples, names_taxa, names_total
from rbridge.data.readers.layout import is_row_numbers
from rbridge.data.readers.sheet import Sheet
from rbridge.data.readers.table import Table
from rbridge.data.tables import check_unique, is_positional

_TAXON_LABEL = re.compile(r"[a-z]__|.*[;|].*[;|]|[ACGT]{40}|[0-9a-f]{32}$|(?i:z?otu|asv|denovo)[-_ ]?\d+$")
_ASK = 'Say where the samples are, with samples="rows" or samples="columns".'


def _as_text(labels: pd.Index | pd.Series) -> pd.Index:
    return pd.Index(list(map(str, labels.tolist())), dtype=object)


def _overlap(ids: pd.Index, labels: pd.Index) -> int:
    return int(_as_text(labels).isin(ids).sum())


@dataclass(frozen=True, eq=False)
class Notes:
    """Metadata or taxonomy, with its IDs as text."""

    what: str
    source: Sheet | pd.DataFrame
    ids: pd.Index
    id_column: int | None  # None for a DataFrame's index

    def describing(self, labels: pd.Index, decimal: str | None) -> tuple[pd.DataFrame, pd.Index]:
        """The rows for those of the labels that have one, under the table's own labels; and the other IDs.

        Columns are typed by these rows alone, so that a row of units or totals cannot turn numbers to text.
        """
        real = np.array([label != "" and not names_total(label) for label in self.ids], dtype=bool)
        check_unique(self.ids[real], f"IDs of the {self.what}")
        positions = self.ids[real].get_indexer(_as_text(labels))
        rows = np.flatnonzero(real)[positions[positions >= 0]]
        if isinstance(self.source, Sheet):
            assert self.id_column is not None
            frame = typed_columns(self.source.part(rows), self.id_column, decimal)
        else:
            frame = self.source.iloc[rows, [at != self.id_column for at in range(self.source.shape[1])]]
        if frame.shape[1] and is_row_numbers(frame.columns[0], frame.iloc[:, 0]):
            frame = frame.iloc[:, 1:]
        others = self.ids.delete(rows)
        if isinstance(self.source, Sheet):
            places = [f"line {line}" for line in np.delete(self.source.lines, rows)]
            others = others.where(others != "", places)
        return frame.set_axis(labels[positions >= 0]), others


def _loosely(labels: pd.Index) -> pd.Index:
    """Without what R's read.table and spreadsheets do to IDs."""
    return _as_text(labels).str.lower().str.replace(r"^x?0*(?=\d)|\.0$|[\W_]", "", regex=True)


def _no_match(what: str, ids: pd.Index, sides: Sequence[pd.Index]) -> InputError:
    alike = any(_loosely(side).isin(_loosely(ids)).any() for side in sides)
    hint = " They differ in case, punctuation, a leading X or leading zeros: spell them alike." * alike
    labels = " or ".join(name_some(side, 3) for side in sides)
    return InputError(
        f"The IDs of the {what} ({name_some(ids, 3)}) match none of the table's ({labels}).{hint}"
    )


def find_ids(source: Sheet | pd.DataFrame, sides: Sequence[pd.Index], what: str) -> Notes:
    """Take as IDs the likeliest column that holds labels from one of the table's sides."""
    if isinstance(source, Sheet):
        source = source.part()
        source.header = [
            heading or f"column {at + 1}" if at else heading for at, heading in enumerate(source.header)
        ]
    frame = source.frame(range(len(source.header))) if isinstance(source, Sheet) else source
    check_unique(frame.columns, f"columns of the {what}")
    columns = {at: frame.iloc[:, at] for at in range(frame.shape[1])}
    numbered = bool(columns) and is_row_numbers(frame.columns[0], columns[0])
    index: list[int | None] = [] if isinstance(source, Sheet) else [None]
    numbers_only = frame.index.name is None and pd.api.types.is_integer_dtype(frame.index.dtype)
    by_number = not is_positional(frame.index) or any(side.dtype.kind == "i" for side in sides)
    # An unlikely column may match a few IDs by chance, as ages would the samples 1 to 100.
    enough = min(len(frame), *map(len, sides)) // 2 + 1
    tiers: list[tuple[Sequence[int | None], int]] = [
        ([] if numbers_only else index, 1),
        ([at for at in columns if names_ids(frame.columns[at])], 1),
        (index if all(map(is_positional, (frame.index, *sides))) else [], 1),
        ([0] if columns and not numbered and not index else [], 1),
        (index if numbers_only and not is_positional(frame.index) else [], 1),
        ([at for at in columns if at >= numbered and columns[at].nunique() >= enough], enough),
        ([0] if numbered else index if by_number else [], 1),
    ]
    tried = []
    for candidates, least in tiers:
        found = [
            Notes(what, source, _as_text(frame.index if at is None else columns[at]), at) for at in candidates
        ]
        matches = [max(_overlap(notes.ids, side) for side in sides) for notes in found]
        if max(matches, default=0) >= least:
            return found[int(np.argmax(matches))]
        tried += found
    raise _no_match(what, tried[0].ids if tried else frame.index, sides)


def _guess(table: Table) -> str | None:
    """Where the samples are, by the format, the look of the labels, or the headings."""
    if table.samples:
        return table.samples
    rows, columns = (
        np.mean([bool(_TAXON_LABEL.match(str(label))) for label in side[:200]]) > 0.5
        for side in (table.rows, table.columns)
    )
    if rows != columns:
        return "columns" if rows else "rows"
    if names_samples(table.corner):
        return "rows"
    headings = [table.corner, *([] if table.row_notes is None else table.row_notes.columns)]
    return "columns" if names_taxa(table.corner) or any(map(describes_taxa, headings)) else None


def orientation(table: Table, metadata: Notes | None, taxonomy: Notes | None, default: str | None) -> str:
    """Where the samples are: "rows" or "columns"."""
    for notes, answers in ((metadata, ("rows", "columns")), (taxonomy, ("columns", "rows"))):
        if notes is not None:
            matches = [_overlap(notes.ids, side) for side in (table.rows, table.columns)]
            if 2 * min(matches) < max(matches):
                return answers[int(np.argmax(matches))]
    if guess := _guess(table) or default:
        return guess
    cause = "Nothing tells" if metadata is None else "The metadata's IDs are on both sides, so nothing tells"
    raise InputError(
        f"{cause} whether the samples of {table.name} are its rows ({name_some(table.rows, 2)}) or its "
        f"columns ({name_some(table.columns, 2)}). {_ASK}"
    )


def own_ids(source: Sheet | pd.DataFrame) -> pd.Index:
    """The IDs of metadata or a taxonomy, where there are no labels to match them with."""
    frame = source.frame(range(len(source.header))) if isinstance(source, Sheet) else source
    named = [at for at, heading in enumerate(frame.columns) if names_ids(heading)]
    if isinstance(source, pd.DataFrame) and not (named and is_positional(frame.index)):
        return frame.index
    return pd.Index(frame.iloc[:, named[0] if named else 0].tolist())
