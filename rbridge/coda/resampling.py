"""Cross-validation of any signature method: held-out scores, the choice of size, and how often taxa are chosen."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from rbridge.coda.problem import Problem, Training
from rbridge.core.errors import InputError, check_choice
from rbridge.core.progress import track
from rbridge.core.threads import map_threads
from rbridge.data.scores import auc, binomial_deviance, squared_error

RULES = ("1se", "best")
_RANKING = ("auc", "rsq", "tjur")  # these compare the classes, so a fold must hold both


class FoldFit(NamedTuple):
    """One fold's models, from the smallest up."""

    predictions: np.ndarray  # held-out samples × models
    signs: np.ndarray  # models × training taxa: the side of each taxon, or 0


# From the training table, and the held-out samples' logs and covariates.
FoldFitter = Callable[[Training, np.ndarray, np.ndarray], FoldFit]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class CrossValidation:
    """`curve` has the held-out criterion's `mean` and `se` for each size or lambda, and `chosen` labels a row.

    `frequencies` and `balances` give the share of folds that chose each taxon and each whole signature there.
    """

    criterion: str
    curve: pd.DataFrame
    chosen: float
    frequencies: pd.DataFrame
    balances: pd.DataFrame
    folds: pd.DataFrame  # samples × repeats

    def summary(self) -> str:
        mean, se = self.curve.loc[self.chosen, ["mean", "se"]]
        shape = f"{self.folds.to_numpy().max() + 1} folds × {self.folds.shape[1]}"
        return f"held-out {self.criterion} {mean:.4g} ± {se:.2g} ({shape})"

    def __repr__(self) -> str:
        return f"{self.summary()}\n{self.curve}"


def read_criterion(criterion: str | None, binomial: bool, default: str) -> str:
    """For a continuous outcome, explained deviance and R² order models as the mean squared error does."""
    if criterion is None:
        return default if binomial else "mse"
    check_choice("criterion", criterion, (*_RANKING, "deviance", "mse"))
    if binomial and criterion == "mse":
        raise InputError(
            'criterion="mse" needs a continuous outcome. For numbers with two values, pass family="gaussian".'
        )
    if not binomial and criterion in ("auc", "tjur"):
        raise InputError(f'criterion="{criterion}" needs two classes, but the outcome is continuous. Use "mse".')
    return criterion if binomial else "mse"


def null_deviance(y: np.ndarray, binomial: bool) -> float:
    """The mean deviance of the model with only an intercept."""
    if not binomial:
        return float(y.var())
    share = y.mean()
    return float(-2 * (share * np.log(share) + (1 - share) * np.log1p(-share)))


def _held_out(criterion: str, y: np.ndarray, predictions: np.ndarray, baseline: float) -> np.ndarray:
    """Nothing is refitted or turned round, so a model that points the wrong way scores badly."""
    if criterion == "mse":
        return squared_error(y, predictions).mean(axis=0)
    if criterion == "deviance":
        return 1 - binomial_deviance(y, predictions).mean(axis=0) / baseline
    if criterion == "auc":
        return auc(y, predictions)
    tjur = predictions[y == 1].mean(axis=0) - predictions[y == 0].mean(axis=0)
    if criterion == "tjur":
        return tjur
    return tjur * np.abs(tjur) * y.var() / np.maximum(predictions.var(axis=0), 1e-24)


class Resampled:
    """Every fold, fitted once with its own zero replacement."""

    def __init__(
        self,
        problem: Problem,
        folds: np.ndarray,
        fit_fold: FoldFitter,
        *,
        label: str,
        backend: str,
        n_jobs: int | None,
        progress: bool | None,
    ) -> None:
        self._problem, self._folds = problem, folds
        self._tests = [(repeat, codes == fold) for repeat, codes in enumerate(folds) for fold in np.unique(codes)]

        def run(test: np.ndarray) -> tuple[np.ndarray, FoldFit]:
            training = problem.training(~test)
            logs = np.log(training.zeros.apply(problem.counts[test][:, training.taxa]))
            fitted = fit_fold(training, logs, problem.covariates[test])
            advance(1)
            return training.taxa, fitted

        with track(label, len(self._tests), progress, backend) as advance:
            self._fits = map_threads(run, [test for _, test in self._tests], n_jobs)

    def curve(self, criterion: str) -> tuple[np.ndarray, np.ndarray]:
        """The mean over folds and its standard error.

        Where a fold has one class and the criterion needs both, each repeat's folds are pooled, and the standard
        error is the jackknife's over folds.
        """
        y = self._problem.outcome.values
        baseline = null_deviance(y, criterion != "mse")
        parts = [(*test, fit.predictions) for test, (_, fit) in zip(self._tests, self._fits, strict=True)]
        if criterion not in _RANKING or all(np.ptp(y[test]) for _, test, _ in parts):
            scores = np.array([_held_out(criterion, y[test], made, baseline) for _, test, made in parts])
            return scores.mean(axis=0), scores.std(axis=0, ddof=1) / np.sqrt(len(scores))
        pooled = np.empty((len(self._folds), len(y), parts[0][2].shape[1]))
        for repeat, test, made in parts:
            pooled[repeat, test] = made
        without = np.array([_held_out(criterion, y[~test], pooled[at, ~test], baseline) for at, test, _ in parts])
        n_folds = len(parts) / len(pooled)
        mean = np.mean([_held_out(criterion, y, made, baseline) for made in pooled], axis=0)
        return mean, np.sqrt((n_folds - 1) * without.var(axis=0) / len(pooled))

    def ends_clearly_worse(self, criterion: str) -> bool:
        """Whether the largest model falls short of the best by over both of their standard errors."""
        mean, se = self.curve(criterion)
        best = mean.argmin() if criterion == "mse" else mean.argmax()
        return bool(abs(mean[best] - mean[-1]) > se[best] + se[-1])

    def report(self, criterion: str, labels: pd.Index, rule: str, fixed: int | None) -> tuple[int, CrossValidation]:
        """The position of the chosen model, which is `fixed` or follows the `rule`, and the tables about it."""
        mean, se = self.curve(criterion)
        merit = -mean if criterion == "mse" else mean
        best = int(merit.argmax())
        chosen = best if rule == "best" else int((merit >= merit[best] - se[best]).argmax())
        chosen = chosen if fixed is None else fixed
        taxa = self._problem.taxa
        signs = np.zeros((len(self._fits), len(taxa)), dtype=np.int8)
        for row, (columns, fit) in zip(signs, self._fits, strict=True):
            row[columns] = fit.signs[chosen]
        shares = {"selected": signs != 0, "numerator": signs > 0, "denominator": signs < 0}
        frequencies = pd.DataFrame({name: marks.mean(axis=0) for name, marks in shares.items()}, taxa.rename("taxon"))
        found = Counter((tuple(taxa[row > 0]), tuple(taxa[row < 0])) for row in signs)
        balances = [(*sides, count / len(signs)) for sides, count in found.most_common()]
        return chosen, CrossValidation(
            criterion=criterion,
            curve=pd.DataFrame({"mean": mean, "se": se}, labels),
            chosen=labels[chosen].item(),
            frequencies=frequencies[signs.any(axis=0)].sort_values("selected", ascending=False, kind="stable"),
            balances=pd.DataFrame(balances, columns=["numerator", "denominator", "frequency"]),
            folds=pd.DataFrame(self._folds.T, self._problem.samples).rename_axis(columns="repeat"),
        )
