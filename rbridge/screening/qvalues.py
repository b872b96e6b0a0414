"""False discovery rates."""

import numpy as np

Q_METHODS = ("bh", "storey")

_STOREY_LAMBDA = 0.5


def q_values(p_values: np.ndarray, method: str, tested: np.ndarray) -> np.ndarray:
    """Benjamini-Hochberg q-values over the p-values that are not NaN.

    Storey's are those times the estimated share of true nulls, in which taxa that were not `tested` count fully.
    """
    known = np.flatnonzero(~np.isnan(p_values))
    order = known[np.argsort(p_values[known])[::-1]]
    nulls: float = len(known)
    if method == "storey":
        in_play = p_values[known][tested[known]]
        estimate = (1 + (in_play > _STOREY_LAMBDA).sum()) / (1 - _STOREY_LAMBDA)
        nulls -= max(len(in_play) - estimate, 0)
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.minimum.accumulate(p_values[order] * nulls / np.arange(len(known), 0, -1))
    return np.where(tested, np.minimum(adjusted, 1), p_values)
