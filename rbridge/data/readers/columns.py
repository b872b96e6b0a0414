"""Giving each column of a metadata sheet its type."""

import re

import numpy as np
import pandas as pd

from rbridge.core.errors import InputError, name_some
from rbridge.core.result import warn
from rbridge.data.factors import spelling_variants
from rbridge.data.readers.numbers import is_missing
from rbridge.data.readers.sheet import Sheet

_CODE = re.compile(r"0\d+|\d{16,}")  # a number would lose the zeros, or digits
_CODE_HEADING = re.compile(r"(?i:subject|patient|participant|host|code|(\b|_)id$)|[a-z]I[Dd]$")
_TRUTH = {"true": True, "false": False}


def _as_text(texts: np.ndarray) -> pd.Series:
    cells = [np.nan if is_missing(text) else text for text in texts]
    if all(text.lower() in _TRUTH for text in cells if isinstance(text, str)):
        cells = [_TRUTH[text.lower()] if isinstance(text, str) else text for text in cells]
    return pd.Series(cells)


def _holds_codes(sheet: Sheet, heading: str, used: np.ndarray) -> bool:
    """Whether reading numbers would merge subjects such as 001 and 1, or 10249.1 and 10249.10."""
    numbers = used & sheet.is_number
    if any(map(_CODE.fullmatch, sheet.texts[numbers])):
        return True
    values = np.fmin(*sheet.readings[:, numbers])
    return bool(_CODE_HEADING.search(heading)) and len(set(values)) < len(values)


def _default_mark(sheet: Sheet, decimal: str | None) -> str | None:
    """For a column that does not show its own decimal mark."""
    used = sheet.used()
    shown = list(sheet.marks_shown(used))
    if decimal is None and len(shown) == 1:
        return shown[0]
    commas = sheet.separator == ";" or any("," in text for text in sheet.texts[used & sheet.is_number])
    return decimal or (None if commas else ".")


def typed_columns(sheet: Sheet, id_column: int, decimal: str | None) -> pd.DataFrame:
    """Every column but the IDs, as numbers, Booleans or text."""
    codes = sheet.codes
    others = [at for at in range(len(sheet.header)) if at != id_column]
    numeric = ~sheet.is_word[codes].any(axis=0) & sheet.is_number[codes].any(axis=0)
    numeric[id_column] = False
    mark = _default_mark(sheet.part(columns=np.flatnonzero(numeric)), decimal)
    columns, messages = {}, []
    for at in others:
        heading, column = sheet.header[at], sheet.part(columns=[at])
        used, words = column.used(), column.is_word[column.codes]
        declared = sheet.declared.get(heading)
        if declared == "numeric" and words.any():
            raise InputError(f"{sheet.name} declares a column numeric, but has {column.name_cell(words)}.")
        columns[heading] = _as_text(sheet.texts[codes[:, at]])
        if declared == "categorical":
            if numeric[at]:
                levels = sorted(set(columns[heading].dropna()), key=lambda text: (len(text), text))
                columns[heading] = pd.Series(pd.Categorical(columns[heading], levels))
        elif numeric[at] and len(column.marks_shown(used)) == 2:
            messages.append(f"{sheet.name} mixes decimal points and commas in {heading!r}, so that column stays text.")
        elif numeric[at] and (declared == "numeric" or not _holds_codes(sheet, heading, used)):
            values = column.values(used, mark)[codes[:, at]]
            whole = np.array_equal(values, values.round()) and np.abs(values).max() < 2**53
            columns[heading] = pd.Series(values.astype(np.int64) if whole else values)
        elif 0 < (used & sheet.is_word).sum() < (used & sheet.is_number).sum():
            messages.append(f"{sheet.name} has {column.name_cell(words)}, so that column stays text.")
        elif variants := spelling_variants([text for text in set(columns[heading]) if isinstance(text, str)]):
            rarest = min(variants, key=sheet.texts[codes[:, at]].tolist().count)
            cell = column.name_cell(sheet.texts[column.codes] == rarest)
            messages.append(f"{sheet.name} has {cell}. To use that column, spell {name_some(sorted(variants))} alike.")
    warn(messages)
    return pd.DataFrame(columns, index=pd.RangeIndex(len(codes)))
