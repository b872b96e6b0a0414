"""How the outcome depends on the covariates, which a permutation must keep."""

import numpy as np

_FIXED_RIDGE = 0.1  # on standardised columns: it only keeps a separated fit finite
_LEVEL_RIDGE = 2.0  # a grouping factor's levels are shrunk, as random effects are
_MAX_STEPS = 50


def explained_share(measure: np.ndarray, labels: np.ndarray) -> float:
    """The R² of one column on the outcome's columns; 0 if it is constant."""
    centred, columns = measure - measure.mean(), labels - labels.mean(axis=0)
    if np.ptp(measure) == 0:
        return 0.0
    return float(centred @ columns @ np.linalg.lstsq(columns, centred, rcond=None)[0] / (centred @ centred))


def level_means(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Each column's mean at each level; 0 for a level with no rows."""
    totals = np.zeros((codes.max() + 1, values.shape[1]))
    np.add.at(totals, codes, values)
    return totals / np.maximum(np.bincount(codes), 1)[:, None]


def _within(values: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    return values - level_means(values, blocks)[blocks]


def _gaussian(values: np.ndarray, columns: np.ndarray, ridge: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    centred, gram = _within(values, blocks), columns.T @ columns
    inverse = np.linalg.inv(gram + np.diag(ridge))
    fitted = columns @ (inverse @ (columns.T @ centred))
    freedom = max(len(values) - len(np.unique(blocks)) - np.sum(inverse * gram), 1)
    return fitted / max(((centred - fitted) ** 2).sum() / freedom, 1e-12 * values.var())


def _multinomial(labels: np.ndarray, columns: np.ndarray, ridge: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    """Newton's method, with each block's class shares as its baseline."""
    everything = np.column_stack([1 - labels.sum(axis=1), labels])
    shares = np.maximum(everything - _within(everything, blocks), 0)
    # A block's own intercept inflates the slopes by size / (size − 1): twofold in pairs.
    sizes = np.bincount(blocks)[blocks]
    mixed = shares.max(axis=1) < 1 - 1e-9
    deflation = float(np.mean(1 - 1 / sizes[mixed])) if mixed.any() else 0.0
    columns = np.column_stack([np.ones(len(labels)), columns])
    penalty = np.tile(np.r_[_FIXED_RIDGE, ridge], labels.shape[1])
    classes, slopes = range(labels.shape[1]), np.zeros((labels.shape[1], columns.shape[1]))
    for _ in range(_MAX_STEPS):
        scores = np.column_stack([np.zeros(len(labels)), columns @ slopes.T])
        odds = shares * np.exp(np.clip(scores, -100, 100))
        chances = odds[:, 1:] / odds.sum(axis=1, keepdims=True)
        gradient = ((labels - chances).T @ columns).ravel() - penalty * slopes.ravel()
        weights = [[chances[:, j] * ((j == k) - chances[:, k]) for k in classes] for j in classes]
        hessian = np.block([[columns.T * weight @ columns for weight in row] for row in weights])
        step = np.linalg.solve(hessian + np.diag(penalty), gradient).reshape(slopes.shape)
        slopes += step / max(1.0, np.abs(columns @ step.T).max() / 5)
        if step.ravel() @ gradient < 1e-8:
            break
    return deflation * columns @ slopes.T


def propensity_scores(
    labels: np.ndarray, categorical: bool, fixed: np.ndarray, levels: list[np.ndarray], blocks: np.ndarray
) -> np.ndarray:
    """Scores such that unit i has the label of unit j with log-likelihood scores[i] · labels[j], up to terms
    that no reordering within a block changes. `levels` holds the indicators of further grouping factors.
    """
    centred = _within(fixed, blocks)
    spread = centred.std(axis=0)
    varies = spread > 1e-9 * np.abs(fixed).max(axis=0)
    columns = np.hstack([centred[:, varies] / spread[varies], *(_within(part, blocks) for part in levels)])
    ridge = np.where(np.arange(columns.shape[1]) < varies.sum(), _FIXED_RIDGE, _LEVEL_RIDGE)
    return (_multinomial if categorical else _gaussian)(labels, columns, ridge, blocks)
