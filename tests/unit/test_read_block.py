"""The quick way through a text table gives what reading it cell by cell gives."""

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rbridge as rb
from rbridge.data.readers import block
from rbridge.data.readers.delimited import read_delimited
from rbridge.data.readers.layout import sheet_table

COUNTS = pd.DataFrame(np.random.default_rng(0).poisson(1.0, (60, 50)) ** 4).add_prefix("ASV").add_prefix("S", axis=0)
CELLS = [
    *("", " ", "NA", "nan", "inf", "True", "-1", "-0", "+3", " 4 ", "007", "1_0", "0x1", "1e5", "1e999", "5.", ".5"),
    *("1.200", "1,200", '"1,200"', "1 200", "12.5", "12,5", '"7"', '"7', "3000000000", "9" * 25, "7\0", "#", "٣"),
    *("Total", "id", "taxonomy", "taxid", "Genus", "numOtus", "S1", "Ölsenella", '"a,b"', "k__B;p__x", "1\n2", "1,2"),
]


def by_cell(data, name, decimal):
    return sheet_table(read_delimited(data, name), decimal)


def outcome(read, data, decimal=None):
    try:
        table = read(data, "The file", decimal)
    except rb.InputError as error:
        return str(error)
    values = np.nan_to_num(table.values, nan=-1).tolist()
    return values, table.rows.tolist(), table.columns.tolist(), table.row_notes.to_csv(), table.corner


@pytest.mark.parametrize(
    "text",
    [
        COUNTS.to_csv(),
        COUNTS.to_csv(lineterminator="\r\n") + "\r\n",
        COUNTS.to_csv(quoting=2),
        COUNTS.to_csv(sep=" ", index_label=False),
        COUNTS.reset_index(names="sample").to_csv(sep=";").rstrip(),
        (COUNTS / 7).to_csv(sep="\t"),
        (COUNTS * 1e9).to_csv(sep="\t", float_format="%.3e"),
        "# Constructed from biom file\n" + COUNTS.T.assign(taxonomy="k__B; p__Ö").to_csv(sep="\t"),
        pd.DataFrame({"label": 0.03, "Group": range(60), "numOtus": 50}, COUNTS.index).join(COUNTS).to_csv(index=False),
    ],
    ids=["pandas", "Windows", "quoted", "write.table", "row numbers", "shares", "exponents", "BIOM", "mothur"],
)
def test_the_tools_own_tables_take_the_quick_way(text):
    for encoding in ("utf-8", "utf-8-sig", "cp1252"):
        assert outcome(block._read_around_block, text.encode(encoding)) == outcome(by_cell, text.encode(encoding))


@settings(max_examples=400)
@given(
    st.lists(st.tuples(st.integers(0, 4), st.integers(0, 7), st.sampled_from(CELLS)), max_size=2),
    st.sampled_from("\t,; "),
    st.sampled_from([None, None, ".", ","]),
    st.sampled_from(["", "", "# a remark\n", "Table 1, in full\n\n"]),
)
def test_odd_cells_change_nothing(edits, separator, decimal, title):
    rows = [["sample", *"abcdefg"], *([f"S{row}", *map(str, range(row, row + 7))] for row in range(4))]
    for row, column, cell in edits:
        rows[row][column] = cell
    data = (title + "\n".join(map(separator.join, rows))).encode()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(block, "_LEAST_CELLS", 1)
        assert outcome(block.text_table, data, decimal) == outcome(by_cell, data, decimal)


def test_fractions_late_in_a_long_file_are_exact(monkeypatch):
    monkeypatch.setattr(block, "_CHUNK", 200)
    table = COUNTS.astype(object)
    table.iloc[-1] = np.random.default_rng(1).random(50) * 1e-4
    np.testing.assert_array_equal(rb.read(io.StringIO(table.to_csv())).counts, table.astype(float))


def test_a_long_row_does_not_make_up_for_a_short_one():
    lines = COUNTS.to_csv().splitlines()
    lines[5], lines[6] = lines[5] + ",1", lines[6].rpartition(",")[0]
    with pytest.raises(rb.InputError, match="52 cells in line 6"):
        rb.read(io.StringIO("\n".join(lines)))
