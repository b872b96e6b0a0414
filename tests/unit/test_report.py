from base64 import b64decode
from dataclasses import replace
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from bs4 import BeautifulSoup

import rbridge as rb
from rbridge.report.answer import answer
from rbridge.report.findings import Findings
from tests.reported import NAMES, SEQUENCES, SICK, results

pytestmark = pytest.mark.filterwarnings("ignore::rbridge.RBridgeWarning")


def answer_to(data, *analyses):
    return answer(Findings.of(data, analyses, q=0.05, remarks=()))


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    matplotlib.get_backend()  # settles the one setting that matplotlib fills in by itself
    found, settings = results(), dict(matplotlib.rcParams.copy())
    path = tmp_path_factory.mktemp("report") / "report.html"
    rb.write_report(path, found.data, found.hits, found.balance, found.study, remarks=["<i>Mine</i>."])
    assert dict(matplotlib.rcParams.copy()) == settings
    return BeautifulSoup(path.read_text(encoding="utf-8"), "html.parser")


def test_it_leads_with_the_gain_and_the_taxa(page):
    row = results().study.metrics.loc["lasso"]
    assert page.h1.text == "The microbiome predicts status beyond age."
    gain = f"{row['auc_gain']:+.3f} (95% interval {row['auc_gain_low']:+.3f} to {row['auc_gain_high']:+.3f})"
    assert page.select_one("#answer p").text.startswith(f"The gain in AUC over the covariates alone is {gain}")
    assert len(page.select("#answer tbody tr")) >= len(results().hits.discoveries()) > 0


def test_directions_are_the_planted_ones():
    found = results()
    for analysis in (found.hits, found.study, found.contrast):
        directions = answer_to(found.data, analysis).taxa["direction"].filter(NAMES)
        assert len(directions) >= 3
        for taxon, text in directions.items():
            assert text.startswith(("higher", "more")) == (NAMES.index(taxon) % 2 == 0)
            assert text.endswith(f"in {SICK}")


def test_it_is_self_contained_and_user_text_stays_text(page):
    assert not page.select("script, b, i, iframe, object")
    assert all(tag.get("src", tag.get("href")).startswith(("data:", "#")) for tag in page.select("[src], [href]"))
    assert all(text in page.text for text in ("<script>alert(1)</script>", "<i>Mine</i>.", *SEQUENCES))
    drawings = [ElementTree.fromstring(b64decode(image["src"].partition(",")[2])) for image in page.select("img")]
    assert not any(drawing.findall(".//{*}script") for drawing in drawings)
    assert {r"$\frac{a$", "<script>alert(1)</script>"} <= {text for each in drawings for text in each.itertext()}


def test_the_methods_name_what_was_done_and_cite_only_that(page):
    methods = page.select("section")[-1]
    assert all(text in methods.p.text for text in ("80 samples", "40 permutations", "4-fold", rb.__version__))
    assert [item.text.split()[0] for item in methods.select("li")] == [
        *("Benjamini", "Brooks", "Dong", "Friedman", "Palarea-Albaladejo", "Rivera-Pinto", "Susin")
    ]
    assert "not repeated in R" in page.text


def test_noise_is_reported_as_noise():
    found = results(effect=0.0)
    headline, paragraphs, taxa = answer_to(found.data, found.study, found.hits, found.balance)
    assert headline.startswith("No clear evidence")
    assert taxa.empty
    assert "not findings" in paragraphs[-1]
    assert "not a test" in answer_to(found.data, found.balance).paragraphs[0]


def test_a_lucky_later_method_does_not_give_the_answer():
    found = results(effect=0.0)
    metrics = found.study.metrics.copy()
    metrics.loc["coda_lasso", ["auc", "auc_gain", "auc_gain_low", "auc_gain_high"]] = 0.9, 0.4, 0.3, 0.5
    headline, paragraphs, _ = answer_to(found.data, replace(found.study, metrics=metrics))
    assert headline.startswith("No clear evidence")
    assert "coda_lasso, with a gain of +0.400" in paragraphs[1]
    assert "flattered" in paragraphs[1]


def test_no_interval_means_no_claim_and_a_disagreement_comes_first():
    found = results()
    study = rb.evaluate(found.data, "status", methods="glm", cv=2, resamples=0)
    check = rb.compare(found.hits, found.hits.table[["loglik_full"]] + 1)
    headline, paragraphs, _ = answer_to(found.data, study, check)
    assert "unknown whether" in headline
    assert paragraphs[0].startswith("Caution")


def test_bad_calls_are_refused_and_leave_files_alone(tmp_path):
    found, path = results(), tmp_path / "report.html"
    path.write_text("mine")
    other = rb.selbal(found.data, "score", max_taxa=2)
    for arguments, message in [
        ((path, found.data, found.hits), "overwrite=True"),
        ((tmp_path / "absent" / "report.html", found.data, found.hits), "cannot be written"),
        ((path, found.data), "needs an evaluation"),
        ((path, found.hits), "Expected a Dataset"),
        ((path, found.data, found.hits, other), "share their outcome"),
        ((path, found.data.subset(taxa=NAMES), found.hits), "not of this Dataset"),
    ]:
        with pytest.raises(rb.InputError, match=message):
            rb.write_report(*arguments)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


def test_results_show_as_tables_in_a_notebook():
    found = results()
    path = rb.cv_glmnet(np.log1p(found.data.counts), found.data.metadata["status"], folds=3, n_lambdas=5)
    fit = rb.glmmtmb("count ~ status", found.data.metadata.assign(count=found.data.counts["t9"]), family="nbinom2")
    check = rb.compare(found.hits, found.hits)
    for result in (found.study, found.study.model(), found.hits, found.balance, path, path.path, fit, check):
        shown = BeautifulSoup(result._repr_html_(), "html.parser")
        assert shown.strong.text == result.summary().splitlines()[0]
        assert shown.table
        assert not shown.select("script, b")
