"""Reading a candidate's numbers, whether they come as a result, a dict, a table or any other object."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from rbridge.core.errors import InputError, name_some, unknown_name


def read_fields(candidate: Any, known: Sequence[str]) -> dict[str, Any]:
    """The `known` quantities that the candidate offers. A dict may hold nothing else, so no slip goes unchecked."""
    if isinstance(candidate, Mapping):
        for name in candidate:
            if name not in known:
                raise unknown_name("quantity to compare called", name, known)
        offered = dict(candidate)
    elif isinstance(candidate, pd.DataFrame):
        offered = {name: candidate[name] for name in known if name in candidate.columns}
    else:
        offered = {name: getattr(candidate, name, None) for name in known}
    offered = {name: value for name, value in offered.items() if value is not None}
    if not offered:
        raise InputError(f"The candidate has nothing to compare. Give a dict with any of {name_some(known, 12)}.")
    return offered


def as_numbers(values: Any, name: str) -> np.ndarray:
    try:
        return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError(f"The candidate's {name} must be numbers.") from None


def as_number(value: Any, name: str) -> float:
    numbers = as_numbers(value, name)
    if numbers.size != 1:
        raise InputError(f"The candidate's {name} must be one number, not {numbers.size}.")
    return float(numbers.item())


def as_labelled(values: Any, labels: pd.Index, name: str) -> pd.Series:
    """A Series or dict keeps its own labels; anything else must follow the order of `labels`."""
    if isinstance(values, Mapping | pd.Series):
        series = pd.Series(values)
        if not series.index.is_unique:
            raise InputError(f"The candidate's {name} repeats {name_some(series.index[series.index.duplicated()])}.")
        if not isinstance(series.index, pd.RangeIndex) or isinstance(labels, pd.RangeIndex):
            return series
    if np.shape(values) != (len(labels),):
        raise InputError(f"The candidate's {name} needs labels, or {len(labels):,} values in the reference's order.")
    return pd.Series(np.asarray(values), labels)
