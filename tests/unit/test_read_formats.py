"""The same study in every format, the field's own files, and the limits on size."""

import gzip
import io
import json
import tracemalloc
import zipfile
from types import SimpleNamespace

import biom
import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import rbridge as rb
from rbridge.data.readers import limits
from tests.support import shared_path

pytestmark = pytest.mark.filterwarnings("error")

SAMPLES = pd.Index(["001", "2", "10249.10", "NA"], name="sample_id")
TAXA = ["Otu1", "Otu2", "Otu3"]
COUNTS = pd.DataFrame([[1200, 0, 3], [40, 5, 0], [7, 80, 0], [1, 0, 0]], SAMPLES, TAXA)
METADATA = pd.DataFrame({"status": ["PD", "HC", "PD", "HC"], "bmi": [22.125, np.nan, 30.0, 19.5]}, SAMPLES)
LINEAGES = ["k__Bacteria; p__Firmicutes; c__Bacilli", "k__Bacteria; p__Firmicutes; c__", "k__Archaea"]
TAXONOMY = pd.DataFrame({"Taxon": LINEAGES}, pd.Index(TAXA, name="Feature ID"))
STACKED = """#mpa_vJan21
clade_name\tA\tB
UNCLASSIFIED\t0\t{rest}
k__Bacteria\t100\t{known}
k__Bacteria|g__Dorea\t100\t{known}
k__Bacteria|g__Dorea|s__Dorea_a\t100\t0
k__Bacteria|g__Dorea|s__Dorea_b\t0\t{known}
k__Bacteria|g__Dorea|s__Dorea_b|t__SGB1\t0\t{known}
"""


def assert_same(study, expected):
    for part in ("counts", "metadata", "taxonomy", "dropped"):
        pd.testing.assert_frame_equal(
            getattr(study, part), getattr(expected, part), obj=part, check_like=part == "metadata"
        )
    pd.testing.assert_series_equal(study.depth, expected.depth)


def biom_table():
    lineages = [{"taxonomy": lineage.split("; ")} for lineage in LINEAGES]
    return biom.Table(
        COUNTS.to_numpy().T,
        TAXA,
        list(SAMPLES),
        lineages,
        METADATA.astype(object).map(str).to_dict("records"),
    )


def hdf5():
    with h5py.File(buffer := io.BytesIO(), "w") as file:
        biom_table().to_hdf5(file, "test")
    return buffer.getvalue()


