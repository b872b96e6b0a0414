"""The permutation null: what moves, what is kept, and how often it errs."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rbridge as rb
from rbridge.data.outcome import read_outcome
from rbridge.screening.exchange import plan_exchange
from rbridge.screening.pooling import pooled_p_values, standard_scores
from tests.simulated import confounded_study, count_study


def shuffles(values, covariate=None, count=50, **groups):
    outcome, ones = read_outcome(values, pd.RangeIndex(len(values))), np.ones(len(values))
    covariates = np.column_stack([ones] if covariate is None else [ones, covariate])
    return outcome.values[plan_exchange(outcome, covariates, [ones], groups, seed=0).orders(range(1, count + 1))]


@given(st.integers(0, 2**32))
def test_subjects_move_whole_and_stay_in_their_site(seed):
    rng = np.random.default_rng(seed)
    subject = rng.permutation(np.repeat(np.arange(24), rng.integers(2, 5, 24)))
    status, site = subject % 2, subject // 8
    drawn = pd.DataFrame(shuffles(status, subject=subject, site=site).T).groupby(subject)
    assert (drawn.nunique() == 1).all(axis=None)
    assert (drawn.first().groupby(np.arange(24) // 8).sum() == 4).all(axis=None)
    assert drawn.first().T.drop_duplicates().shape[0] > 40


def test_samples_move_within_the_factor_that_says_most_about_the_outcome():
    rng = np.random.default_rng(0)
    family, plate = np.arange(60) // 3, rng.integers(4, size=60)
    values = 10.0 * family + rng.random(60)
    drawn = shuffles(values, plate=plate, family=family)
    assert (drawn // 10 == family).all()
    assert (drawn != values).mean() > 0.5


def test_without_covariates_every_order_is_equally_likely():
    drawn = shuffles(np.arange(4.0), count=4800)
    frequencies = [(drawn == order).all(axis=1).sum() for order in itertools.permutations(range(4))]
    assert 150 < min(frequencies) <= max(frequencies) < 250


@pytest.mark.parametrize("cuts", [None, [0], [-1, 1]])
def test_a_shuffled_outcome_is_as_confounded_as_the_real_one(cuts):
    rng = np.random.default_rng(0)
    age = rng.normal(size=300)
    values = age + rng.normal(size=300)
    values = values if cuts is None else np.array(list("abc"))[np.digitize(values, cuts)]
    real = read_outcome(values, pd.RangeIndex(300)).values
    correlations = np.corrcoef([age, real, *shuffles(values, age)])
    assert correlations[0, 2:].mean() == pytest.approx(correlations[0, 1], abs=0.03)
    assert correlations[1, 2:].max() < 0.7


def test_scores_leave_their_own_row_out():
    statistics = np.random.default_rng(0).chisquare(2, (30, 3))
    others = np.cbrt(statistics[1:])
    expected = (np.cbrt(statistics[0]) - others.mean(axis=0)) / others.std(axis=0, ddof=1)
    np.testing.assert_allclose(standard_scores(statistics)[0], expected)


def test_pooled_p_values_are_valid_in_the_tail_and_beyond_it():
    rng = np.random.default_rng(0)
    scales, smallest = rng.lognormal(0, 1, 20), []
    for _ in range(2000):
        scores = standard_scores(scales * rng.chisquare(2, (101, 20)))
        smallest.append(20 * pooled_p_values(scores[0], scores[1:]).min())
    for level, least in ((0.2, 0.1), (0.05, 0.02), (0.005, 0)):  # 100 permutations cannot resolve the last
        assert least <= np.mean(np.array(smallest) < level) <= level + 2 * np.sqrt(level / 2000)


@pytest.mark.parametrize(
    ("study", "covariates"),
    [
        (lambda seed: confounded_study(seed, 100, 20), "age"),
        (lambda seed: count_study(seed, 40, 5, per_subject=4), "(1 | subject)"),
    ],
)
def test_false_alarms_are_rare_where_the_chi_square_test_raises_many(study, covariates):
    alarms = [
        (
            rb.screen(study(seed), "status", covariates=covariates, model="nb", permutations=40, n_jobs=1).table[
                ["q_chi2", "q_value"]
            ]
            < 0.05
        ).any()
        for seed in range(60)
    ]
    chi_square, calibrated = np.sum(alarms, axis=0)
    assert calibrated <= 5
    assert calibrated < chi_square


def test_a_signal_that_swells_the_depth_is_not_taken_for_depth():
    data = count_study(1, 80, 6, effects=[3.5])
    table = rb.screen(rb.Dataset(data.counts + 1, data.metadata), "status", model="nb").table
    assert table.at["t0", "q_value"] < 0.01


def test_three_subjects_a_side_cannot_give_a_discovery():
    data = count_study(0, 60, 4, per_subject=10, effects=[3.0])
    assert rb.screen(data, "status", covariates="(1 | subject)", model="nb").table["q_value"].min() > 0.05
