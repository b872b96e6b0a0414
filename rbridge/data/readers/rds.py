"""R's saved objects, without R: a matrix (as from DADA2), a data frame, a dgCMatrix or a phyloseq object."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rbridge.core.errors import InputError
from rbridge.data.readers.table import Table, sparse_values


def _matrix(values: Any, attributes: Mapping[str, Any], name: str) -> pd.DataFrame:
    labels = attributes.get("dimnames") or [None]
    labels = list(labels.values() if isinstance(labels, Mapping) else labels)
    if len(labels) != 2 or any(axis is None for axis in labels):
        raise InputError(f"The matrix in {name} needs row and column names.")
    cells: Any = np.ma.asarray(getattr(values, "data", None) if hasattr(values, "dims") else values)
    cells = cells.astype(float).filled(np.nan) if np.ma.is_masked(cells) else cells.data
    rows, columns = (axis.tolist() for axis in labels)
    return pd.DataFrame(cells.reshape(len(rows), len(columns), order="F"), rows, columns)


def _data_frame(columns: Any, attributes: Mapping[str, Any]) -> pd.DataFrame:
    """With the dtypes that a text file would give."""
    from rdata.conversion import dataframe_constructor

    frame = dataframe_constructor(columns, attributes)
    plain = {
        str(heading): column.array
        if isinstance(column.dtype, pd.CategoricalDtype)
        else column.to_numpy(dtype=object, na_value=np.nan).tolist()
        for heading, column in frame.items()
    }
    return pd.DataFrame(plain, None if isinstance(frame.index, pd.RangeIndex) else frame.index.tolist())


def _sparse(matrix: Any, name: str) -> Table:
    from scipy.sparse import csc_array

    values = sparse_values(csc_array((matrix.x, matrix.i, matrix.p), shape=tuple(matrix.Dim)), name)
    return Table(name, values, *(pd.Index(axis.tolist()) for axis in matrix.Dimnames))


def _constructors(name: str) -> dict[Any, Any]:
    from rdata.conversion import DEFAULT_CLASS_MAP

    def otu_table(values: Any, attributes: Mapping[str, Any]) -> Table:
        frame = _matrix(values, attributes, name)
        frame = frame.T if attributes["taxa_are_rows"][0] else frame
        return Table(name, frame.to_numpy(dtype=np.float64), frame.index, frame.columns, samples="rows")

    def phyloseq(slots: Any, _: Any) -> Table:
        notes = [slot if isinstance(slot, pd.DataFrame) else None for slot in (slots.sam_data, slots.tax_table)]
        return replace(slots.otu_table, row_notes=notes[0], column_notes=notes[1])

    return {
        **DEFAULT_CLASS_MAP,
        "data.frame": _data_frame,
        "sample_data": _data_frame,
        "taxonomyTable": lambda values, attributes: _matrix(values, attributes, name),
        "dgCMatrix": lambda matrix, _: _sparse(matrix, name),
        "otu_table": otu_table,
        "phyloseq": phyloseq,
    }


def read_rds(data: bytes, name: str) -> Table | pd.DataFrame:
    import rdata

    if data.startswith(b"RDX"):
        raise InputError(f"{name} is an R workspace. Save the one object with saveRDS() instead of save().")
    with warnings.catch_warnings(action="ignore"):  # about classes that are of no use here, such as trees
        parsed = rdata.parser.parse_data(data, extension=".rds")
        encoding = parsed.extra.encoding or "utf-8"
        converter = rdata.conversion.SimpleConverter(_constructors(name), default_encoding=encoding)
        content = converter.convert(parsed)
        if isinstance(content, Table | pd.DataFrame):
            return content
        attributes = rdata.conversion.convert_attrs(parsed.object, converter.convert)
    if "dim" not in attributes:
        raise InputError(f"{name} holds no matrix, data frame or phyloseq object.")
    return _matrix(content, attributes, name)


def read_workspace(data: bytes, name: str) -> dict[str, Any]:
    """The objects of a file from R's save(), by name. Matrices become DataFrames."""
    import rdata

    converter = rdata.conversion.SimpleConverter(_constructors(name), default_encoding="utf-8")
    objects, pair = {}, rdata.parser.parse_data(data, extension=".rda").object
    while pair.tag is not None:
        label, (value, pair) = converter.convert(pair.tag), pair.value
        content, attributes = converter.convert(value), rdata.conversion.convert_attrs(value, converter.convert)
        objects[str(label)] = _matrix(content, attributes, name) if "dim" in attributes else content
    return objects
