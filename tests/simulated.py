"""Seeded studies with a known truth."""

import numpy as np
import pandas as pd

import rbridge as rb


def _study(rng, metadata, shifts, dispersion=1.5):
    """Zero-inflated NB counts. `shifts` is samples × taxa, on the log scale."""
    n_samples, n_taxa = shifts.shape
    depth = rng.integers(20_000, 60_000, n_samples)
    means = depth[:, None] * np.exp(rng.normal(-5, 0.7, n_taxa) + np.minimum(shifts, 3.5)) / n_taxa
    present = rng.random(shifts.shape) > np.linspace(0, 0.7, n_taxa)
    counts = present * rng.poisson(rng.gamma(dispersion, means / dispersion))
    samples = [f"s{number}" for number in range(n_samples)]
    table = pd.DataFrame(counts, samples, [f"t{number}" for number in range(n_taxa)])
    return rb.Dataset(table, pd.DataFrame(metadata, samples), depth=np.maximum(depth, counts.sum(axis=1)))


def count_study(seed, n_samples=100, n_taxa=12, *, per_subject=1, effects=()):
    """`status` is constant within `subject`; the first taxa have the given log fold changes."""
    rng = np.random.default_rng(seed)
    subject, site = np.arange(n_samples) // per_subject, rng.integers(4, size=n_samples)
    status = rng.permutation(subject.max() + 1)[subject] % 2 == 1
    shifts = np.outer(status, np.pad(effects, (0, n_taxa - len(effects))))
    if per_subject > 1:
        shifts = shifts + rng.normal(0, 0.8, (subject.max() + 1, n_taxa))[subject]
    metadata = {"status": status, "age": rng.normal(60, 10, n_samples), "subject": subject, "site": site}
    return _study(rng, metadata, shifts)


def confounded_study(seed, n_samples, n_taxa):
    """Age drives the outcome and every taxon's mean and spread; the outcome itself does nothing."""
    rng = np.random.default_rng(seed)
    age = rng.normal(size=n_samples)
    status = rng.random(n_samples) < 1 / (1 + np.exp(1 - 2 * age))
    shifts = np.outer(age, rng.normal(0, 0.5, n_taxa)) + 0.25 * age[:, None] ** 2
    return _study(rng, {"status": status, "age": age}, shifts, dispersion=np.exp(-0.7 * age)[:, None])
