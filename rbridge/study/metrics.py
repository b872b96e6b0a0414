"""Measures of held-out predictions, with intervals from resampling whole groups.

Each measure takes `weights`, resamples × predictions, and gives a value for each resample.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr, stdtrit

from rbridge.lasso.families import likeliest_classes
from rbridge.study.predictor import expected

_LEVEL = 0.95
_SCORE_DIGITS = 7  # scores that differ only by a solver's rounding are ties
_CELLS_AT_ONCE = 1_000_000
_GAINS = {"auc": 1, "error_rate": -1, "mse": -1, "r2": 1}  # which way is better


class HeldOut(NamedTuple):
    """One entry for each held-out prediction. The first method is the baseline that has only an intercept."""

    y: np.ndarray
    n_classes: int
    links: np.ndarray  # methods × predictions × links
    cells: np.ndarray  # methods × predictions: one code where no taxon is used and the covariates are the same
    repeats: np.ndarray
    units: np.ndarray  # the sample, or its group

    def scores(self) -> np.ndarray:
        """Methods × predictions × links: each class's log-odds, less those of its share of the training samples.

        Holding a case out lowers the share of cases in training, and with it that case's prediction. Pooled over
        folds, this alone would rank every case below every control.
        """
        shifted = self.links - self.links[0]
        if self.n_classes > 2:
            rivals = [np.delete(shifted, place, axis=2) for place in range(self.n_classes)]
            shifted = shifted - np.stack([np.logaddexp.reduce(rest, axis=2) for rest in rivals], axis=2)
        return shifted.round(_SCORE_DIGITS)


def _by_rank(positive: np.ndarray, keys: Sequence[np.ndarray], weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weight of the positives and of the negatives at each distinct score, highest first. The last key leads."""
    order = np.lexsort(keys)[::-1]
    changes = np.any([key[order][1:] != key[order][:-1] for key in keys], axis=0)
    starts, ranked = np.flatnonzero(np.append(True, changes)), weights[:, order]
    positives = np.add.reduceat(ranked * positive[order], starts, axis=1)
    return positives, np.add.reduceat(ranked, starts, axis=1) - positives


def _area(positives: np.ndarray, negatives: np.ndarray) -> np.ndarray:
    above = positives.cumsum(axis=1)
    return (negatives * (above - positives / 2)).sum(axis=1) / (above[:, -1] * negatives.sum(axis=1))


def _average_precision(positives: np.ndarray, negatives: np.ndarray) -> np.ndarray:
    found = positives.cumsum(axis=1)
    return (positives * found / np.maximum(found + negatives.cumsum(axis=1), 1)).sum(axis=1) / found[:, -1]


