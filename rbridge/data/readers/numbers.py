"""Numbers as people write them: 1234.5, 1,234.5, 1.234,5 and 1 234,5."""

import math
import re

MARKS = (".", ",")
_GROUP_SPACES = " \u00a0\u202f\u2009'\u2019"
_MISSING = re.compile(r"|NA|<NA>|(?i:n/a|nan|null|#n/a|#(div/0|value|ref|num|null)!|#name\?)")
_MISSING_NUMBER = re.compile(
    rf"{_MISSING.pattern}|[-\u2013\u2014.?]+|n\.?[ad]\.?|unknown|missing(:.*)?"
    r"|not (applicable|available|collected|provided)",
    re.IGNORECASE,
)
_PLAIN_FRACTION = re.compile(r"\d+\.\d{4,}(?:[eE][-+]?\d+)?")  # most cells of a table of proportions
_MAY_BE_NUMBER = re.compile(r"[-+−.,]*\d")


def _pattern(mark: str, grouper: str) -> re.Pattern[str]:
    whole = rf"\d+|[1-9]\d{{0,2}}([{grouper}{_GROUP_SPACES}])\d{{3}}(?:\1\d{{3}})*"
    return re.compile(rf"[-+−]?(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?")


def _plain(mark: str, grouper: str) -> dict[int, str | None]:
    return str.maketrans({mark: ".", "−": "-", **dict.fromkeys(grouper + _GROUP_SPACES)})


_CONVENTIONS = [(_pattern(*marks), _plain(*marks)) for marks in (MARKS, MARKS[::-1])]


def readings(text: str) -> list[float]:
    """The value with a decimal point and with a decimal comma; NaN where that is no number."""
    if text.isdecimal():
        return [float(text)] * 2
    if _PLAIN_FRACTION.fullmatch(text):
        return [float(text), math.nan]
    if not _MAY_BE_NUMBER.match(text):
        return [math.nan] * 2
    return [float(text.translate(plain)) if form.fullmatch(text) else math.nan for form, plain in _CONVENTIONS]


def is_number(text: str) -> bool:
    return not all(map(math.isnan, readings(text)))


def is_missing(text: str) -> bool:
    """Whether the text means "no value" in any column. "None" and "unknown" may be classes."""
    return bool(_MISSING.fullmatch(text))


def is_missing_number(text: str) -> bool:
    """Whether the text means "no value" among numbers."""
    return bool(_MISSING_NUMBER.fullmatch(text))
