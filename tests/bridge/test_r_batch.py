"""The batched glmmTMB route against a plain loop."""

import dataclasses

import numpy as np
import psutil
import pytest

from rbridge import RUnavailableError
from rbridge.data.formula import model_matrix
from rbridge.glmm.batch import Design, Status
from rbridge.glmm.r_batch import SCRIPT, fit_nested, loglik_at
from rbridge.r.pool import current_pool
from rbridge.validation.tolerances import TOLERANCES
from tests.reference.record_glmmtmb import run_on_study, synthetic_study
from tests.support import without_last_columns

FRAME = synthetic_study()
TAXA = ["sparse", "count"]
COUNT = FRAME["count"].to_numpy(dtype=float)

# The family, whether there is a zero part, and the random terms.
MODELS = [
    ("nbinom2", False, ""),
    ("nbinom2", True, ""),
    ("truncated_nbinom2", True, ""),
    ("truncated_poisson", False, ""),
    ("binomial", False, "+ (1 | site)"),
    ("nbinom2", True, "+ (1 | site)"),
    ("truncated_nbinom2", True, "+ (1 | site)"),
    ("poisson", False, "+ (1 | time) + (1 | site)"),
]


def design_of(family="nbinom2", has_zero=False, random="", fixed="x + arm"):
    matrix = model_matrix(f"{fixed} + offset(log(depth / 1e4)) {random}", FRAME)
    return Design(
        family=family,
        conditional=matrix.values,
        offset=matrix.offset,
        zero=matrix.values[:, :2] if has_zero else None,
        groups=tuple(group.codes for group in matrix.groups.values()),
    )


def fit_many(design, responses, **options):
    return fit_nested(without_last_columns(design, 1), responses, **options)[1]


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    lines = []
    for place, (family, has_zero, random) in enumerate(MODELS):
        for taxon in TAXA:
            response = f"I({taxon} > 0)" if family == "binomial" else taxon
            data = f"d[d${taxon} > 0, ]" if family.startswith("truncated") and not has_zero else "d"
            formula = f"{response} ~ x + arm + offset(log(depth / 1e4)) {random}"
            lines += [
                f"fit <- glmmTMB({formula}, {data}, {family}, ~ {'x' if has_zero else 0})",
                f"show({place}, '{taxon}', c(-fit$fit$objective, summary(fit$sdr, 'fixed')))",
                f"show({place}, '{taxon} null', -update(fit, . ~ . - arm)$fit$objective)",
            ]
    return run_on_study("\n".join(lines), tmp_path_factory.mktemp("batch"))


@pytest.mark.parametrize("model", MODELS, ids=str)
def test_matches_a_plain_loop(model, plain):
    design, responses = design_of(*model), FRAME[TAXA].to_numpy(dtype=float).T
    null, fits = fit_nested(without_last_columns(design, 2), responses, standard_errors=True, n_jobs=1)
    expected, of_null = (
        np.array([plain[str(MODELS.index(model))][taxon + end] for taxon in TAXA]) for end in ("", " null")
    )
    np.testing.assert_allclose(null.loglik, of_null.ravel(), rtol=0, atol=TOLERANCES.batched_loglik)
    np.testing.assert_allclose(fits.loglik, expected[:, 0], rtol=0, atol=TOLERANCES.batched_loglik)
    np.testing.assert_allclose(loglik_at(design, responses, fits.parameters, 1), fits.loglik)
    clean = fits.status == Status.OK
    assert clean.any()
    estimates, errors = np.split(expected[clean, 1:], 2, axis=1)
    assert (abs(fits.parameters[clean] - estimates) / errors).max() < TOLERANCES.estimate_in_standard_errors
    np.testing.assert_allclose(fits.standard_errors[clean], errors, rtol=TOLERANCES.standard_error)


@pytest.mark.parametrize(
    ("model", "response", "status", "unbounded"),
    [
        (("nbinom2",), FRAME["depth"] // 1e3, Status.BOUNDARY, [4]),
        (("nbinom2", True), COUNT + 1, Status.BOUNDARY, [4, 5]),
        (("truncated_nbinom2", True), COUNT + 1, Status.BOUNDARY, [4, 5]),
        (("poisson", False, "+ (1 | site)"), FRAME["depth"] // 1e3, Status.BOUNDARY, [4]),
        (("nbinom2",), COUNT * (FRAME["arm"] != "drug"), Status.SEPARATED, [2]),
        (("binomial",), COUNT * (FRAME["arm"] != "control"), Status.SEPARATED, [0, 2, 3]),
        (("truncated_nbinom2", True), COUNT * (FRAME["arm"] != "drug"), Status.SEPARATED, [2]),
    ],
)
def test_limits_have_a_likelihood_and_errors_for_the_rest(model, response, status, unbounded):
    fits = fit_many(design_of(*model), np.array([response], dtype=float), standard_errors=True, n_jobs=1)
    assert fits.status[0] == status
    assert np.isfinite(fits.loglik[0])
    assert np.flatnonzero(~np.isfinite(fits.standard_errors[0])).tolist() == unbounded
    assert np.isinf(fits.standard_errors[0, unbounded]).all()


def test_the_full_model_never_ends_below_the_null():
    responses = np.random.default_rng(5).negative_binomial(0.2, 0.02, (30, len(FRAME))).astype(float)
    null, full = fit_nested(without_last_columns(design_of("nbinom2", True), 1), responses, n_jobs=1)
    assert (full.loglik >= null.loglik).all()


def test_one_bad_response_stays_on_its_row():
    steps = []
    responses = np.array([COUNT, np.full(len(COUNT), np.inf), COUNT])
    fits = fit_many(design_of(), responses, n_jobs=2, advance=steps.append)
    assert fits.status.tolist() == [Status.OK, Status.FAILED, Status.OK]
    assert list(fits.warnings) == [1]
    assert np.isnan(fits.loglik[1])
    assert fits.loglik[0] == fits.loglik[2]
    assert sum(steps) == 6


def test_a_time_out_fails_the_row_and_the_next_call_works():
    slow = fit_many(design_of("nbinom2", True, "+ (1 | site)"), COUNT[None], n_jobs=1, timeout=0.005)
    assert slow.status[0] == Status.FAILED
    assert slow.warnings[0]
    assert fit_many(design_of(), COUNT[None], n_jobs=1).status[0] == Status.OK


def test_memory_is_flat():
    def resident_after(n_fits):
        fit_many(design_of("poisson", fixed="x"), np.tile(COUNT, (n_fits, 1)), n_jobs=1)
        workers = [worker for worker in current_pool().workers if worker.alive]
        return sum(psutil.Process(worker.process.pid).memory_info().rss for worker in workers)

    warm = resident_after(150)
    assert resident_after(300) - warm < 30e6


def test_a_glmmtmb_that_gets_the_known_fit_wrong_is_an_installation_fault(tmp_path):
    (tmp_path / "broken.R").write_text(SCRIPT.path.read_text().replace("c(1, 4, 9,", "c(1, 4, 8,"))
    with pytest.raises(RUnavailableError, match=r"Installation fault.*TMB or Matrix"):
        dataclasses.replace(SCRIPT, path=tmp_path / "broken.R").require()
