"""Both backends of rb.glmmtmb on fits that have parameters at their limits."""

import numpy as np
import pytest

import rbridge as rb
from rbridge.glmm.r_fit import loglik_at
from rbridge.validation.tolerances import TOLERANCES
from tests.reference.record_glmmtmb import synthetic_study

pytestmark = pytest.mark.filterwarnings("ignore::rbridge.RBridgeWarning")

ABSENT = "I(count * (arm != 'drug')) ~ arm"
ZERO_INTERCEPT, ZERO_DRUG = ("zero", "(Intercept)"), ("zero", "armdrug")
DRUG = ("conditional", "armdrug")


@pytest.mark.parametrize(
    ("formula", "family", "ziformula", "status", "unbounded"),
    [
        ("count ~ x + (1 | site)", "nbinom2", "~0", "ok", []),
        ("trials ~ x", "nbinom2", "~0", "boundary", []),
        ("trials ~ x + (1 | site)", "poisson", "~0", "boundary", []),
        ("I(count + 1) ~ x", "nbinom2", "~1", "boundary", [ZERO_INTERCEPT]),
        ("I(count + 1) ~ x", "truncated_nbinom2", "~1", "boundary", [ZERO_INTERCEPT]),
        (ABSENT, "nbinom2", "~0", "separated", [DRUG]),
        (ABSENT, "truncated_nbinom2", "~arm", "separated", [DRUG, ZERO_DRUG]),
        ("I(present & arm != 'drug') ~ arm", "binomial", "~0", "separated", [DRUG]),
    ],
)
def test_same_likelihood_and_status(formula, family, ziformula, status, unbounded):
    options = {"family": family, "ziformula": ziformula}
    r, native = (rb.glmmtmb(formula, synthetic_study(), backend=name, **options) for name in ("r", "native"))
    assert native.loglik == pytest.approx(r.loglik, abs=TOLERANCES.loglik)
    assert loglik_at(native.problem, native.parameters) == pytest.approx(r.loglik, abs=TOLERANCES.loglik)
    assert native.parameters.index.equals(r.parameters.index)
    np.testing.assert_allclose(native.predict(), r.predict(), rtol=2e-3, atol=1e-4)
    for fit in (r, native):
        assert fit.status == status
        assert fit.coefficients.query("unbounded").index.tolist() == unbounded
