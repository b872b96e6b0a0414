"""The native signatures against live R."""

import numpy as np
import pytest

import rbridge as rb
from rbridge.validation.tolerances import TOLERANCES
from tests.signature_support import check_paper_lassos, synthetic_study

pytestmark = pytest.mark.filterwarnings("ignore:The signature separates")


def on_both(method, *arguments, **options):
    return (method(*arguments, **options, backend=backend, n_jobs=1) for backend in ("r", "native"))


@pytest.mark.parametrize("method", [rb.clr_lasso, rb.coda_lasso])
@pytest.mark.parametrize(
    ("shape", "outcome", "options"),
    [
        ((90, 12), "status", {"n_taxa": 6}),
        ((90, 12), "status", {"lam": 0.05, "alpha": 0.5, "covariates": "age + site"}),
        ((40, 300), "level", {"n_taxa": 8, "covariates": "age"}),
        ((40, 300), "status", {"n_taxa": 8}),
        ((90, 12), "level", {"lam": 0.5, "alpha": 0.3}),
    ],
)
def test_lassos(method, shape, outcome, options):
    in_r, native = on_both(method, rb.Dataset(*synthetic_study(21, *shape, depth=20_000)), outcome, **options)
    assert native.taxa == in_r.taxa
    assert native.lam == pytest.approx(in_r.lam, rel=TOLERANCES.lambdas)
    assert native.objective == pytest.approx(in_r.objective, rel=1e-9)
    np.testing.assert_allclose(native.weights, in_r.weights, atol=TOLERANCES.standardized_coefficient)


def test_cross_validated_clr_lasso():
    in_r, native = on_both(rb.clr_lasso, rb.Dataset(*synthetic_study(22)), "status", folds=3)
    assert (native.taxa, native.lam) == (in_r.taxa, pytest.approx(in_r.lam))
    np.testing.assert_allclose(native.cv.curve, in_r.cv.curve, atol=1e-4)


@pytest.mark.selbal
def test_cross_validated_selbal():
    options = {
        "covariates": "age",
        "folds": 3,
        "repeats": 1,
        "max_taxa": 4,
        "prefilter": "clr_lasso",
        "prefilter_taxa": 7,
    }
    in_r, native = on_both(rb.selbal_cv, rb.Dataset(*synthetic_study(23)), "status", **options)
    assert native.taxa == in_r.taxa
    assert native.cv.balances.equals(in_r.cv.balances)
    np.testing.assert_allclose(native.cv.curve, in_r.cv.curve, atol=TOLERANCES.criterion)


@pytest.mark.selbal
@pytest.mark.parametrize("zeros", ["bayes", "one"])
@pytest.mark.parametrize("seed", range(100, 104))
def test_aucs_of_low_counts_differ_by_rounding_only(seed, zeros):
    data = rb.Dataset(*synthetic_study(seed, 80, 7, depth=300))
    in_r, native = on_both(rb.selbal, data, "status", zeros=zeros, max_taxa=4)
    assert native.taxa == in_r.taxa
    gaps = np.abs(native.criterion_by_step - in_r.criterion_by_step)
    assert (gaps <= native.rounding_by_step + TOLERANCES.criterion).all()
    assert native.rounding_by_step.max() < 0.02


def test_the_papers_lassos_in_r():
    check_paper_lassos("r")
