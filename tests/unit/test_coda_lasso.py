"""The two lassos: optimality, sizes and the empty signature."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rbridge as rb
from rbridge.coda import lassos
from tests.signature_support import synthetic_study, zero_sum_violation

pytestmark = pytest.mark.filterwarnings("ignore:The signature separates")
LASSOS = pytest.mark.parametrize("method", [rb.clr_lasso, rb.coda_lasso])


@pytest.mark.parametrize("shape", [(120, 15), (25, 120)])
@given(
    st.integers(0, 10**6), st.booleans(), st.booleans(), st.sampled_from([1, 0.4]), st.sampled_from([0.2, 0.02, 0.001])
)
def test_optimality_conditions(shape, seed, binomial, adjusted, alpha, lam):
    counts, metadata = synthetic_study(seed, *shape)
    counts = (counts + 1).assign(copy=counts["t0"] + 1)
    y = (metadata["status"] == "sick").astype(int) if binomial else metadata["level"]
    covariates = metadata[["age", "site"]] if adjusted else None
    signature = rb.coda_lasso(counts, y, covariates=covariates, lam=lam, alpha=alpha)
    assert zero_sum_violation(signature, counts, y, covariates, alpha) < 1e-6


def test_clr_lasso_is_glmnet_on_centred_log_ratios():
    counts, metadata = synthetic_study(1)
    logs = np.log(counts + 1)
    path = rb.glmnet(logs.sub(logs.mean(axis=1), axis=0), metadata["status"], lambdas=[0.04], thresh=1e-13)
    expected = path.coefficients.iloc[:, 0]
    signature = rb.clr_lasso(counts, metadata["status"], lam=0.04, zeros="one")
    assert signature.weights.to_dict() == pytest.approx(expected[expected != 0].to_dict(), abs=1e-5)
    assert signature.shrunken_explained_deviance == pytest.approx(path.deviance_ratio[0], abs=1e-6)


@LASSOS
def test_each_size_is_found_and_extends_the_order_of_entry(method):
    counts, metadata = synthetic_study(2, 150)
    orders = [method(counts, metadata["status"], n_taxa=size).taxa for size in range(2, 10)]
    assert orders == [orders[-1][:size] for size in range(2, 10)]


@LASSOS
def test_a_size_out_of_reach_is_reported(method):
    counts, metadata = synthetic_study(2)
    with pytest.warns(rb.RBridgeWarning, match="gives 50 taxa"):
        assert len(method(counts, metadata["status"], n_taxa=50).taxa) <= 12


@LASSOS
def test_cross_validation_finds_the_signal_and_gives_frequencies(method):
    counts, metadata = synthetic_study(3, 200, effect=3)
    assert {"t0", "t1", "t2", "t3"} <= set(method(counts, metadata["status"]).taxa)
    assert method(counts, metadata["status"], n_taxa=4).frequencies is None
    assert method(counts, metadata["status"], n_taxa=4, folds=4).frequencies["selected"].sum() == 4


@LASSOS
def test_noise_gives_an_empty_signature_that_prints_and_predicts(method):
    counts, _ = synthetic_study(4)
    y = np.random.default_rng(0).permutation(90) < 30
    signature = method(counts, y)
    assert signature.taxa == []
    assert "No taxon was selected" in str(signature)
    assert signature.table.empty
    assert signature.explained_deviance == pytest.approx(0)
    np.testing.assert_allclose(signature.predict(counts), 1 / 3, rtol=1e-6)


@LASSOS
def test_cross_validation_skips_large_models_only_once_they_have_lost(method, monkeypatch):
    counts, metadata = synthetic_study(0, 200, 160, depth=10**6)
    short = method(counts, metadata["status"], folds=3)
    monkeypatch.setattr(lassos, "_FIRST_MOST_TAXA", 160)
    whole = method(counts, metadata["status"], folds=3)
    assert len(short.cv.curve) < len(whole.cv.curve)
    assert (short.lam, short.taxa) == (whole.lam, whole.taxa)


@LASSOS
def test_cross_validation_reaches_large_models_where_they_win(method):
    rng = np.random.default_rng(0)
    logs = rng.normal(size=(400, 130))
    y = logs @ np.resize([1.0, -1.0], 130) + rng.normal(size=400)
    assert len(method(np.exp(logs), y, folds=3).taxa) > 125