def archive(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as file:
        for path, content in members.items():
            file.writestr(path, content)
    return buffer.getvalue()


def artifact(path, content):
    return archive({"id/metadata.yaml": "", "id/provenance/artifacts/x/data/a.tsv": "", f"id/data/{path}": content})


def workbook(**sheets):
    with pd.ExcelWriter(buffer := io.BytesIO(), engine="openpyxl") as writer:
        for name, frame in sheets.items():
            frame.to_excel(writer, sheet_name=name, startrow=2, startcol=1)
    return buffer.getvalue()


def mothur(label="0.03", order=("label", "Group", "numOtus", *TAXA)):
    shared = COUNTS.rename_axis("Group").reset_index().assign(label=label, numOtus=3)
    return shared[list(order)].to_csv(sep="\t", index=False).encode()


def saved(content):
    return io.BytesIO(content) if isinstance(content, bytes) else content


def anndata():
    matrix = sparse.csr_matrix(COUNTS.to_numpy(), dtype=np.float32)
    return SimpleNamespace(X=matrix, obs=METADATA, var=TAXONOMY, isbacked=False)


TABLES = {
    "CSV": lambda: COUNTS.to_csv().encode(),
    "Excel": lambda: workbook(counts=COUNTS.T),
    "zipped CSV": lambda: archive({"counts.csv": COUNTS.to_csv(), "__MACOSX/._counts.csv": ""}),
    "mothur": mothur,
    "mothur, rearranged": lambda: mothur(order=("Group", *TAXA, "numOtus", "label")),
    "QIIME 2": lambda: artifact("feature-table.biom", hdf5()),
    "turned DataFrame": lambda: COUNTS.T,
    "DataFrame with an ID column": COUNTS.reset_index,
    "nullable DataFrame": lambda: COUNTS.astype("UInt64"),
    "sparse DataFrame": lambda: COUNTS.astype(pd.SparseDtype(int, 0)),
    "array": COUNTS.to_numpy,
    "sparse matrix": lambda: sparse.coo_matrix(COUNTS.to_numpy()),
}
STUDIES = {
    "BIOM JSON": lambda: biom_table().to_json("test").encode(),
    "BIOM HDF5": hdf5,
    "gzipped BIOM": lambda: gzip.compress(hdf5()),
    "biom Table": biom_table,
    "AnnData": anndata,
}


@pytest.fixture(scope="module")
def expected():
    study = rb.read(COUNTS, METADATA, taxonomy=TAXONOMY)
    assert study.counts.equals(COUNTS)
    assert study.taxonomy.fillna("").to_numpy().tolist() == [
        ["Bacteria", "Firmicutes", "Bacilli"],
        ["Bacteria", "Firmicutes", ""],
        ["Archaea", "", ""],
    ]
    return study


@pytest.mark.parametrize("form", TABLES)
def test_every_table_gives_the_same_study(form, expected):
    taxonomy = artifact("taxonomy.tsv", TAXONOMY.to_csv(sep="\t"))
    assert_same(rb.read(saved(TABLES[form]()), saved(workbook(m=METADATA)), taxonomy=saved(taxonomy)), expected)


@pytest.mark.parametrize("form", STUDIES)
def test_metadata_and_taxonomy_inside_the_table(form, expected):
    assert_same(rb.read(saved(STUDIES[form]())), expected)
    filters = {"min_depth": 10, "min_prevalence": 0.5}
    assert_same(rb.read(saved(STUDIES[form]()), **filters), expected.filter(**filters))
    assert_same(rb.read(saved(STUDIES[form]()), rank="phylum"), expected.aggregate("phylum"))


def test_taxonomy_as_a_column_or_without_a_header(expected):
    tall = COUNTS.T.assign(taxonomy=LINEAGES)
    assert_same(rb.read(tall, METADATA), expected)
    assert_same(rb.read(io.StringIO(tall.to_csv()), METADATA), expected)
    assert_same(rb.read(COUNTS, METADATA, taxonomy=io.StringIO(TAXONOMY.to_csv(sep="\t", header=False))), expected)


def test_sheets_are_chosen_and_never_guessed(tmp_path, expected):
    (path := tmp_path / "study.xlsx").write_bytes(workbook(Samples=METADATA, Counts=COUNTS))
    sheets = {"table": "Counts", "metadata": "Samples"}
    assert_same(rb.read(path, path, taxonomy=TAXONOMY, sheets=sheets), expected)
    with pytest.raises(rb.InputError, match=r"'Samples', 'Counts'. Choose with sheets="):
        rb.read(path)
    with pytest.raises(rb.InputError, match="Did you mean 'Counts'"):
        rb.read(path, sheets={"table": "count"})


def test_text_in_a_workbook_is_not_taken_for_a_fraction():
    with pytest.raises(rb.InputError, match=r"'1.200'.*decimal="):
        rb.read(saved(workbook(counts=COUNTS.astype(object).mask(COUNTS == 1200, "1.200"))))
    assert rb.read(saved(workbook(counts=COUNTS / 1000)), decimal=",").counts.iat[0, 0] == 1.2


@pytest.mark.parametrize(("heading", "rows"), [("index", None), ("Unnamed: 0", None), ("sample", [9, 2, 4, 7])])
def test_a_column_of_numeric_ids_is_no_taxon(heading, rows):
    counts = COUNTS.set_axis([101, 102, 103, 104])
    table = counts.reset_index(names=heading)
    assert rb.read(table.set_axis(rows or table.index)).counts.equals(counts)


def test_row_numbers_that_r_headed_x_are_no_taxon():
    rows = "".join(f"s{row},{row},{row * row},7\n" for row in range(1, 7))
    with pytest.warns(rb.RBridgeWarning, match="'X'"):
        assert list(rb.read(io.StringIO(f"sample_id,X,a,b\n{rows}")).counts) == ["a", "b"]
    assert list(rb.read(io.StringIO(f"sample_id,a,X,b\n{rows}")).counts) == ["a", "X", "b"]


def test_numeric_ids_in_memory_meet_text_ids_in_a_file():
    study = rb.read(COUNTS.set_axis([4, 3, 2, 1]), io.StringIO("id,age\n1,10\n2,20\n3,30\n4,40\n"))
    assert study.metadata["age"].to_dict() == {4: 40, 3: 30, 2: 20, 1: 10}
    with pytest.raises(rb.InputError, match="match none"):
        rb.read(COUNTS.set_axis(list("1234")), METADATA.reset_index(drop=True))


@pytest.mark.parametrize("known", [100, 62.5])
def test_stacked_ranks_give_one_rank_of_proportions(known):
    text = STACKED.format(known=known, rest=100 - known)
    study = rb.read(io.StringIO(text))
    assert study.taxonomy["Species"].tolist()[1:] == ["Dorea_a", "Dorea_b"]
    assert study.counts.sum(axis=1).tolist() == study.depth.tolist() == [100, 100]
    assert study.proportions
    assert not study.has_counts
    assert len(study.dropped) == 3
    assert list(rb.read(io.StringIO(text), rank="genus").counts) == ["UNCLASSIFIED", "k__Bacteria|g__Dorea"]
    with pytest.raises(rb.InputError, match="holds proportions"):
        rb.read(io.StringIO(text), min_depth=1000)


def test_reads_left_at_a_higher_rank_are_not_stacked_ranks():
    counts = COUNTS.set_axis(["Bacteria;Firmicutes", "Bacteria;Firmicutes;Bacilli", "Bacteria"], axis=1)
    assert rb.read(counts).counts.equals(counts)


def test_a_large_sparse_table_is_filtered_before_it_is_dense():
    rows = np.arange(20_000)
    matrix = sparse.csr_array((np.ones(40_000), (np.tile(rows, 2), np.append(rows + 1, 0 * rows))))
    with pytest.raises(rb.InputError, match=r"400,020,000 cells.*min_prevalence"):
        rb.read(matrix)
    tracemalloc.start()
    study = rb.read(matrix, min_prevalence=0.1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (study.counts.shape, study.depth.max(), len(study.dropped)) == ((20_000, 1), 2, 20_000)
    assert peak < 100e6


@pytest.mark.parametrize("pack", [bytes, gzip.compress, lambda data: artifact("feature-table.biom", data)])
def test_files_that_expand_past_the_limit_are_refused(pack, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 10_000)
    with pytest.raises(rb.InputError, match="limit of 10,000 bytes"):
        rb.read(saved(pack(b"0," * 10_000)))


def test_huge_declared_shapes_are_refused():
    content = json.loads(biom_table().to_json("test")) | {"shape": [10**10, 4]}
    with h5py.File(shaped := io.BytesIO(hdf5()), "r+") as file:
        file.attrs["shape"] = [3, 10**10]
    with h5py.File(filled := io.BytesIO(hdf5()), "r+") as file:
        file.create_dataset("observation/metadata/x", (10**10,), "f8", chunks=True)
    huge = sparse.coo_array((10**10, 4))
    lines = b"0," * 6_000_000, b"0\n" * 6_000_000
    for table in (json.dumps(content).encode(), shaped.getvalue(), filled.getvalue(), huge, *lines):
        with pytest.raises(rb.InputError, match="limit"):
            rb.read(saved(table))


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (["absent.csv"], {}, "absent.csv: No such file"),
        ([42], {}, "not int"),
        ([COUNTS.where(COUNTS > 0).astype("Sparse[float]")], {}, "'nan' at sample '001'"),
        ([COUNTS, 42], {}, "metadata must be a file or a DataFrame"),
        ([COUNTS], {"samples": "row"}, "Did you mean 'rows'"),
        ([COUNTS], {"decimal": ";"}, "decimal mark"),
        ([COUNTS], {"sheets": "Counts"}, "must be a dict"),
        ([COUNTS], {"min_prevalence": 20}, "from 0 to 1"),
        ([COUNTS], {"rank": "genus"}, "needs a taxonomy"),
        ([COUNTS.to_numpy().T, METADATA], {}, 'samples="columns"'),
        ([mothur(["0.03", "0.03", "0.05", "0.05"])], {}, "several labels"),
        ([artifact("tree.nwk", "")], {}, "not a QIIME 2 feature table.*tree.nwk"),
        ([hdf5()[:2000]], {}, "Cannot read"),
    ],
)
def test_faults_are_named(arguments, options, message):
    with pytest.raises(rb.InputError, match=message):
        rb.read(*map(saved, arguments), **options)


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("biom1_json_tengeler.biom", (27, 151)),
        ("biom21_hdf5_moving_pictures.biom", (34, 759)),
        ("biom_tsv_consensus_lineage.txt", (12, 99)),
        ("qiime2_table.qza", (34, 770)),
        ("mothur_baxter.shared", (490, 335)),
        ("dada2_seqtab.nochim.rds", (20, 232)),
        ("metaphlan3_merged.txt", (6, 16)),
        ("phyloseq_ps.rds", (360, 389)),
    ],
)
def test_files_as_their_tools_wrote_them(name, shape):
    study = rb.read(shared_path(f"data/formats/{name}"))
    assert study.counts.shape == shape
    assert study.has_counts != study.proportions == name.startswith("metaphlan")


def test_a_real_study_from_mothur_and_from_csv():
    metadata = shared_path("data/crc_baxter/metadata.csv")
    paths = ("data/formats/mothur_baxter.shared", "data/crc_baxter/counts.csv.gz")
    first, second = (rb.read(shared_path(path), metadata) for path in paths)
    assert first.counts.equals(second.counts)
    assert first.metadata.equals(second.metadata)


def test_real_variants_add_up_to_the_published_genera():
    folder = shared_path("data/pd_hillburns")
    ours = rb.read(folder / "counts.csv.gz", taxonomy=folder / "taxonomy.csv.gz", rank="genus")
    lineages = ours.taxonomy.fillna("NA").agg(";".join, axis=1)
    theirs = rb.read(folder / "counts_genus.csv.gz").counts
    np.testing.assert_array_equal(ours.counts, theirs[lineages])
