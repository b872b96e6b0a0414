"""Transforms of abundances, with samples in rows."""

import numpy as np


def arcsine_root(counts: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """arcsin √(count / depth), where `depth` is each sample's total before any taxon was dropped."""
    return np.arcsin(np.sqrt(np.minimum(counts / np.where(depth > 0, depth, 1)[:, None], 1.0)))


def binary(counts: np.ndarray) -> np.ndarray:
    """1 where a taxon is present, and 0 where it is not."""
    return (counts > 0).astype(np.float64)


def clr(logs: np.ndarray) -> np.ndarray:
    """Centred log-ratios, from log abundances."""
    return logs - logs.mean(axis=1, keepdims=True)


def balance_weights(in_numerator: np.ndarray) -> np.ndarray:
    """Weights on log abundances that give √(k₊k₋ / (k₊ + k₋)) × (numerator's mean − denominator's mean)."""
    above = int(in_numerator.sum())
    below = len(in_numerator) - above
    return np.sqrt(above * below / (above + below)) * np.where(in_numerator, 1 / above, -1 / below)
