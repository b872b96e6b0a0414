"""The one place where Python values become R values, and back. pandas' types were settled when the input was checked.

| Python                   | R                            | Back as                      |
| ------------------------ | ---------------------------- | ---------------------------- |
| None                     | NULL                         | None                         |
| number, or numeric array | double vector or matrix      | array (one entry for scalar) |
| bool, or Boolean array   | logical                      | array                        |
| str                      | character                    | list of str                  |
| dict                     | named list                   | dict                         |
| list, tuple              | list (character if all text) | list                         |

Integers travel as doubles, because R's integers stop at 2³¹. NaN becomes NA, and NA becomes NaN.
"""

from collections.abc import Mapping
from pickle import PickleBuffer
from typing import Any

import numpy as np

Node = tuple[str, Any, dict[str, Any]]

_NA_INTEGER = np.iinfo(np.int32).min
_NA_REAL = np.uint64(0x7FF80000000007A2).view(np.float64)


def _encode_array(array: np.ndarray) -> Node:
    shape: dict[str, Node] = (
        {"dim": ("integer", np.array(array.shape, np.int32).tobytes(), {})} if array.ndim > 1 else {}
    )
    if array.dtype.kind == "b":
        return "logical", array.astype(np.int32).tobytes("F"), shape
    flat = array.astype(np.float64, order="F", copy=False).ravel("F")
    if np.isnan(flat.min(initial=0)):
        flat = np.where(np.isnan(flat), _NA_REAL, flat)
    return "double", PickleBuffer(flat.data.toreadonly()), shape  # it arrives as bytes, with no copy made here


def encode(value: Any) -> Node:
    if value is None:
        return "null", None, {}
    if isinstance(value, str):
        return "character", [str(value)], {}
    if isinstance(value, Mapping):
        return "list", [encode(item) for item in value.values()], {"names": ("character", list(value), {})}
    if isinstance(value, list | tuple):
        if value and all(isinstance(item, str) for item in value):
            return "character", list(map(str, value)), {}
        return "list", [encode(item) for item in value], {}
    return _encode_array(np.asarray(value))


def decode(node: Node) -> Any:
    kind, payload, attributes = node
    if kind == "list":
        items = [decode(item) for item in payload]
        return dict(zip(decode(attributes["names"]), items, strict=True)) if "names" in attributes else items
    if kind in ("null", "character"):
        return payload
    array = np.frombuffer(payload, dtype=np.float64 if kind == "double" else np.int32)
    missing = np.isnan(array) if kind == "double" else array == _NA_INTEGER
    if missing.any():
        array = np.where(missing, np.nan, array)
    else:
        array = array.astype({"double": np.float64, "integer": np.int64, "logical": np.bool_}[kind])
    return array.reshape(decode(attributes["dim"]), order="F") if "dim" in attributes else array
