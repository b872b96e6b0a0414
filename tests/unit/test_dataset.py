"""Joining, filtering, subsetting and aggregating a study."""

import pickle

import numpy as np
import pandas as pd
import pytest

import rbridge as rb
from rbridge.data.lineages import split_lineage

COUNTS = pd.DataFrame(
    [[10, 0, 5, 1, 0, 4], [20, 2, 0, 0, 0, 8], [1, 0, 0, 0, 2, 0], [30, 0, 5, 3, 0, 2]],
    ["S1", "S2", "S3", "S4"],
    list("abcdef"),
)
METADATA = pd.DataFrame({"age": [50, 61, np.nan, 70]}, COUNTS.index)
LINEAGES = [
    "k__B; p__P; c__C; o__O; f__Lachno; g__Blautia; s__obeum",
    "k__B; p__P; c__C; o__O; f__Lachno; g__Blautia; s__",
    "k__B; p__P; c__C; o__O; f__Lachno; g__",
    "k__B; p__P; c__C; o__O; f__Rumino",
    "k__B; p__P; c__C; o__O; f__Rumino; g__uncultured",
    "k__B; p__P; c__C; o__O; f__Lachno; g__uncultured",
]


@pytest.fixture
def study():
    return rb.Dataset(COUNTS, METADATA[::-1], taxonomy=pd.DataFrame({"Taxon": LINEAGES}, COUNTS.columns))


def test_joined_by_id_with_the_unmatched_listed():
    with pytest.warns(rb.RBridgeWarning, match="'S2'"):
        study = rb.Dataset(COUNTS, METADATA.rename({"S2": "S9"})[::-1])
    assert list(study.counts.index) == list(study.metadata.index) == ["S1", "S3", "S4"]
    assert study.depth.tolist() == [20, 3, 40]
    assert study.dropped["name"].tolist() == ["S2", "S9"]
    assert "1 not in the table" in repr(pickle.loads(pickle.dumps(study)))


@pytest.mark.parametrize("scale", [1, 0.5])
def test_owns_its_data(scale):
    counts, metadata = COUNTS * scale, METADATA.copy()
    study = rb.Dataset(counts, metadata)
    counts.iloc[0, 0] = metadata.iloc[0, 0] = 99
    assert (study.counts.iat[0, 0], study.metadata.iat[0, 0]) == (10 * scale, 50)


def test_filters_samples_then_taxa_and_keeps_depth(study):
    filtered = study.filter(min_depth=20, min_prevalence=1 / 3)
    assert list(filtered.counts.columns) == list(filtered.taxonomy.index) == list("abcdf")
    assert filtered.filter(min_prevalence=1).depth.tolist() == [20, 30, 40]
    assert filtered.dropped.to_numpy().tolist() == [
        ["sample", "S3", "fewer than 20 reads"],
        ["taxon", "e", "in under 33.3333% of samples"],
    ]
    assert study.dropped.empty


def test_subset_by_ids_or_masks(study):
    older = study.subset(study.metadata["age"][::-1] > 60, taxa=["c", "a"])
    assert older.counts.to_dict("list") == {"c": [0, 5], "a": [20, 30]}
    assert older.depth.to_dict() == {"S2": 30, "S4": 40}
    assert older.dropped["name"].tolist() == ["S1", "S3", "b", "d", "e", "f"]
    assert study.subset(study.metadata["age"].astype("Int64") > 60).metadata.equals(older.metadata)
    assert study.subset("S2", np.arange(6) == 0).counts.to_numpy().tolist() == [[20]]


def test_aggregate_keeps_unassigned_and_homonyms_apart(study):
    genera = study.aggregate("genus")
    assert genera.counts.loc["S1"].to_dict() == {
        "Blautia": 10,
        "unclassified Lachno": 5,
        "unclassified Rumino": 1,
        "B;P;C;O;Rumino;uncultured": 0,
        "B;P;C;O;Lachno;uncultured": 4,
    }
    assert genera.has_counts
    assert genera.aggregate("Family").counts.equals(study.aggregate("family").counts)
    assert list(study.aggregate("species").counts)[:2] == ["Blautia obeum", "unclassified Blautia"]
    assert study.subset(taxa=["a"]).aggregate("phylum").depth.equals(study.depth)


@pytest.mark.parametrize(
    "lineage",
    [
        "Bacteria;Firmicutes;NA",
        "d__Bacteria; p__Firmicutes; __",
        "k__Bacteria|p__Firmicutes",
        "D_0__Bacteria;D_1__Firmicutes",
        "Bacteria(100);Firmicutes(98);Firmicutes_unclassified(98);",
        "d:Bacteria(1.00),p:Firmicutes(0.9)",
    ],
)
def test_lineages_of_the_common_tools(lineage):
    assert split_lineage(lineage) == {"Kingdom": "Bacteria", "Phylum": "Firmicutes"}


@pytest.mark.parametrize("whole", [1, 100])
def test_proportions_stay_known_as_such(whole):
    shares = rb.Dataset(COUNTS.div(COUNTS.sum(axis=1), axis=0) * whole)
    assert shares.subset(taxa=["a"]).proportions
    assert not shares.has_counts
    assert not rb.Dataset(COUNTS / 3).proportions


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: rb.Dataset(COUNTS.T, METADATA), "counts.T"),
        (lambda _: rb.Dataset(-COUNTS), "negative"),
        (lambda _: rb.Dataset(COUNTS.rename({"S2": "S1"})), "more than once: 'S1'"),
        (lambda _: rb.Dataset(COUNTS, depth=[1, 99, 99, 99]), "below .* 'S1'"),
        (lambda _: rb.Dataset(COUNTS, taxonomy=LINEAGES), "must be a DataFrame"),
        (lambda study: study.filter(min_depth=1_000_000), "1,000,000 reads: the deepest has 40"),
        (lambda study: study.subset(["S1", "S7"]), "not in the dataset: 'S7'"),
        (lambda study: study.subset([True, False]), "2 entries"),
        (lambda study: study.subset(study.depth < 0), "no samples"),
        (lambda study: study.aggregate("genu"), "Did you mean 'Genus'"),
    ],
)
def test_faults_are_named(study, call, message):
    with pytest.raises(rb.InputError, match=message):
        call(study)
