"""A rectangle of text under a header, from a delimited file or a workbook.

Cells are held as codes of the distinct texts, of which a count table has few, and only those are parsed.
"""

import struct
import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass, field
from itertools import chain, count
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd

from rbridge.core.errors import InputError
from rbridge.data.readers import limits
from rbridge.data.readers.headings import may_head_ids, names_ids
from rbridge.data.readers.numbers import MARKS, is_missing_number, readings

_HEADER_ROWS = 100  # how far down a header is looked for


@dataclass(eq=False)
class Sheet:
    name: str
    separator: str | None  # None for a workbook
    texts: np.ndarray  # the distinct cells; the first is the empty one
    codes: np.ndarray  # rows × columns, into `texts`
    lines: np.ndarray  # where each row is in the file
    header: list[str] = field(default_factory=list)
    declared: dict[str, str] = field(default_factory=dict)  # QIIME 2's column types
    point_only: bool = False  # whether some cells were stored as numbers, and are written with a point

    def __post_init__(self) -> None:
        self.readings = np.fromiter(chain.from_iterable(map(readings, self.texts)), float).reshape(-1, 2).T.copy()
        if self.point_only:
            self.readings[1] = self.readings[0]
        self.is_number = ~np.isnan(self.readings).all(axis=0)
        self.is_word = ~self.is_number
        self.is_word[self.is_word] = [not is_missing_number(text) for text in self.texts[self.is_word]]

    def frame(self, columns: Iterable[int]) -> pd.DataFrame:
        chosen = list(columns)
        names = [self.header[column] for column in chosen]
        return pd.DataFrame(self.texts[self.codes[:, chosen]], columns=names, dtype=object)

    def name_cell(self, wrong: np.ndarray) -> str:
        """The text and the place of the first cell that is marked."""
        row, column = np.unravel_index(np.argmax(wrong), wrong.shape)
        text = self.texts[self.codes[row, column]]
        content = f"{text!r:.60}" if text else "an empty cell"
        return f"{content} in line {self.lines[row]}, column {self.header[column]!r:.60}"

    def part(self, rows: np.ndarray | None = None, columns: Any = None) -> "Sheet":
        """The chosen rows of the columns at these positions."""
        part = copy(self)
        if rows is not None and not (rows.dtype == bool and rows.all()):
            part.codes, part.lines = self.codes[rows], self.lines[rows]
        if columns is not None:
            part.codes, part.header = part.codes.take(columns, axis=1), [self.header[at] for at in columns]
        return part

    def used(self) -> np.ndarray:
        """Which texts occur in the cells."""
        used = np.zeros(len(self.texts), dtype=bool)
        used[self.codes] = True
        return used

    def marks_shown(self, used: np.ndarray) -> dict[str, np.ndarray]:
        """Each decimal mark that some used text cannot be read without, with those texts."""
        unreadable = np.isnan(self.readings)
        needing = {mark: used & self.is_number & unreadable[1 - i] for i, mark in enumerate(MARKS)}
        return {mark: texts for mark, texts in needing.items() if texts.any()}

    def values(self, used: np.ndarray, decimal: str | None) -> np.ndarray:
        """The value of each text, with the decimal mark that the used ones show, or else `decimal`."""
        shown = self.marks_shown(used)
        if len(shown) == 2:
            examples = " and ".join(self.name_cell(texts[self.codes]) for texts in shown.values())
            raise InputError(f"{self.name} mixes decimal points and commas: {examples}. Write them alike.")
        mark = next(iter(shown), decimal or ("." if self.separator == "," else None))
        unclear = used & self.is_number & (self.readings[0] != self.readings[1])
        if mark is None and unclear.any():
            raise InputError(
                f"{self.name} has {self.name_cell(unclear[self.codes])}, whose mark may set off "
                'decimals or thousands. Name the decimal mark: decimal="." or decimal=",".'
            )
        return self.readings[MARKS.index(mark or ".")]


def _encode(rows: Iterable[tuple[int, Sequence[str]]], name: str) -> tuple[np.ndarray, ...]:
    """The distinct texts; then the codes, line and number of cells of each row that holds anything."""
    raw: dict[str, int] = defaultdict(count(1).__next__, {"": 0})
    flat, lines, lengths = bytearray(), array("i"), array("i")
    width = 0
    for line, row in rows:
        if any(map(str.strip, row)):
            found = itemgetter(*row)(raw) if len(row) > 1 else [raw[row[0]]]  # faster than a map
            flat += struct.Struct(f"{len(row)}i").pack(*found)
            lines.append(line)
            lengths.append(len(row))
            width = max(width, len(row))
            limits.check_cells(len(lines) * width, name)
            if len(raw) > limits.MAX_DISTINCT_CELLS:
                raise InputError(f"{name} has over {limits.MAX_DISTINCT_CELLS:,} different cells, the limit.")
    clean: dict[str, int] = defaultdict(count().__next__)
    cleaned = np.array([clean[unicodedata.normalize("NFC", text.strip())] for text in raw], dtype=np.int32)
    codes = cells = np.frombuffer(flat, dtype=np.int32)
    if len(cells) < len(lines) * width:
        codes = np.zeros((len(lines), width), dtype=np.int32)
        codes[np.arange(width) < np.array(lengths)[:, None]] = cells
    codes = (codes if len(clean) == len(raw) else cleaned[codes]).reshape(len(lines), width)
    return np.array(list(clean), dtype=object), codes, np.array(lines), np.array(lengths)


