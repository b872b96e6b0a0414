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
    return InputError(f"The IDs of the {what} ({name_some(ids, 3)}) match none of the table's ({labels}).{hint}")


def _as_frame(source: Sheet | pd.DataFrame) -> pd.DataFrame:
    return source.frame(range(len(source.header))) if isinstance(source, Sheet) else source


def _likely_ids(frame: pd.DataFrame, has_index: bool, by_number: bool) -> list[list[int | None]]:
    """Columns, or None for the index, in tiers from the likeliest to hold the IDs."""
    named: list[int | None] = [at for at, heading in enumerate(frame.columns) if names_ids(heading)]
    if not has_index:
        return [named, [] if is_row_numbers(frame.columns[0], frame.iloc[:, 0]) else [0]]
    if frame.index.name is None and frame.index.dtype.kind == "i":  # perhaps only row numbers
        return [named, [None] if by_number else []]
    return [[None], named]


def find_ids(source: Sheet | pd.DataFrame, sides: Sequence[pd.Index], what: str) -> Notes:
    """Take as IDs the likeliest column that holds labels from one of the table's sides."""
    frame, has_index = _as_frame(source), isinstance(source, pd.DataFrame)
    check_unique(frame.columns, f"columns of the {what}")

    def notes(at: int | None) -> Notes:
        return Notes(what, source, _as_text(frame.index if at is None else frame.iloc[:, at]), at)

    def matches(candidate: Notes) -> int:
        return max(_overlap(candidate.ids, side) for side in sides)

    by_number = is_positional(sides[0])
    likely = [list(map(notes, tier)) for tier in _likely_ids(frame, has_index, by_number) if tier]
    matching = [best for tier in likely if matches(best := max(tier, key=matches))]
    # A column not headed as IDs may match a few by chance, as ages would the samples 1 to 100.
    enough = min(len(frame), *map(len, sides)) / 2
    for best in matching:
        if best.id_column is None or names_ids(frame.columns[best.id_column]) or matches(best) > enough:
            return best
    others = [notes(at) for at in range(frame.shape[1])]
    if has_index and not (is_positional(frame.index) and all(side.dtype.kind != "i" for side in sides)):
        others.insert(0, notes(None))
    found = [other for other in others if matches(other) > enough and other.ids[other.ids != ""].is_unique]
    if not (found := found or matching):
        raise _no_match(what, (likely[0] if likely else [*others, notes(None)])[0].ids, sides)
    if rivals := [other for other in found if not other.ids.equals(found[0].ids)]:
        raise InputError(
            f"The IDs of the {what} may be {name_some(found[0].ids, 3)} or {name_some(rivals[0].ids, 3)}. "
            "Head the right column id."
        )
    return found[0]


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
        f"columns ({name_some(table.columns, 2)}). Say which, with "
        'samples="rows" or samples="columns".'
    )


def own_ids(source: Sheet | pd.DataFrame) -> pd.Index:
    """The IDs of metadata or a taxonomy, where there are no labels to match them with."""
    frame = _as_frame(source)
    named = [at for at, heading in enumerate(frame.columns) if names_ids(heading)]
    if isinstance(source, pd.DataFrame) and not (named and is_positional(frame.index)):
        return frame.index
    return pd.Index(frame.iloc[:, named[0] if named else 0].tolist())
