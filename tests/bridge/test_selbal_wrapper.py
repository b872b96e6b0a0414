"""selbal and zCompositions through rbridge, against the same calls in a plain Rscript."""

import json

import numpy as np
import pytest

import rbridge as rb
from rbridge.r.selbal_file import find_selbal
from rbridge.validation.tolerances import TOLERANCES
from tests.signature_support import check_published_selbal, plain_selbal_setup, synthetic_study
from tests.support import run_rscript

CALLS = [
    ("auc", "AUC", "bayes", True),
    ("deviance", "Dev", "one", False),
    ("rsq", "Rsq", "bayes", False),
    ("tjur", "Tjur", "one", True),
    ("mse", "AUC", "bayes", True),
]


@pytest.mark.selbal
def test_every_criterion_matches_plain_r(tmp_path):
    counts, metadata = synthetic_study(11, n_taxa=8)
    counts.to_csv(tmp_path / "x.csv", index=False)
    metadata.to_csv(tmp_path / "m.csv", index=False)
    code = [
        plain_selbal_setup(find_selbal()),
        'x <- read.csv("x.csv"); m <- read.csv("m.csv", stringsAsFactors = TRUE)',
    ]
    for criterion, in_r, zeros, adjusted in CALLS:
        code.append(f"""
            f <- selbal(x, m${"level" if criterion == "mse" else "status"}, logit.acc = "{in_r}", zero.rep = "{zeros}",
                        covar = {'m[c("age", "site")]' if adjusted else "NULL"}, maxV = 5, draw = FALSE)
            numbers <- c(match(f$balance, names(x)), f$accuracy, coef(f$glm), f$balance.values, fitted(f$glm))
            cat("[", paste(sprintf("%.17g", numbers), collapse = ","), "]\\n")""")
    lines = run_rscript("\n".join(code), tmp_path).splitlines()
    for (criterion, _, zeros, adjusted), line in zip(CALLS, lines, strict=True):
        y = metadata["level" if criterion == "mse" else "status"]
        covariates = metadata[["age", "site"]] if adjusted else None
        found = rb.selbal(counts, y, covariates=covariates, criterion=criterion, zeros=zeros, max_taxa=5, backend="r")
        *expected, fitted = np.split(json.loads(line), [-len(y)])
        numbers = [
            counts.columns.get_indexer(found.taxa) + 1,
            found.criterion_by_step,
            found.coefficients,
            found.scores,
        ]
        np.testing.assert_allclose(np.concatenate(numbers), expected[0], TOLERANCES.wrapper, TOLERANCES.wrapper)
        if zeros == "one":
            np.testing.assert_allclose(found.predict(counts, covariates=covariates), fitted, TOLERANCES.wrapper)


@pytest.mark.selbal
@pytest.mark.parametrize("name", ["hiv-tjur-one", "scd14-mse"])
def test_real_studies(name):
    check_published_selbal(name, "r")


def test_bayesian_zero_replacement_matches_zcompositions(tmp_path):
    counts, _ = synthetic_study(12, n_taxa=20, depth=80)
    counts.iloc[0, 3:] = 0
    counts.to_csv(tmp_path / "x.csv", index=False)
    code = 'x <- zCompositions::cmultRepl(read.csv("x.csv"), z.delete = FALSE); writeBin(c(t(x)), "x.bin")'
    run_rscript(code, tmp_path)
    np.testing.assert_allclose(rb.replace_zeros(counts).to_numpy().ravel(), np.fromfile(tmp_path / "x.bin"), 1e-12)
