"""Tables and columns from whatever users pass, lined up by sample."""

import numpy as np
import pandas as pd
import pytest

from rbridge import InputError
from rbridge.data.tables import abundance_table, align, numeric_column, numeric_table

SAMPLES = pd.Index(["a", "b", "c"])


@pytest.mark.parametrize("dtype", ["uint64", "Int64", "int64[pyarrow]", "object", "category", "string"])
def test_numbers_stay_numbers(dtype):
    table = numeric_table(pd.DataFrame({"x": [1, 2**40, 3]}, SAMPLES).astype(dtype), "X")
    assert table["x"].to_dict() == {"a": 1.0, "b": 2.0**40, "c": 3.0}


@pytest.mark.parametrize("cell", [np.nan, pd.NA, np.inf, "many", -1])
def test_a_wrong_cell_is_named(cell):
    with pytest.raises(InputError, match="sample 'b', column 'x'"):
        abundance_table(pd.DataFrame({"x": [1, cell, 3]}, SAMPLES))


@pytest.mark.parametrize(
    "values",
    [
        None,
        5,
        "counts.csv",
        np.ones((2, 2, 2)),
        np.ones((0, 3)),
        np.ones((2, 2)) * 1j,
        pd.DataFrame({"day": pd.to_datetime(["2020-01-01"])}),
    ],
)
def test_what_is_no_table_of_numbers_is_refused(values):
    with pytest.raises(InputError):
        numeric_table(values, "X")


def test_matched_by_id_where_there_are_ids_and_otherwise_by_position():
    assert align(pd.Series({"c": 3, "z": 0, "a": 1, "b": 2}), SAMPLES, "y").tolist() == [1, 2, 3]
    assert align([3, 2, 1], SAMPLES, "y").to_dict() == {"a": 3, "b": 2, "c": 1}
    assert numeric_column(np.array([[3], [2], [1]]), SAMPLES, "offset").tolist() == [3, 2, 1]


@pytest.mark.parametrize(
    ("values", "samples", "message"),
    [
        (pd.Series({"a": 1, "b": 2}), SAMPLES, "no entry for these samples: 'c'"),
        (pd.Series([1, 2, 3, 4], list("abcc")), SAMPLES, "more than once: 'c'"),
        ([1, 2], SAMPLES, "2 entries, but there are 3"),
        ("age", SAMPLES, "one value for each sample"),
        ([[1, 2], [3], 4], SAMPLES, "one value for each sample"),
        (pd.Series([1, 2, 3], [2, 0, 1]), pd.RangeIndex(3), "another order"),
    ],
)
def test_what_cannot_be_lined_up_is_refused(values, samples, message):
    with pytest.raises(InputError, match=message):
        align(values, samples, "y")
