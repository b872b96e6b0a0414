"""Objects that R itself saved, read without it."""

import numpy as np
import pandas as pd
import pytest

import rbridge as rb
from tests.support import run_rscript

# phyloseq is not in the runtime; these are its classes' slots.
SAVE = """
counts <- matrix(c(1200L, 40L, 7L, 0L, 5L, 80L), 3, dimnames = list(c("001", "NA", "S3"), c("ASV1", "ASV2")))
ranks <- matrix(c("Bacteria", "Bacteria", "\\u00d6lsenella", NA), 2,
                dimnames = list(colnames(counts), c("Kingdom", "Genus")))
samples <- data.frame(status = factor(c("PD", "HC", "PD"), c("PD", "HC")), age = c(50L, NA, 70L),
                      site = c("a", "b", NA), row.names = rownames(counts))
setClass("otu_table", representation("matrix", taxa_are_rows = "logical"))
setClass("taxonomyTable", representation("matrix"))
setClass("sample_data", representation("data.frame"))
setClass("phyloseq", representation(otu_table = "ANY", tax_table = "ANY", sam_data = "ANY"))
tall <- new("otu_table", t(counts), taxa_are_rows = TRUE)
saveRDS(new("phyloseq", otu_table = tall, tax_table = new("taxonomyTable", ranks),
            sam_data = new("sample_data", samples)), "phyloseq")
saveRDS(new("phyloseq", otu_table = tall, tax_table = NULL, sam_data = NULL), "bare phyloseq")
saveRDS(counts, "matrix")
saveRDS(t(counts) + 0, "turned matrix", compress = "xz", version = 2)
saveRDS(as.data.frame(counts), "data frame", compress = FALSE)
saveRDS(data.frame(sample_id = rownames(counts), counts, row.names = NULL), "ID column")
saveRDS(Matrix::Matrix(counts, sparse = TRUE), "sparse")
write.table(counts, "write.table")
write.csv2(counts, "write.csv2")
saveRDS(ranks, "ranks")
saveRDS(samples, "samples")
saveRDS(unname(counts), "unnamed")
saveRDS(replace(counts, 2, NA), "gap")
saveRDS(list(1), "list")
save(counts, file = "workspace")
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("rds")
    run_rscript(SAVE, path)
    return path


def test_phyloseq(folder):
    study = rb.read(folder / "phyloseq")
    assert study.counts.to_dict("list") == {"ASV1": [1200, 40, 7], "ASV2": [0, 5, 80]}
    assert list(study.counts.index) == ["001", "NA", "S3"]
    assert list(study.metadata["status"].cat.categories) == ["PD", "HC"]
    np.testing.assert_array_equal(study.metadata["age"], [50, np.nan, 70])
    assert study.taxonomy["Genus"].fillna("").tolist() == ["Ölsenella", ""]


@pytest.mark.parametrize(
    "name",
    [
        "bare phyloseq",
        "matrix",
        "turned matrix",
        "data frame",
        "ID column",
        "sparse",
        "write.table",
        "write.csv2",
    ],
)
def test_every_object_gives_the_same_study(folder, name):
    study = rb.read(folder / name, folder / "samples", taxonomy=folder / "ranks")
    expected = rb.read(folder / "phyloseq")
    for part in ("counts", "metadata", "taxonomy"):
        pd.testing.assert_frame_equal(getattr(study, part), getattr(expected, part))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("unnamed", "row and column names"),
        ("gap", "'nan' at"),
        ("list", "no matrix"),
        ("workspace", "saveRDS"),
    ],
)
def test_faults_are_named(folder, name, message):
    with pytest.raises(rb.InputError, match=message):
        rb.read(folder / name)
