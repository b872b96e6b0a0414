"""The one place where Python values become R values, and back.

| Python                             | R                              | Back as                      |
| ---------------------------------- | ------------------------------ | ---------------------------- |
| None                               | NULL                           | None                         |
| number, or numeric array or Series | double vector or matrix        | array (one entry for scalar) |
| bool, or Boolean array or Series   | logical                        | array                        |
| Categorical                        | factor, in the same order      | its 1-based codes            |
| str, or array or Series of text    | character                      | list of str                  |
| bytes                              | raw                            | bytes                        |
| dict, DataFrame                    | named list, data.frame         | dict                         |
| list, tuple                        | list (character if all text)   | list                         |

Integers travel as doubles, because R's integers stop at 2³¹. Missing values become NA, and NA becomes NaN.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

Node = tuple[str, Any, dict[str, Any]]

_NA_INTEGER = np.iinfo(np.int32).min
_NA_REAL = np.uint64(0x7FF80000000007A2).view(np.float64)


def _integers(values: Any, kind: str = "integer", **attributes: Node) -> Node:
    return kind, np.asarray(values, dtype=np.int32).tobytes("F"), attributes


def _text(values: Any) -> Node:
    return "character", [None if pd.isna(value) else str(value) for value in values], {}


def _encode_array(array: np.ndarray) -> Node:
    shape = {"dim": _integers(array.shape)} if array.ndim > 1 else {}
    if array.dtype.kind == "b":
        return _integers(array, "logical", **shape)
    if array.dtype.kind in "iuf":
        array = array.astype(np.float64, copy=False)
        missing = np.isnan(array)
        return "double", (np.where(missing, _NA_REAL, array) if missing.any() else array).tobytes("F"), shape
    return _text(array.ravel())


def _encode_column(column: pd.Series) -> Node:
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes = column.cat.codes.to_numpy(dtype=np.int32)
        classes = ["ordered", "factor"] if column.cat.ordered else ["factor"]
        attributes = {"levels": _text(column.cat.categories), "class": _text(classes)}
        return _integers(np.where(codes < 0, _NA_INTEGER, codes + 1), "integer", **attributes)
    if pd.api.types.is_bool_dtype(column.dtype):
        return _integers(column.astype("Int32").fillna(_NA_INTEGER), "logical")
    if pd.api.types.is_numeric_dtype(column.dtype):
        return _encode_array(column.to_numpy(dtype=np.float64, na_value=np.nan))
    return _text(column)


def encode(value: Any) -> Node:
    if value is None:
        return "null", None, {}
    if isinstance(value, bytes):
        return "raw", value, {}
    if isinstance(value, str):
        return "character", [value], {}
    if isinstance(value, pd.DataFrame):
        frame = {"class": _text(["data.frame"]), "row.names": _integers([_NA_INTEGER, -len(value)])}
        columns = [_encode_column(column) for _, column in value.items()]
        return "list", columns, {"names": _text(value.columns), **frame}
    if isinstance(value, pd.Series | pd.Categorical):
        return _encode_column(pd.Series(value))
    if isinstance(value, Mapping):
        return "list", [encode(item) for item in value.values()], {"names": _text(value)}
    if isinstance(value, list | tuple):
        if value and all(isinstance(item, str) for item in value):
            return _text(value)
        return "list", [encode(item) for item in value], {}
    return _encode_array(np.asarray(value))


def decode(node: Node) -> Any:
    kind, payload, attributes = node
    if kind == "list":
        items = [decode(item) for item in payload]
        return dict(zip(decode(attributes["names"]), items, strict=True)) if "names" in attributes else items
    if kind in ("null", "character", "raw"):
        return payload
    array = np.frombuffer(payload, dtype=np.float64 if kind == "double" else np.int32)
    missing = np.isnan(array) if kind == "double" else array == _NA_INTEGER
    if missing.any():
        array = np.where(missing, np.nan, array)
    else:
        array = array.astype({"double": np.float64, "integer": np.int64, "logical": np.bool_}[kind])
    return array.reshape(decode(attributes["dim"]), order="F") if "dim" in attributes else array
