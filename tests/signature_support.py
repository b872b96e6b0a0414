"""Seeded tables for the signature tests, and the checks that both backends must pass."""

import json

import numpy as np
import pandas as pd
import pytest

import rbridge as rb
from rbridge.validation.tolerances import TOLERANCES
from tests.support import shared_path, study


def synthetic_study(seed, n_samples=90, n_taxa=12, depth=400, effect=1.2):
    """Counts with zeros, and metadata whose `status` and `level` follow the ratio of taxa 0 and 1 to 2 and 3."""
    rng = np.random.RandomState(seed)  # its stream is frozen, and stored answers depend on it
    logs = rng.normal(size=(n_samples, n_taxa)) + rng.normal(size=n_taxa) * 1.2
    shares = np.exp(logs) / np.exp(logs).sum(axis=1, keepdims=True)
    samples = [f"s{i}" for i in range(n_samples)]
    counts = pd.DataFrame(rng.poisson(shares * depth), samples, [f"t{j}" for j in range(n_taxa)])
    age, signal = rng.normal(size=n_samples), logs[:, :4] @ [0.5, 0.5, -0.5, -0.5]
    link = effect * (signal - signal.mean()) + 0.5 * age
    metadata = {
        "status": np.where(link + rng.logistic(size=n_samples) > 0, "sick", "healthy"),
        "level": 10 + 3 * (link + rng.normal(size=n_samples)),
        "age": 50 + 10 * age,
        "site": np.array(["a", "b", "c"])[rng.randint(3, size=n_samples)],
    }
    return counts, pd.DataFrame(metadata, samples)


def zero_sum_violation(signature, counts, y, covariates, alpha):
    """The worst breach of coda-lasso's optimality conditions, on a table without zeros."""
    beta = signature.weights.reindex(counts.columns, fill_value=0.0).to_numpy()
    residual = (y - signature.predict(counts, covariates=covariates, refit=False)).to_numpy()
    pull = residual @ np.log(counts.to_numpy()) / len(y) - signature.lam * (1 - alpha) * beta
    l1 = signature.lam * alpha
    lower, upper = pull - np.where(beta < 0, -l1, l1), pull + np.where(beta > 0, -l1, l1)
    free = np.ones((len(y), 1))
    if covariates is not None:
        free = np.column_stack([free, pd.get_dummies(covariates)]).astype(float)
    return max((lower.max() - upper.min()) / 2, np.abs(residual @ free).max() / len(y), abs(beta.sum()))


def published_case(file, name):
    """A stored answer of the real selbal on a real study, with the counts, outcome and options behind it."""
    case = next(case for case in json.loads(shared_path(f"reference/{file}.json").read_text()) if case["case"] == name)
    counts, metadata = study(case["dataset"])
    options = {
        "covariates": (metadata["msm"] == "MSM") if case["covariates"] else None,
        "criterion": {"Dev": "deviance"}.get(case["criterion"], case["criterion"].lower()),
        "max_taxa": case["max_taxa"],
        "zeros": case["zero_replacement"],
    }
    return case, counts + case.get("added_to_counts", 0), metadata[case["outcome"]], options


def check_published_selbal(name, backend):
    case, counts, y, options = published_case("selbal", name)
    signature = rb.selbal(counts, y, **options, backend=backend)
    assert (signature.taxa, signature.numerator) == (case["order"], case["numerator"])
    assert signature.positive_class == case["positive_class"]
    assert signature.criterion_by_step == pytest.approx(case["criterion_by_step"], rel=TOLERANCES.criterion)
    assert signature.coefficients.tolist() == pytest.approx(list(case["glm_coefficients"].values()), rel=1e-5)
    assert signature.scores.iloc[:5].tolist() == pytest.approx(case["first_balance_values"], abs=1e-10)


def check_paper_lassos(backend):
    """The Crohn and high-fat diet results of Susin et al. 2020, as the real R code gives them."""
    (crohn, patients), (mice, diets) = study("crohn"), study("hfhs")
    clr = rb.clr_lasso(crohn + 1, patients["status"], lam=0.043, backend=backend)
    assert len(clr.taxa) == 12
    assert (clr.shrunken_explained_deviance, clr.explained_deviance) == pytest.approx((0.1885, 0.2232), abs=5e-5)
    coda = rb.coda_lasso(crohn + 1, patients["status"], n_taxa=12, backend=backend)
    assert len(coda.taxa) == 12
    assert 0.071 <= coda.lam <= 0.074
    assert 0.224 <= coda.explained_deviance <= 0.228
    clr = rb.clr_lasso(mice, diets["diet"], lam=0.03, backend=backend)
    assert (len(clr.taxa), round(clr.shrunken_explained_deviance, 4)) == (10, 0.9481)
    coda = rb.coda_lasso(mice, diets["diet"], n_taxa=2, backend=backend)
    assert set(coda.taxa) == {"400599", "348038"}
    assert coda.explained_deviance == pytest.approx(1)


def plain_selbal_setup(path):
    """R code that defines `selbal` in a plain session, with only its attaching of CMA turned off."""
    if path is None:
        return "library(selbal)"
    return f"""
        library <- function(name) {{
          name <- as.character(substitute(name))
          if (name != "CMA") base::library(name, character.only = TRUE)
        }}
        detach <- function(...) NULL
        source({json.dumps(str(path))})"""
