"""Text files with tabs, semicolons, commas or spaces between the cells."""

import csv
from collections import Counter
from collections.abc import Iterator
from io import BytesIO, TextIOWrapper
from itertools import islice
from typing import Any

from rbridge.core.errors import InputError
from rbridge.data.readers import limits
from rbridge.data.readers.numbers import is_number
from rbridge.data.readers.sheet import Sheet, make_sheet

_SAMPLE = 30  # rows, and cells of each, that the separator is judged by


def _lines(text: bytes, separator: str) -> Iterator[str]:
    for line in TextIOWrapper(BytesIO(text), "utf-8", newline=""):  # StringIO takes four bytes a character
        if len(line) > limits.MAX_LABELS:
            limits.check_labels(line.count(separator), "The text")
        yield line


def _reader(text: bytes, separator: str, *, strict: bool) -> Any:
    return csv.reader(_lines(text, separator), delimiter=separator, skipinitialspace=True, strict=strict)


def _merit(text: bytes, separator: str) -> tuple[int, int]:
    """How many rows split alike, then how many numbers result. Lineages split too, but unlike the header."""
    if separator.encode() not in text:
        return -1, 0
    try:
        records = (row for row in _reader(text, separator, strict=False) if row and row[0][:2] != "# ")
        rows = list(islice(records, _SAMPLE))
    except csv.Error:  # a cell of absurd length
        return -1, 0
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if separator == "\t" and 2 * widths.total() > len(rows):
        return _SAMPLE + 1, 0
    alike = max((widths[width] + widths[width - 1] for width in widths), default=0)
    numbers = sum(is_number(cell.strip()) for row in rows for cell in row[:_SAMPLE])
    return alike - (separator == " "), numbers


def _rows(text: bytes, separator: str, name: str) -> Iterator[tuple[int, list[str]]]:
    reader = _reader(text, separator, strict=True)
    line = 1
    try:
        for row in reader:
            yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{name} has a stray quote or an overlong cell in line {line} ({error}).") from None


def read_delimited(data: bytes, name: str) -> Sheet:
    from bs4.dammit import UnicodeDammit

    text = (UnicodeDammit(data, user_encodings=["utf-8", "cp1252"]).unicode_markup or "").encode()
    if (nul := text.find(0)) >= 0:
        line = text.count(b"\n", 0, nul) + 1
        raise InputError(f"{name} is neither text nor a known format: line {line} holds a NUL byte.")
    limits.check_labels(text.count(b"\n") or text.count(b"\r"), name)
    separator = max("\t;, ", key=lambda candidate: _merit(text, candidate))
    if len(text) > limits.MAX_CELLS:
        limits.check_cells(text.count(separator.encode()), name)
    return make_sheet(_rows(text, separator, name), name, separator)
