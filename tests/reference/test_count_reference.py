"""The native count engine against glmmTMB's stored answers."""

import json

import numpy as np
import pytest

from rbridge.glmm import native
from rbridge.glmm.batch import Status
from rbridge.validation.tolerances import TOLERANCES
from tests.reference.record_counts import ANSWERS, CASES, simulate

STORED = json.loads(ANSWERS.read_text())


@pytest.mark.parametrize("case", CASES)
def test_matches_glmmtmb(case):
    design, (counts,) = simulate(case)
    fit, stored = native.fit_one(design, counts), STORED[case]
    assert (fit.status, fit.message) == (Status.OK, "")
    assert fit.loglik == pytest.approx(stored["loglik"][0], abs=TOLERANCES.loglik)
    distances = np.abs(fit.parameters - stored["parameters"]) / stored["errors"]
    assert distances.max() < TOLERANCES.estimate_in_standard_errors
    assert np.sqrt(fit.covariance.diagonal()) == pytest.approx(stored["errors"], rel=TOLERANCES.standard_error)
    if design.groups:
        levels = np.array(stored["levels"], dtype=int)
        distances = np.abs(fit.modes[-1][levels] - stored["modes"]) / stored["mode_errors"]
        assert distances.max() < TOLERANCES.estimate_in_standard_errors
        assert fit.mode_errors[-1][levels] == pytest.approx(stored["mode_errors"], rel=TOLERANCES.standard_error)