def _ranking(positive: np.ndarray, scores: np.ndarray, cells: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """AUC and AUPRC. In the AUC two predictions of one cell tie: only their own labels set their models apart."""
    ranked = _by_rank(positive, [scores], weights)
    area = _area(*ranked)
    if len(np.unique(cells)) < len(np.unique(np.column_stack([cells, scores]), axis=0)):
        area += _area(*_by_rank(positive, [cells], weights)) - _area(*_by_rank(positive, [scores, cells], weights))
    return np.array([area, _average_precision(*ranked)])


def _positives(held: HeldOut) -> np.ndarray:
    """Links × predictions: the positive class of two, or each of several against the rest."""
    return held.y == np.arange(held.n_classes)[-held.links.shape[2] :, None]


def _class_measures(held: HeldOut, weights: np.ndarray) -> dict[str, np.ndarray]:
    totals = weights.sum(axis=1)
    errors = np.array([likeliest_classes(links) != held.y for links in held.links]) @ weights.T / totals
    naive = (weights @ (held.y[:, None] != np.arange(held.n_classes))).min(axis=1) / totals
    # With classes of equal size, the held-out class is always the rarer in training, and so always missed.
    errors[(held.links == held.links[0]).all(axis=(1, 2))] = naive
    ranking = [
        np.mean([_ranking(*pair, cells, weights) for pair in zip(_positives(held), scores.T, strict=True)], axis=0)
        for scores, cells in zip(held.scores(), held.cells, strict=True)
    ]
    auc, auprc = np.swapaxes(ranking, 0, 1)
    return {"error_rate": errors, "r2_error": 1 - errors / naive, "auc": auc, "auprc": auprc}


def _number_measures(held: HeldOut, weights: np.ndarray) -> dict[str, np.ndarray]:
    shares, centred = weights / weights.sum(axis=1, keepdims=True), held.y - held.y.mean()
    mse = (held.links[:, :, 0] - held.y) ** 2 @ shares.T
    return {"mse": mse, "r2": 1 - mse / (shares @ centred**2 - (shares @ centred) ** 2)}


def _repeats(held: HeldOut) -> list[HeldOut]:
    masks = [held.repeats == repeat for repeat in np.unique(held.repeats)]
    return [
        HeldOut(held.y[m], held.n_classes, held.links[:, m], held.cells[:, m], held.repeats[m], held.units[m])
        for m in masks
    ]


def _measures(held: HeldOut, draws: np.ndarray) -> dict[str, np.ndarray]:
    """Methods × resamples, averaged over the repeats. `draws` says how often each resample has each unit."""
    measure = _class_measures if held.n_classes else _number_measures
    with np.errstate(invalid="ignore", divide="ignore"):  # a resample may lack a class
        found = [measure(part, draws[:, part.units]) for part in _repeats(held)]
        values = {name: np.mean([part[name] for part in found], axis=0) for name in found[0]}
        for name, side in _GAINS.items():
            if name in values:
                values[f"{name}_gain"] = side * values[name] - (side * values[name][:2]).max(axis=0)
    return values


def _pooled_auc(held: HeldOut) -> np.ndarray:
    weights, classes = np.ones((1, len(held.y))), tuple(range(held.n_classes))
    by_class = [expected(links, classes).T[-links.shape[1] :].round(12) for links in held.links]
    return np.mean(
        [
            [
                _area(*_by_rank(positive, [column], weights))[0]
                for positive, column in zip(_positives(held), columns, strict=True)
            ]
            for columns in by_class
        ],
        axis=1,
    )


def _tail(held: HeldOut) -> float:
    """The share of resamples beyond each end. As Student's t does, it widens an interval that rests on few units."""
    by_class = [held.units[held.y == place] for place in range(held.n_classes)] or [held.units]
    count = max(2, min(len(np.unique(units)) for units in by_class))
    return float(ndtr(stdtrit(count - 1, (1 - _LEVEL) / 2) * np.sqrt(count / (count - 1))))


def measure_predictions(held: HeldOut, resamples: int, seed: int) -> pd.DataFrame:
    """A row for each method. A gain is over the better of the first two methods, in the same resample."""
    held = held._replace(units=np.unique(held.units, return_inverse=True)[1])
    n_units, rng = held.units.max() + 1, np.random.default_rng(seed)
    height = max(1, _CELLS_AT_ONCE // len(held.y))
    batches = [
        _measures(held, rng.multinomial(n_units, np.full(n_units, 1 / n_units), min(height, resamples - done)) * 1.0)
        for done in range(0, resamples if n_units > 1 else 0, height)
    ]
    estimates = {name: values[:, 0] for name, values in _measures(held, np.ones((1, n_units))).items()}
    tail = _tail(held)
    intervals: dict[str, np.ndarray | float] = {}
    for name, estimate in estimates.items():
        drawn = np.hstack([np.empty((len(estimate), 0)), *(batch[name] for batch in batches)])
        drawn = drawn[:, np.isfinite(drawn).all(axis=0)]
        ends = np.quantile(drawn, [tail, 1 - tail], axis=1) if drawn.size else [np.nan] * 2
        intervals |= {f"{name}_low": ends[0], f"{name}_high": ends[1]}
    if held.n_classes:
        with np.errstate(invalid="ignore"):
            estimates["auc_pooled"] = np.mean([_pooled_auc(part) for part in _repeats(held)], axis=0)
    return pd.DataFrame(estimates | intervals)
