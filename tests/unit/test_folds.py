"""Folds are stratified, keep groups whole, and say when they are impossible."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rbridge import InputError
from rbridge.data.folds import make_folds
from rbridge.data.outcome import read_outcome


def folds_for(y, folds, **options):
    samples = pd.Index([f"S{number}" for number in range(len(y))])
    return make_folds(folds, read_outcome(y, samples), samples, **options)


@given(st.integers(5, 30), st.integers(5, 30), st.integers(2, 5), st.integers(0, 99))
def test_folds_are_even_in_size_and_in_each_class(cases, controls, n_folds, seed):
    y = np.repeat([1, 0], [cases, controls])
    (folds,) = folds_for(y, n_folds, seed=seed)
    for part in (folds, folds[y == 0], folds[y == 1]):
        assert np.ptp(np.bincount(part, minlength=n_folds)) <= 1


@given(st.lists(st.integers(1, 6), min_size=10, max_size=20), st.integers(2, 5))
def test_groups_stay_whole_and_every_fold_has_both_classes(sizes, n_folds):
    groups = np.repeat(np.arange(len(sizes)), sizes)
    (folds,) = folds_for(groups % 2, n_folds, groups=groups)
    assert len(set(zip(groups, folds, strict=True))) == len(sizes)
    assert len(set(zip(groups % 2, folds, strict=True))) == 2 * n_folds


def test_seeds_and_repeats():
    first, again, other = (folds_for(np.arange(20.0), 4, repeats=2, seed=seed) for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    assert not np.array_equal(*first)


def test_leave_one_out_and_given_labels():
    y = [0, 1, 0, 1]
    assert folds_for(y, "loo").tolist() == [[0, 1, 2, 3]]
    assert folds_for(y, "loo", groups=list("bbaa")).tolist() == [[1, 1, 0, 0]]
    assert folds_for(y, pd.Series({"S3": 9, "S2": 9, "S1": 5, "S0": 5})).tolist() == [[0, 0, 1, 1]]
    assert folds_for(y, [[1, 1, 2, 2], [1, 2, 2, 1]]).tolist() == [[0, 0, 1, 1], [0, 1, 1, 0]]


@pytest.mark.parametrize(
    ("folds", "options", "message"),
    [
        (10, {}, "Class '1' has only 2 samples, so at most 2 folds"),
        (2, {"groups": list("aabcde")}, "no cross-validation"),
        (2, {"groups": ["a", None, *"bcde"]}, "missing for samples 'S1'"),
        (1, {}, "at least 2"),
        ("lo", {}, "loo"),
        ([1] * 6, {}, "one fold"),
        ([1, 1, 2, 2, 3, 3], {}, "every sample of class '1'"),
        ([1, 2] * 3, {"groups": list("aabbcc")}, "splits a group"),
    ],
)
def test_faults_are_named(folds, options, message):
    with pytest.raises(InputError, match=message):
        folds_for([1, 1, 0, 0, 0, 0], folds, **options)
