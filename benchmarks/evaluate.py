"""Table 9 of Dong et al. at the paper's size, 262 samples × 587 taxa, beside a plain R script."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import rbridge as rb
from benchmarks.harness import Row, best_seconds, r_seconds
from benchmarks.screen import PLAIN_LOOP
from tests.support import study

N_SAMPLES, N_TAXA = 262, 587
SCREENS = ("zinb", "tpnb", "nb")

PLAIN_MODELS = """
suppressMessages(library(glmnet))
free <- model.matrix(~ age + sex, frame)[, -1]
predict_first <- function(x, learner) {
  x <- cbind(free, x)
  if (learner == "glm") return(sum(c(1, x[1, ]) * glm.fit(cbind(1, x[-1, ]), frame$case[-1], family = binomial())$coef))
  penalties <- rep(0:1, c(ncol(free), ncol(x) - ncol(free)))
  fit <- cv.glmnet(x[-1, ], frame$case[-1], family = "binomial", nfolds = 10, penalty.factor = penalties)
  predict(fit, x[1, , drop = FALSE], s = "lambda.min")
}
models <- function() for (x in list(asin(sqrt(as.matrix(counts) / frame$depth)), 1 * (as.matrix(counts) > 0))) {
  predict_first(x, "lasso")
  for (passed in passing) for (learner in c("glm", "lasso")) {
    if (any(passed > 0)) suppressWarnings(predict_first(x[, passed > 0, drop = FALSE], learner))
  }
}
"""


def paper_sized() -> rb.Dataset:
    """Random samples of Wallen et al.'s cohort, with their most prevalent taxa."""
    data = rb.Dataset(*study("pd_wallen"))
    data = data.subset(np.random.default_rng(0).choice(data.counts.index, N_SAMPLES, replace=False))
    return data.subset(taxa=(data.counts > 0).sum().nlargest(N_TAXA).index)


def _r_fold(data: rb.Dataset, passing: object, n_timed: int) -> tuple[float, float]:
    """The seconds of one fold's screens, from a sample of taxa, and of its 14 models."""
    frame = data.metadata.assign(depth=data.depth, case=(data.metadata["status"] == "PD").astype(int))
    tested = data.counts.loc[:, (data.counts.iloc[1:] == 0).mean() < 0.9]
    sample = tested.iloc[1:].sample(n_timed, axis=1, random_state=0)
    screens = r_seconds(
        'outcome <- "status"; fixed <- "age + sex"; random <- ""' + PLAIN_LOOP,
        f"for (y in counts) for (model in c{SCREENS}) test(y, model)",
        {"frame": frame.iloc[1:], "counts": sample},
        budget=0.01,
    )
    tables = {"frame": frame, "counts": data.counts, "passing": passing}
    return screens * tested.shape[1] / n_timed, r_seconds(PLAIN_MODELS, "models()", tables, budget=0.01)


def run(quick: bool) -> Iterator[Row]:
    data, (n_folds, n_timed) = paper_sized(), (8, 12) if quick else (80, 100)
    everyone = np.arange(N_SAMPLES)
    folds = [(np.delete(everyone, held), [held]) for held in everyone]
    table9 = partial(
        rb.evaluate,
        data,
        "status",
        covariates="age + sex",
        methods="dong",
        transform=["arcsine", "binary"],
        backend="native",
        n_jobs=1,
    )
    passing = table9(cv=folds[:1]).screening
    # The final models cost one fold more.
    ours = best_seconds(partial(table9, cv=folds[:n_folds]), budget=0.01) / (n_folds + 1) * (N_SAMPLES + 1)
    screens, models = _r_fold(data, passing, n_timed)
    note = (
        f"both extrapolated: R from one fold's models ({models:.1f} s) and its screens of {n_timed} taxa "
        f"({screens:.0f} s for all), rbridge from {n_folds} folds"
    )
    case = f"{N_SAMPLES} × {N_TAXA}, 7 methods × 2 transforms"
    yield Row("leave-one-out", case, (screens + models) * N_SAMPLES, ours, note)