def sheet_of(header: list[str], rows: Iterable[Sequence[str]], name: str) -> Sheet:
    """For cells whose header is known."""
    texts, codes, lines, _ = _encode(enumerate(rows, 1), name)
    return Sheet(name, None, texts, codes, lines, header, point_only=True)


def _find_header(sheet: Sheet, lengths: np.ndarray) -> int:
    """Titles, comments and export details may stand above the header; the first complete row ends them."""
    top = sheet.codes[:_HEADER_ROWS]
    filled, first = (top > 0).sum(axis=1), sheet.texts[top[:, 0]]
    comment = np.array([text.startswith("#") for text in first])
    numeric = sheet.is_number[top[len(top) // 2 :]].mean(axis=0) > 0.5
    wordy = sheet.is_word[top[:, np.flatnonzero(numeric)[:_HEADER_ROWS]]].all(axis=1) & numeric.any()
    gap_below = np.diff(sheet.lines[: len(top)], append=0) > 1
    padded = lengths[: len(top)] > 1
    title = (filled == 1) & (filled.max() > 1) & (top[:, 0] > 0) & (comment | gap_below | padded)
    candidates: list[int] = []
    for row in np.flatnonzero(~title & (2 * filled >= filled.max())):
        ended = bool(candidates) and filled[candidates[-1]] == filled.max() and not comment[candidates[-1]]
        if may_head_ids(first[row]) and filled[row] >= filled.max() - 1 and (wordy[row] or not ended):
            return int(row)
        if ended:
            break
        candidates.append(int(row))
    return max(candidates, key=lambda row: wordy[row] * (2 * filled[row] - comment[row]))


def _take_comments(sheet: Sheet) -> np.ndarray:
    """Mark the comments below the header, and note QIIME 2's types. A row of data may also start with "#"."""
    comments = np.array([text.startswith("#") for text in sheet.texts[sheet.codes[:, 0]]], dtype=bool)
    for row in np.flatnonzero(comments):
        first, *others = sheet.texts[sheet.codes[row]]
        if first.lower() in ("#q2:types", "#sk:types"):
            sheet.declared = dict(zip(sheet.header[1:], map(str.lower, others), strict=True))
        elif not names_ids(first) and sheet.codes[row, 1:].any():
            comments[row] = False
    return comments


def _may_follow_row_names(sheet: Sheet) -> bool:
    """Whether the first heading can be that of the second column. If it names IDs, they must be there."""
    first, second = sheet.codes[:, 0], sheet.codes[:, 1]
    numbers_after_words = sheet.is_number[second].all() and not sheet.is_number[first].all()
    return not names_ids(sheet.header[0]) or (len(set(second)) == len(second) and not numbers_after_words)


def make_sheet(
    rows: Iterable[tuple[int, Sequence[str]]], name: str, separator: str | None, *, point_only: bool = False
) -> Sheet:
    """`rows` yields each row's line number and cells."""
    texts, codes, lines, lengths = _encode(rows, name)
    if not len(codes):
        raise InputError(f"{name} is empty.")
    margin = int(codes.any(axis=0).argmax())
    sheet = Sheet(name, separator, texts, codes[:, margin:], lines, point_only=point_only)
    at = _find_header(sheet, lengths - margin)
    sheet.header = texts[sheet.codes[at]].tolist()
    sheet.codes, sheet.lines = sheet.codes[at + 1 :], lines[at + 1 :]
    data = ~_take_comments(sheet)
    if not data.any():
        raise InputError(f"{name} has a header in line {lines[at]}, and no data below it.")
    sheet = sheet.part(data)
    codes, widths = sheet.codes, lengths[at + 1 :][data]
    if (beyond := codes[:, lengths[at] - margin :].any(axis=1)).any():
        if (widths != lengths[at] + 1).any() or not _may_follow_row_names(sheet):
            raise InputError(
                f"{name} has {widths[beyond][0]} cells in line {sheet.lines[beyond][0]}, but {lengths[at]} "
                f"in its header (line {lines[at]}). Quote any cell that holds the separator {separator!r}."
            )
        sheet.header = ["", *sheet.header[:-1]]  # R's write.table gives row names no heading
    elif separator and (widths == lengths[at] + 1).all() and sheet.header[0] and not may_head_ids(sheet.header[0]):
        raise InputError(
            f"Every row of {name} ends with an empty cell that its header (line {lines[at]}) lacks, so "
            f"{sheet.header[0]!r} may head the first column or the second. Give the IDs the heading sample_id."
        )
    kept = codes.any(axis=0) | np.array([bool(heading) for heading in sheet.header], dtype=bool)
    sheet.codes = codes if kept.all() else codes[:, kept]
    sheet.header = [heading for heading, keep in zip(sheet.header, kept, strict=True) if keep]
    if sheet.header[0] and not sheet.header[-1] and sheet.codes[:, -1].all():
        raise InputError(
            f"The header of {name} (line {lines[at]}) ends one cell early. Name the last column, or move the "
            "header one cell to the right if it is the IDs that have no heading."
        )
    return sheet
