"""The native signatures against stored answers of the real R code."""

import json

import numpy as np
import pytest

import rbridge as rb
from rbridge.validation.tolerances import TOLERANCES
from tests.reference.record_selbal import ANSWERS, CASES, answer, fit_case
from tests.signature_support import check_paper_lassos, check_published_selbal, published_case

pytestmark = pytest.mark.filterwarnings("ignore:The signature separates")


@pytest.mark.parametrize("name", CASES)
def test_synthetic_tables(name):
    expected, found = json.loads(ANSWERS.read_text())[name], answer(fit_case(name, "native"))
    assert found.pop("criterion") == pytest.approx(expected.pop("criterion"), rel=TOLERANCES.criterion)
    assert found.pop("coefficients") == pytest.approx(expected.pop("coefficients"), rel=1e-5)
    assert found == expected


@pytest.mark.parametrize(
    "name",
    ["crohn-paper", "crohn-auc-bayes", "hiv-auc-covariate", "hiv-tjur-one", "hiv-rsq", "scd14-mse", "hfhs-paper"],
)
def test_real_studies(name):
    check_published_selbal(name, "native")


@pytest.mark.parametrize("name", ["hiv-cv", "scd14-cv"])
def test_cross_validation_from_selbals_folds(name):
    case, counts, y, options = published_case("selbal_cv", name)
    signature = rb.selbal_cv(rb.replace_zeros(counts), y, folds=np.array(case["test_fold_of_each_sample"]), **options)
    for column in ("mean", "se"):
        expected = case.get(f"cv_{column}_fixed_direction", case[f"cv_{column}"])
        assert signature.cv.curve[column].tolist() == pytest.approx(expected, rel=TOLERANCES.criterion)
    assert signature.cv.chosen == case["chosen_size_1se"]
    assert signature.taxa == [entry["Taxa"] for entry in case["balance"]]
    assert (100 * signature.frequencies["selected"]).to_dict() == pytest.approx(case["percent_selected"])


def test_the_papers_lassos():
    check_paper_lassos("native")
