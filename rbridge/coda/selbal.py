"""`selbal` and `selbal_cv`."""

import logging
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from rbridge.coda.assemble import assemble
from rbridge.coda.engines import SELBAL, Engine
from rbridge.coda.found import Search
from rbridge.coda.model import response
from rbridge.coda.paths import LASSOS
from rbridge.coda.problem import Problem, Training, read_problem
from rbridge.coda.resampling import RULES, CrossValidation, FoldFit, Resampled, read_criterion
from rbridge.coda.signature import Signature
from rbridge.core.errors import check_choice, check_number
from rbridge.core.progress import track
from rbridge.core.threads import stop_if_abandoned
from rbridge.data.transforms import balance_weights

_SLOW_PAIRS_IN_R = 20_000


@dataclass(frozen=True)
class _Searcher:
    engine: Engine
    criterion: str
    prefilter: str | None
    prefilter_taxa: int

    def __post_init__(self) -> None:
        if self.prefilter is not None:
            check_choice("prefilter", self.prefilter, LASSOS)
            check_number("prefilter_taxa", self.prefilter_taxa, 2, whole=True)

    def _candidates(self, training: Training) -> np.ndarray:
        everything = np.arange(len(training.taxa))
        if self.prefilter is None or len(everything) <= self.prefilter_taxa:
            return everything
        kept = np.flatnonzero(LASSOS[self.prefilter](training, self.engine).of_size(self.prefilter_taxa).weights[-1])
        return kept if len(kept) >= 2 else everything

    def fit_fold(self, max_taxa: int, training: Training, logs: np.ndarray, covariates: np.ndarray) -> FoldFit:
        """A search that stops early repeats its last balance."""
        found = self.engine.search(training, self._candidates(training), self.criterion, max_taxa, 1, stop_if_abandoned)
        coefficients, _ = self.engine.refit(training, found.balances_by_step(training.logs))
        links = coefficients[:, :1] + coefficients[:, -1:] * found.balances_by_step(logs)
        links += (coefficients[:, None, 1:-1] * covariates).sum(axis=2)
        steps = np.minimum(np.arange(max_taxa - 1), len(links) - 1)
        signs = np.zeros((max_taxa - 1, len(training.taxa)), dtype=np.int8)
        signs[:, found.taxa] = np.where(found.in_numerator, 1, -1) * (np.arange(len(found.taxa)) < steps[:, None] + 2)
        return FoldFit(response(links[steps].T, training.binomial), signs)

    def _search(self, training: Training, max_taxa: int, n_jobs: int | None, progress: bool | None) -> Search:
        candidates = self._candidates(training)
        pairs = len(candidates) * (len(candidates) - 1) // 2
        if self.engine.backend == "r" and pairs > _SLOW_PAIRS_IN_R and progress is not False:
            logging.getLogger("rbridge").warning(
                f'selbal will fit {pairs:,} pairs in R, which takes minutes; backend="native" is much faster.'
            )
        with track("selbal", pairs, progress) as advance:
            return self.engine.search(training, candidates, self.criterion, max_taxa, n_jobs, advance)

    def signature(
        self, problem: Problem, max_taxa: int, cv: CrossValidation | None, n_jobs: int | None, progress: bool | None
    ) -> Signature:
        training = problem.training()
        found = self._search(training, max_taxa, n_jobs, progress)
        return assemble(
            problem,
            training,
            self.engine,
            selected=found.taxa,
            weights=balance_weights(found.in_numerator),
            scores=found.balance,
            method="selbal",
            criterion=self.criterion,
            criterion_by_step=found.values,
            ties_by_step=found.ties,
            cv=cv,
            auc_inputs=(training.logs[:, found.taxa], training.y) if self.criterion == "auc" else None,
        )


def _size_limit(max_taxa: int | None, problem: Problem) -> int:
    if max_taxa is not None:
        check_number("max_taxa", max_taxa, 2, whole=True)
    return max(2, min(len(problem.taxa), max_taxa or len(problem.taxa)))


