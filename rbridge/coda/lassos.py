"""`clr_lasso` and `coda_lasso`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from rbridge.coda.assemble import assemble
from rbridge.coda.engines import ZERO_SUM, Engine
from rbridge.coda.found import LassoPath
from rbridge.coda.model import response
from rbridge.coda.paths import ClrLasso, CodaLasso, Lasso
from rbridge.coda.problem import Problem, Training, read_problem
from rbridge.coda.resampling import RULES, CrossValidation, FoldFit, Resampled, null_deviance, read_criterion
from rbridge.coda.signature import Signature
from rbridge.core.errors import InputError, check_choice, check_number
from rbridge.data.transforms import clr

_DEFAULT_FOLDS = 5
_FIRST_MOST_TAXA = 100


def _fit_fold(
    method: Callable[[Training], Lasso],
    lambdas: np.ndarray,
    n_taxa: int | None,
    training: Training,
    logs: np.ndarray,
    covariates: np.ndarray,
) -> FoldFit:
    lasso = method(training)
    path = lasso.path(lambdas)
    rows = np.minimum(np.arange(len(lambdas)), len(path.lambdas) - 1)
    signs = np.sign(path.weights[rows]).astype(np.int8)
    if n_taxa is not None:
        signs[-1] = np.sign(lasso.of_size(n_taxa).weights[-1])
    return FoldFit(response(lasso.predictors(path, clr(logs), covariates)[:, rows], training.binomial), signs)


def _signature(problem: Problem, lasso: Lasso, path: LassoPath, chosen: int, cv: CrossValidation | None) -> Signature:
    training = lasso.training
    point = path.rows(slice(chosen, chosen + 1))
    selected, finer, entries = lasso.order_of_entry(path.rows(slice(chosen + 1)))
    entering = finer.rows(entries).joined(point)
    explained = 1 - lasso.mean_deviance(entering) / null_deviance(training.y, training.binomial)
    weights, ever = point.weights[0, selected], path.weights.any(axis=0)
    taxa = problem.taxa[training.taxa[ever]].rename("taxon")
    return assemble(
        problem,
        training,
        lasso.engine,
        selected=selected,
        weights=weights,
        scores=lasso.features[:, selected] @ weights,
        centred=lasso.centred,
        shrunken=np.append(point.unpenalised[0], 1.0),
        method=lasso.name,
        criterion="deviance",
        criterion_by_step=explained[:-1],
        ties_by_step=np.zeros(len(selected), dtype=int),
        cv=cv,
        lam=float(point.lambdas[0]),
        objective=float(lasso.objective(point)[0]),
        shrunken_explained_deviance=max(0.0, float(explained[-1])),
        path=pd.DataFrame(path.weights[:, ever].T, taxa, pd.Index(path.lambdas, name="lambda")),
    )


def _path_to(lasso: Lasso, n_taxa: int | None, lam: float | None) -> LassoPath:
    if lam is not None:
        return lasso.down_to(lam)
    assert n_taxa is not None
    path = lasso.of_size(n_taxa)
    if path.sizes[-1] < n_taxa:
        lasso.engine.notes.append(f"No lambda on the path gives {n_taxa} taxa, so the signature has {path.sizes[-1]}.")
    return path


def _path_past_the_best(
    lasso: Lasso, criterion: str, cross_validate: Callable[[LassoPath], Resampled]
) -> tuple[LassoPath, Resampled]:
    """Large models take nearly all of a path's time, so it goes on only while they might still win."""
    grid, most_taxa = lasso.grid(), _FIRST_MOST_TAXA
    while True:
        path = lasso.path(grid, most_taxa)
        resampled = cross_validate(path)
        is_whole = len(path.lambdas) == len(grid) or most_taxa >= len(lasso.training.taxa)
        if is_whole or resampled.ends_clearly_worse(criterion):
            return path, resampled
        most_taxa *= 4


def _check_size(kind: type[Lasso], n_taxa: int | None, lam: float | None, alpha: float) -> None:
    check_number("alpha", alpha, 0.001, 1)
    if n_taxa is not None and lam is not None:
        raise InputError("Give n_taxa or lam, not both.")
    if n_taxa is not None:
        check_number("n_taxa", n_taxa, 1 if kind.centred else 2, whole=True)
    if lam is not None:
        check_number("lam", lam, 1e-12)


