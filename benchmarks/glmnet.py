"""The native elastic net beside plain glmnet and adelie: whole calls, at default settings, on one core.

adelie needs an older NumPy than rbridge may have, so it runs under the Python that RBRIDGE_ADELIE_PYTHON
names, and is left out without one. Each note gives the most by which our objective exceeds the peer's, at any
of its lambdas.
"""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import rbridge as rb
from benchmarks.harness import Row, best_seconds, r_seconds
from tests.support import SHARED, study

FAMILIES = ("gaussian", "binomial", "poisson", "multinomial")
SHAPES = ((50, 500), (260, 20), (260, 600), (500, 2000), (5000, 100), (1000, 8000))
STUDIES = (("pd_wallen", "status"), ("crc_baxter", "dx"), ("hiv", "hiv"), ("scd14", "scd14"))
_BUDGET = 0.4  # seconds of repeats for each timing

_ADELIE = """
import sys, time, adelie, numpy as np
family, n, p = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
x, y, lambdas = np.fromfile("x").reshape(p, n).T, np.fromfile("y"), np.fromfile("lambdas")
times = []
while len(times) < 7 and sum(times) < float(sys.argv[4]):
    start = time.perf_counter()
    centres, scales = x.mean(axis=0), x.std(axis=0)
    model = getattr(adelie.glm, family)(y)
    scaled = (x - centres) / scales
    fit = adelie.grpnet(scaled, model, lmda_path=lambdas, early_exit=False, progress_bar=False)
    times.append(time.perf_counter() - start)
betas = fit.betas.toarray() / scales
np.column_stack([fit.lmdas, fit.intercepts - betas @ centres, betas]).tofile("fit")
print(min(times))
"""


@dataclass(frozen=True)
class Case:
    name: str
    x: np.ndarray
    y: np.ndarray
    family: str

    @property
    def label(self) -> str:
        return f"{self.name}, {self.family}, {self.x.shape[0]:,} × {self.x.shape[1]:,}"


def simulated(family: str, n: int, p: int) -> Case:
    """Ten true features; every pair of features has a correlation of 0.2."""
    rng = np.random.default_rng(n + p)
    x = rng.normal(size=(n, p)) + 0.5 * rng.normal(size=(n, 1))
    links = x[:, :10] @ rng.normal(scale=0.5, size=(10, 3))
    y = {
        "gaussian": links[:, 0] + rng.normal(size=n),
        "binomial": links[:, 0] + rng.logistic(size=n) > 0,
        "poisson": rng.poisson(np.exp(links[:, 0] / 2)),
        "multinomial": (links + rng.gumbel(size=(n, 3))).argmax(axis=1),
    }[family]
    return Case("simulated", x, y.astype(float), family)


def real(name: str, outcome: str) -> Case:
    """Centred log-ratios of the taxa that are in a fifth of the samples."""
    counts, metadata = study(name)
    logs = np.log1p(counts.loc[:, (counts > 0).mean() >= 0.2].to_numpy(dtype=float))
    y, family = metadata.loc[counts.index, outcome].to_numpy(), "gaussian"
    if y.dtype.kind not in "if":
        classes, y = np.unique(y, return_inverse=True)
        family = "binomial" if len(classes) == 2 else "multinomial"
    return Case(name, logs - logs.mean(axis=1, keepdims=True), y.astype(float), family)


def _excess(case: Case, folder: Path) -> str:
    """The peer left a row for each lambda in `fit`: the lambda, the intercepts, then the coefficients."""
    n_links = 3 if case.family == "multinomial" else 1
    theirs = np.fromfile(folder / "fit").reshape(-1, 1 + n_links * (1 + case.x.shape[1])).T
    ours = rb.glmnet(case.x, case.y, family=case.family, lambdas=theirs[0], backend="native")
    excess = ours.objective() / ours.objective(theirs[1 : 1 + n_links], theirs[1 + n_links :]) - 1
    return f"objective {excess.max():+.0e}"


def _r_setup(case: Case, folder: Path) -> str:
    n, p = case.x.shape
    return f"""
        suppressMessages(library(glmnet))
        setwd("{folder.as_posix()}")
        x <- matrix(readBin("x", "double", {n * p}), {n})
        y <- readBin("y", "double", {n})
        family <- "{case.family}"
    """


def _time_glmnet(case: Case, folder: Path) -> float:
    keep_fit = """
        fit <- glmnet(x, y, family)
        beta <- if (is.list(fit$beta)) do.call(rbind, fit$beta) else fit$beta
        writeBin(c(rbind(fit$lambda, fit$a0, as.matrix(beta))), "fit")
    """
    return r_seconds(_r_setup(case, folder) + keep_fit, "glmnet(x, y, family)", {}, _BUDGET)


def _time_adelie(python: str, case: Case, folder: Path) -> float:
    command = [python, "-c", _ADELIE, case.family, *map(str, (*case.x.shape, _BUDGET))]
    one_core = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    return float(subprocess.run(command, cwd=folder, env=one_core, capture_output=True, check=True).stdout)


def _path_rows(case: Case, folder: Path) -> Iterator[Row]:
    def fit() -> rb.GlmnetPath:
        return rb.glmnet(case.x, case.y, family=case.family, backend="native")

    fit().lambdas.tofile(folder / "lambdas")
    ours, fastest, peer = best_seconds(fit, _BUDGET), _time_glmnet(case, folder), "glmnet"
    note = _excess(case, folder)
    yield Row("glmnet path", case.label, fastest, ours, note)
    if python := os.environ.get("RBRIDGE_ADELIE_PYTHON"):
        # adelie has no ungrouped multinomial.
        if case.family != "multinomial" and (seconds := _time_adelie(python, case, folder)) < fastest:
            fastest, peer, note = seconds, "adelie", _excess(case, folder)
        yield Row("path, against the faster of glmnet and adelie", case.label, fastest, ours, f"{peer}; {note}")


def _cv_row(case: Case, folder: Path, n_folds: int) -> Row:
    def fit() -> rb.GlmnetCV:
        return rb.cv_glmnet(case.x, case.y, family=case.family, folds=n_folds, backend="native", n_jobs=1)

    (fit().folds.to_numpy() + 1.0).tofile(folder / "folds")
    setup = _r_setup(case, folder) + 'folds <- readBin("folds", "double", nrow(x)); glmnet(x, y, family, nlambda = 3)'
    peer = r_seconds(setup, "cv.glmnet(x, y, family = family, foldid = folds)", {}, _BUDGET)
    return Row("cv_glmnet", case.label, peer, best_seconds(fit, _BUDGET), f"{n_folds} folds")


def cases(quick: bool) -> Iterator[Case]:
    for shape in (SHAPES[0], SHAPES[2]) if quick else SHAPES:
        for family in FAMILIES[:2] if quick else FAMILIES:
            yield simulated(family, *shape)
    if SHARED.exists():
        for name, outcome in STUDIES[:1] if quick else STUDIES:
            yield real(name, outcome)


def run(quick: bool) -> Iterator[Row]:
    for case in cases(quick):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            case.x.T.tofile(folder / "x")
            case.y.tofile(folder / "y")
            yield from _path_rows(case, folder)
            if case.x.size <= 200_000:
                yield _cv_row(case, folder, 10)
            elif case.family in FAMILIES[:2]:
                yield _cv_row(case, folder, 3)
