"""Native against live R on small random problems, judged by `rb.crosscheck`."""

import pytest
from hypothesis import assume, given, settings

import rbridge as rb
from tests import random_problems as problems

pytestmark = pytest.mark.filterwarnings("ignore::rbridge.RBridgeWarning")


def assert_backends_agree(function, problem):
    arguments, options = problem
    check = rb.crosscheck(function, *arguments, **options)
    assume(getattr(check.reference, "status", None) != "failed")  # R did not converge, so it has no answer
    assert check.ok, check


@settings(max_examples=25)
@given(problems.COUNT_MODELS)
def test_count_models(drawn):
    assert_backends_agree(rb.glmmtmb, problems.count_model(**drawn))


@settings(max_examples=6)
@given(problems.SCREENS)
def test_screens(drawn):
    assert_backends_agree(rb.screen, problems.screen(**drawn))


@settings(max_examples=80)
@given(problems.PATHS)
def test_paths(drawn):
    assert_backends_agree(rb.glmnet, problems.path(**drawn))


@settings(max_examples=20)
@given(problems.CROSS_VALIDATIONS)
def test_cross_validations(drawn):
    assert_backends_agree(rb.cv_glmnet, problems.cross_validation(**drawn))


@pytest.mark.selbal
@settings(max_examples=15)
@given(problems.BALANCES)
def test_balances(drawn):
    assert_backends_agree(rb.selbal, problems.signature(**drawn))


@pytest.mark.parametrize("method", [rb.clr_lasso, rb.coda_lasso])
@settings(max_examples=10)
@given(problems.LASSOS)
def test_log_ratio_lassos(method, drawn):
    assert_backends_agree(method, problems.signature(**drawn))
