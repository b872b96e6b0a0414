"""The native rb.glmmtmb against glmmTMB's stored answers."""

import json

import numpy as np
import pytest

import rbridge as rb
from rbridge.validation.tolerances import TOLERANCES
from tests.reference.record_glmmtmb import (
    ANSWERS,
    N_PREDICTED,
    NATIVE_CASES,
    PREDICTION_TYPES,
    synthetic_study,
)


def assert_estimates_agree(table, estimates, errors):
    assert (abs(table["estimate"] - estimates) / errors).max() < TOLERANCES.estimate_in_standard_errors
    np.testing.assert_allclose(table["std_error"], errors, rtol=TOLERANCES.standard_error)


@pytest.mark.parametrize("case", NATIVE_CASES)
def test_native_gives_the_answers_of_r(case):
    formula, options = NATIVE_CASES[case]
    fit, expected = rb.glmmtmb(formula, synthetic_study(), **options), json.loads(ANSWERS.read_text())[case]
    assert (fit.backend, fit.status, [fit.df]) == ("native", "ok", expected["df"])
    assert fit.loglik == pytest.approx(expected["loglik"][0], abs=TOLERANCES.loglik)
    assert fit.coefficients.index.get_level_values("term").tolist() == expected["names"]
    assert_estimates_agree(fit.coefficients, expected["estimate"], expected["std_error"])
    spreads = [fit.dispersion, *fit.variance_components["sd"]]
    np.testing.assert_allclose(spreads, expected["dispersion"] + expected["sd"], rtol=2e-3)
    for kind in PREDICTION_TYPES:
        np.testing.assert_allclose(fit.predict(type=kind)[:N_PREDICTED], expected[kind], rtol=2e-3, atol=1e-3)
    if "groups" in expected:
        assert fit.variance_components.index.get_level_values("group").tolist() == expected["groups"]
        assert fit.random_effects.index.get_level_values("level").tolist() == expected["levels"]
        assert_estimates_agree(fit.random_effects, expected["modes"], expected["mode_errors"])
