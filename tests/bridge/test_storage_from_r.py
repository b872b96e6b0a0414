"""Models that R fitted are saved as native ones are."""

import numpy as np
import pandas as pd
import pytest

import rbridge as rb
from tests.cohorts import simulate

pytestmark = pytest.mark.filterwarnings("ignore::rbridge.RBridgeWarning")

DATA = simulate(90, 30)
ROWS = DATA.counts.join(DATA.metadata)


@pytest.mark.parametrize("outcome", ["stage", "status", "score"])
def test_an_estimator_and_its_path(outcome, tmp_path):
    x, kind = np.log1p(DATA.counts), rb.GlmnetRegressor if outcome == "score" else rb.GlmnetClassifier
    cv = kind(backend="r", folds=3, lambda_min_ratio=0.05).fit(x, ROWS[outcome]).model_
    rb.save(cv, tmp_path / "cv.json")
    loaded = rb.load(tmp_path / "cv.json")
    assert loaded.backend == "r"
    for lam in (None, 0.07):
        pd.testing.assert_frame_equal(*(pd.DataFrame(m.predict(x, lam)) for m in (loaded, cv)), check_exact=True)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("t1 ~ sex + (scale(age) || site)", {"family": "truncated_nbinom2", "ziformula": "~ .", "offset": "score"}),
        ("score ~ . - site + (1 | site / sex)", {"dispformula": "~ sex", "family": "gaussian"}),
    ],
)
def test_a_mixed_model(formula, options, tmp_path):
    rows = ROWS[["t1", "score", "age", "sex", "site"]]
    fit = rb.glmmtmb(formula, rows, backend="r", **options)
    rb.save(fit, tmp_path / "fit.json")
    for type in ("response", "zprob", "disp"):
        found = rb.load(tmp_path / "fit.json").predict(rows, type=type)
        pd.testing.assert_series_equal(found, fit.predict(rows, type=type), check_exact=True)