def selbal(
    counts: Any,
    y: Any,
    *,
    covariates: Any = None,
    criterion: str | None = None,
    max_taxa: int | None = None,
    zeros: str = "bayes",
    family: str | None = None,
    positive_class: Any = None,
    prefilter: str | None = None,
    prefilter_taxa: int = 50,
    backend: str | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Signature:
    """Search greedily for the balance of two groups of taxa that best explains the outcome.

    A balance is √(k₊k₋ / (k₊ + k₋)) × (mean log of the numerator − mean log of the denominator). The search takes
    the best pair, then adds the best taxon to either side while the criterion improves. Ties go to the lowest
    denominator column and then the lowest numerator; for additions, to the numerator and then the lowest column.

    Args:
        counts: Samples × taxa, as counts or proportions: a DataFrame, an array or a Dataset.
        y: Two classes or a number for each sample, or the name of a Dataset's metadata column.
        covariates: A DataFrame or a Series, or a formula such as "age + sex" on a Dataset's metadata.
        criterion: For two classes "auc" (the default), "deviance", "rsq" or "tjur"; for a number, "mse".
        max_taxa: The most taxa in the balance; by default no limit.
        zeros: "bayes" (Bayesian-multiplicative replacement) or "one" (add 1 to every cell).
        family: "binomial" or "gaussian"; by default from `y`.
        positive_class: The class whose probability is modelled; by default the second.
        prefilter: "clr_lasso" or "coda_lasso", to search only among the taxa that this lasso keeps.
        prefilter_taxa: How many taxa the lasso may keep.
        backend: "r", "native" or "auto".
        n_jobs: Threads for the native search over pairs; by default one for each core.
        progress: Whether to show progress; by default only on a terminal.
    """
    problem = read_problem(counts, y, covariates=covariates, zeros=zeros, family=family, positive_class=positive_class)
    limit, criterion = _size_limit(max_taxa, problem), read_criterion(criterion, bool(problem.outcome.classes), "auc")
    searcher = _Searcher(Engine(backend, SELBAL), criterion, prefilter, prefilter_taxa)
    return searcher.signature(problem, limit, None, n_jobs, progress)


def selbal_cv(
    counts: Any,
    y: Any,
    *,
    covariates: Any = None,
    criterion: str | None = None,
    max_taxa: int = 20,
    n_taxa: int | None = None,
    rule: str = "1se",
    folds: Any = 5,
    repeats: int = 10,
    groups: Any = None,
    seed: int = 0,
    zeros: str = "bayes",
    family: str | None = None,
    positive_class: Any = None,
    prefilter: str | None = None,
    prefilter_taxa: int = 50,
    backend: str | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Signature:
    """`selbal`, with its size chosen by cross-validation. The result's `cv` has the curve and the frequencies.

    Zero replacement, the prefilter and the search see only each fold's training samples.

    Args:
        max_taxa: The largest size that is tried.
        n_taxa: Fixes the size, so that cross-validation only reports on it.
        rule: "1se" takes the smallest size within one standard error of the best; "best" takes the best.
        folds: A number of folds, stratified by class; "loo"; or each sample's fold label (a table for repeats).
        repeats: How many times a number of folds is drawn.
        groups: A label for each sample, or a metadata column, such as its subject. Groups are never split. By
            default, a Dataset's column with a name such as "patient_id"; False lets folds split those.
        seed: Seeds the folds, which are the same on both backends.
        backend: "native" (the default), "r" or "auto".
        n_jobs: How many folds are fitted at once; by default one for each core.

    The other options are those of `selbal`.
    """
    problem = read_problem(counts, y, covariates=covariates, zeros=zeros, family=family, positive_class=positive_class)
    criterion = read_criterion(criterion, bool(problem.outcome.classes), "auc")
    limit = _size_limit(max_taxa, problem)
    check_choice("rule", rule, RULES)
    if n_taxa is not None:
        check_number("n_taxa", n_taxa, 2, limit, whole=True)
    codes, notes = problem.folds(folds, repeats, groups, seed)
    searcher = _Searcher(Engine(backend, SELBAL, default="native"), criterion, prefilter, prefilter_taxa)
    searcher.engine.notes += notes
    resampled = Resampled(
        problem,
        codes,
        partial(searcher.fit_fold, limit),
        label="selbal_cv",
        backend=searcher.engine.backend,
        n_jobs=n_jobs,
        progress=progress,
    )
    sizes = pd.Index(np.arange(2, limit + 1), name="n_taxa")
    chosen, cv = resampled.report(criterion, sizes, rule, None if n_taxa is None else n_taxa - 2)
    return searcher.signature(problem, chosen + 2, cv, n_jobs, progress)