def _fit(
    kind: type[Lasso],
    problem: Problem,
    *,
    n_taxa: int | None,
    lam: float | None,
    alpha: float,
    standardize: bool,
    criterion: str | None,
    rule: str,
    split: tuple[Any, int, Any, int],
    backend: str | None,
    n_jobs: int | None,
    progress: bool | None,
) -> Signature:
    _check_size(kind, n_taxa, lam, alpha)
    check_choice("rule", rule, RULES)
    criterion = read_criterion(criterion, bool(problem.outcome.classes), "deviance")
    folds, repeats, groups, seed = split
    sized = n_taxa is not None or lam is not None
    resample = not sized or folds is not None or not (groups is None or groups is False) or repeats != 1
    folds = _DEFAULT_FOLDS if folds is None else folds
    codes, notes = problem.folds(folds, repeats, groups, seed) if resample else (None, [])
    engine = Engine(backend, ZERO_SUM)
    engine.notes += notes
    method = partial(kind, engine=engine, alpha=float(alpha), standardize=standardize)
    lasso = method(problem.training())

    def cross_validate(path: LassoPath) -> Resampled:
        assert codes is not None
        fit_fold = partial(_fit_fold, method, path.lambdas, n_taxa)
        return Resampled(
            problem, codes, fit_fold, label=kind.name, backend=engine.backend, n_jobs=n_jobs, progress=progress
        )

    if sized:
        path = _path_to(lasso, n_taxa, lam)
        if codes is None:
            return _signature(problem, lasso, path, len(path.lambdas) - 1, None)
        resampled = cross_validate(path)
    else:
        path, resampled = _path_past_the_best(lasso, criterion, cross_validate)
    labels = pd.Index(path.lambdas, name="lambda")
    chosen, cv = resampled.report(criterion, labels, rule, len(labels) - 1 if sized else None)
    cv.curve["n_taxa"] = path.sizes
    return _signature(problem, lasso, path, chosen, cv)


def coda_lasso(
    counts: Any,
    y: Any,
    *,
    covariates: Any = None,
    n_taxa: int | None = None,
    lam: float | None = None,
    alpha: float = 1.0,
    zeros: str = "bayes",
    family: str | None = None,
    positive_class: Any = None,
    criterion: str | None = None,
    rule: str = "1se",
    folds: Any = None,
    repeats: int = 1,
    groups: Any = None,
    seed: int = 0,
    backend: str | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Signature:
    """A sparse log-contrast: the exact minimum, over weights β on unstandardised log abundances, of

        mean deviance / 2  +  λ Σⱼ (α |βⱼ| + (1 − α) βⱼ² / 2)    subject to    Σⱼ βⱼ = 0.

    Args:
        counts: As for `selbal`.
        y: As for `selbal`.
        covariates: As for `selbal`. They are outside both the penalty and the constraint.
        n_taxa: Take a λ that selects this many taxa.
        lam: λ. With neither this nor `n_taxa`, cross-validation chooses it.
        alpha: α: 1 is the lasso, and less is the elastic net.
        zeros: As for `selbal`.
        family: As for `selbal`.
        positive_class: As for `selbal`.
        criterion: What cross-validation measures on the shrunken fit; by default the deviance.
        rule: As for `selbal_cv`.
        folds: As for `selbal_cv`; 5 by default. With `n_taxa` or `lam`, give it to get selection frequencies.
        repeats: As for `selbal_cv`.
        groups: As for `selbal_cv`.
        seed: Seeds the folds.
        backend: "r" (glmnet on pairwise log-ratios), "native" or "auto".
        n_jobs: How many folds are fitted at once; by default one for each core.
        progress: Whether to show progress; by default only on a terminal.
    """
    return _fit(
        CodaLasso,
        read_problem(counts, y, covariates=covariates, zeros=zeros, family=family, positive_class=positive_class),
        n_taxa=n_taxa,
        lam=lam,
        alpha=alpha,
        standardize=False,
        criterion=criterion,
        rule=rule,
        split=(folds, repeats, groups, seed),
        backend=backend,
        n_jobs=n_jobs,
        progress=progress,
    )


def clr_lasso(
    counts: Any,
    y: Any,
    *,
    covariates: Any = None,
    n_taxa: int | None = None,
    lam: float | None = None,
    alpha: float = 1.0,
    standardize: bool = True,
    zeros: str = "bayes",
    family: str | None = None,
    positive_class: Any = None,
    criterion: str | None = None,
    rule: str = "1se",
    folds: Any = None,
    repeats: int = 1,
    groups: Any = None,
    seed: int = 0,
    backend: str | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Signature:
    """`glmnet` on centred log-ratios, with unpenalised covariates. The objective and `lam` are glmnet's.

    `standardize` says whether the penalty sees log-ratios of unit variance. The other options are those of
    `coda_lasso`. Each centred log-ratio depends on every taxon, so prediction needs them all.
    """
    problem = read_problem(counts, y, covariates=covariates, zeros=zeros, family=family, positive_class=positive_class)
    size = {"n_taxa": n_taxa, "lam": lam, "alpha": alpha, "standardize": bool(standardize)}
    choice = {"criterion": criterion, "rule": rule, "split": (folds, repeats, groups, seed)}
    options: dict[str, Any] = size | choice
    return _fit(ClrLasso, problem, **options, backend=backend, n_jobs=n_jobs, progress=progress)
