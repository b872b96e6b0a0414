"""The native paths against stored answers of R's glmnet."""

import json

import pytest

import rbridge as rb
from rbridge.validation.tolerances import TOLERANCES
from tests.reference.record_glmnet import ANSWERS, CASES, TIGHT, arguments_of, digest

STORED = json.loads(ANSWERS.read_text())


@pytest.mark.parametrize("case", CASES)
def test_native_path_is_the_stored_one(case):
    x, y, options = arguments_of(case)
    found, stored = digest(rb.glmnet(x, y, **options, **TIGHT)), STORED[case]
    assert (found["count"], found["stop_reason"]) == (stored["count"], stored["stop_reason"])
    assert found["lambdas"] == pytest.approx(stored["lambdas"], rel=TOLERANCES.lambdas)
    assert found["objective"] == pytest.approx(stored["objective"], rel=1e-8)
    assert found["deviance_ratio"] == pytest.approx(stored["deviance_ratio"], abs=1e-5)
    assert found["projections"] == pytest.approx(stored["projections"], abs=TOLERANCES.standardized_coefficient)
