"""selbal and coda-lasso beside plain R. Real studies are used where present, else seeded tables of their shape."""

import math
import warnings
from collections.abc import Iterator
from functools import partial

import pandas as pd

import rbridge as rb
from benchmarks.harness import Row, best_seconds, r_seconds
from rbridge.r.selbal_file import find_selbal
from tests.signature_support import plain_selbal_setup, synthetic_study
from tests.support import SHARED, study

R_CRITERIA = {"auc": "AUC", "deviance": "Dev", "rsq": "Rsq", "tjur": "Tjur"}
SAMPLED_TAXA = 50


def _table(name: str, outcome: str, shape: tuple[int, int]) -> tuple[str, pd.DataFrame, pd.Series]:
    if (SHARED / "data" / name).exists():
        counts, metadata = study(name)
        return name, counts, metadata[outcome]
    counts, metadata = synthetic_study(0, *shape, depth=100_000)
    return "synthetic {} × {}".format(*shape), counts, metadata["status"]


def _r_selbal(
    counts: pd.DataFrame, y: pd.Series, criterion: str, max_taxa: int, covariates: pd.DataFrame | None = None
) -> float:
    tables = {"x": counts, "y": y.to_frame()} | ({} if covariates is None else {"z": covariates})
    setup = f"{plain_selbal_setup(find_selbal())}\nfor (i in 1:3) selbal(x[1:4] + 1, y[[1]], draw = FALSE)"
    options = f'logit.acc = "{R_CRITERIA[criterion]}", maxV = {max_taxa}, covar = {"z" if "z" in tables else "NULL"}'
    return r_seconds(setup, f"selbal(x, y[[1]], {options}, draw = FALSE)", tables)


def _r_seconds_a_fit(counts: pd.DataFrame, y: pd.Series, criterion: str) -> float:
    return _r_selbal(counts.iloc[:, :SAMPLED_TAXA], y, criterion, 2) / math.comb(SAMPLED_TAXA, 2)


def _native_seconds(method: partial[rb.Signature]) -> float:
    work = partial(method, backend="native", n_jobs=1)
    work()
    return best_seconds(work)


def _selbal_rows(quick: bool) -> Iterator[Row]:
    name, counts, y = _table("crohn", "status", (975, 48))
    age = synthetic_study(0, len(y))[1][["age"]].set_axis(y.index)
    cases = [("deviance", None), ("auc", None), ("rsq", None), ("tjur", None), ("auc", age), ("deviance", age)]
    for criterion, covariates in cases[: 1 if quick else None]:
        table = counts + 1 if criterion == "deviance" else counts
        native = partial(rb.selbal, table, y, covariates=covariates, criterion=criterion, max_taxa=12)
        case = f"{name}, {criterion}{'' if covariates is None else ' with a covariate'}, 12 taxa"
        yield Row("selbal", case, _r_selbal(table, y, criterion, 12, covariates), _native_seconds(native))
    name, counts, y = _table("hfhs", "diet", (47, 558))
    for criterion in ["deviance", "auc"][: 1 if quick else None]:
        in_r = _r_seconds_a_fit(counts, y, criterion) * math.comb(counts.shape[1], 2)
        native = partial(rb.selbal, counts, y, criterion=criterion, max_taxa=2)
        note = f"R extrapolated from the pairs of {SAMPLED_TAXA} taxa"
        yield Row("selbal", f"{name}, {criterion}, 2 taxa", in_r, _native_seconds(native), note)


def _cross_validation_row() -> Row:
    counts, metadata = synthetic_study(0, 500, 500, depth=20_000)
    y = metadata["status"]
    in_r = _r_seconds_a_fit(counts.iloc[:400], y.iloc[:400], "auc") * math.comb(500, 2) * 50
    native = best_seconds(partial(rb.selbal_cv, counts, y, backend="native", n_jobs=1))
    note = f"R extrapolated from the pairs of {SAMPLED_TAXA} taxa, counting first steps only"
    return Row("selbal_cv", "synthetic 500 × 500, auc, 5 folds × 10", in_r, native, note)


def _coda_lasso_rows() -> Iterator[Row]:
    name, counts, y = _table("crohn", "status", (975, 48))
    counts = counts + 1
    largest = rb.coda_lasso(counts, y, n_taxa=2, backend="native").path.columns[0]
    native = partial(rb.coda_lasso, counts, y, lam=largest * 1.0001e-4)
    lambdas = native(backend="native").path.columns.to_frame(index=False)
    tables, ours = {"x": counts, "y": y.to_frame(), "lambdas": lambdas}, _native_seconds(native)
    for thresh, note in [(1e-12, "optimal to 1e-6, as ours is"), (1e-7, "its default, optimal to about 1e-4")]:
        work = f"""
            logs <- log(as.matrix(x)); pairs <- combn(ncol(logs), 2)
            suppressWarnings(glmnet(logs[, pairs[1, ]] - logs[, pairs[2, ]], y[[1]], family = "binomial",
                                    standardize = FALSE, lambda = 2 * lambdas[[1]], thresh = {thresh}))"""
        case = f"{name}, {len(lambdas)} lambdas, glmnet on all pairs at thresh {thresh}"
        yield Row("coda_lasso", case, r_seconds("library(glmnet)", work, tables), ours, note)


def run(quick: bool) -> Iterator[Row]:
    with warnings.catch_warnings(action="ignore", category=rb.RBridgeWarning):
        rows = list(_coda_lasso_rows())
        if find_selbal():
            rows += _selbal_rows(quick)
            rows += [] if quick else [_cross_validation_row()]
    yield from rows
