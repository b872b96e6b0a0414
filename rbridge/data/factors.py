"""Deciding whether a column is a number or a factor, and in what order its levels stand."""

from collections import defaultdict
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from rbridge.core.errors import InputError, name_some

_FEW_CLASSES = 5


def is_numeric(column: pd.Series) -> bool:
    """True and False are classes, not numbers."""
    if column.dtype == object:
        return pd.api.types.infer_dtype(column) in ("integer", "floating", "mixed-integer-float", "decimal")
    return pd.api.types.is_numeric_dtype(column.dtype) and not pd.api.types.is_bool_dtype(column.dtype)


def spelling_variants(levels: list[str]) -> list[str]:
    """The first levels that differ only in case, spaces, the width of letters or a final period."""
    spellings = defaultdict(list)
    for level in levels:
        spellings[" ".join(normalize("NFKC", level).split()).removesuffix(".").casefold()].append(level)
    return next((variants for variants in spellings.values() if len(variants) > 1), [])


def _check_spelling(levels: list[str], name: str) -> None:
    if variants := spelling_variants(levels):
        raise InputError(
            f"{name} has values that differ only in case or spaces or a period: {name_some(variants)}. Spell "
            "them alike, or make the column a pandas Categorical if they really are different classes."
        )


def _check_not_numbers(levels: list[str], name: str) -> None:
    if len(levels) <= _FEW_CLASSES:
        return
    numbers = pd.to_numeric(pd.Series(levels, dtype=object).str.replace(",", "."), errors="coerce")
    words = [level for level, number in zip(levels, numbers, strict=True) if pd.isna(number)]
    if len(levels) - len(words) > max(_FEW_CLASSES, 2 * len(words)):
        culprits = f"these cells are not: {name_some(words)}" if words else "is stored as text"
        raise InputError(
            f"{name} looks like numbers, but {culprits}. Make the column numeric, leaving unknown values "
            "empty, or make it a pandas Categorical if the values are classes."
        )


def factorize(column: pd.Series, name: str, *, identifiers: bool = False) -> tuple[np.ndarray, list[Any]]:
    """The codes and levels of `as_factor`, for a column that is not a Categorical."""
    codes, found = column.array.factorize()
    levels = [level.item() if isinstance(level, np.generic) else level for level in found]
    keys = levels
    if any(isinstance(level, str) for level in levels):
        texts = [str(level) for level in levels]
        if not identifiers:
            _check_spelling(texts, name)
            _check_not_numbers(texts, name)
        keys = [(text.casefold(), text.swapcase()) for text in texts]
    order = sorted(range(len(levels)), key=keys.__getitem__)
    return np.append(np.argsort(order), -1)[codes], [levels[i] for i in order]


def as_factor(column: pd.Series, name: str, *, identifiers: bool = False) -> pd.Categorical:
    """The column with the levels that occur. Missing values stay missing.

    A Categorical keeps its order. Other levels are sorted, text without regard to case, as R does in most
    locales. Text that looks like a slip is refused, unless it holds `identifiers` such as subject codes.
    """
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.array.remove_unused_categories()
    return pd.Categorical.from_codes(*factorize(column, name, identifiers=identifiers))
