"""The native count engine against live glmmTMB, where fits are hard."""

import numpy as np
import pandas as pd
import pytest

from rbridge.glmm import native, r_batch
from rbridge.glmm.batch import Status
from rbridge.validation.tolerances import TOLERANCES
from tests.reference.record_counts import MODELS, make_design, simulate
from tests.support import study, without_last_columns


def check_at_least_as_high(design, counts):
    """No lower than glmmTMB's optimum, and confirmed by glmmTMB's own objective."""
    ours = native.fit_many(design, counts)
    _, theirs = r_batch.fit_nested(without_last_columns(design, 1), counts, n_jobs=1)
    assert (ours.status != Status.FAILED).all()
    assert not (ours.loglik < theirs.loglik - TOLERANCES.loglik).any()
    confirmed = r_batch.loglik_at(design, counts, ours.parameters, n_jobs=1)
    assert ours.loglik == pytest.approx(confirmed, abs=TOLERANCES.loglik)


@pytest.mark.parametrize("case", [*(f"{model}-fixed" for model in MODELS), "zinb-sites", "hurdle-nested", "nb-crossed"])
def test_fits_at_a_limit(case):
    design, (counts,) = simulate(case, n_samples=100)
    rng, is_case = np.random.default_rng(0), design.conditional[:, 2] == 1
    hard = [
        counts * is_case,
        counts + is_case,
        counts + 1,
        rng.poisson(np.exp(design.offset - design.offset.mean() + 3)),
        rng.zipf(1.8, len(counts)).clip(max=500) * (counts > 0),
        5 * (np.arange(len(counts)) < 4),
    ]
    if design.family.endswith("nbinom2"):
        hard.append(np.ceil(counts * 2.2e9 / counts.max()))
    check_at_least_as_high(design, np.array(hard, dtype=float))


@pytest.mark.parametrize(("model", "by_site"), [("nb", False), ("zinb", False), ("hurdle", False), ("zinb", True)])
def test_real_taxa(model, by_site):
    counts, metadata = study("pd_hillburns")
    depth = counts.sum(axis=1)
    metadata = metadata.loc[depth.index[depth >= 10_000]].dropna()
    counts = counts.loc[metadata.index]
    common = counts.loc[:, (counts > 0).mean() >= 0.2].to_numpy(float).T
    terms = pd.get_dummies(metadata[["age", "sex", "status"]], drop_first=True)
    matrix = np.column_stack([np.ones(len(terms)), terms.to_numpy(float)])
    groups = (pd.factorize(metadata["site"])[0],) if by_site else ()
    design = make_design(model, matrix, np.log(depth[metadata.index].to_numpy(float)), groups)
    check_at_least_as_high(design, common[:: 20 if by_site else 8])
