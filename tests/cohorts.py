"""Small simulated studies, for the tests and the benchmark of `evaluate`."""

import numpy as np
import pandas as pd

import rbridge as rb


def simulate(n_samples=60, n_taxa=20, *, effect=1.5, n_signals=4, per_subject=1, seed=0):
    """Zero-inflated counts. The first taxa differ by `status`, which is constant within a subject.

    `stage` has three classes and `score` is a number; both follow `status`.
    """
    rng = np.random.default_rng(seed)
    subject = np.arange(n_samples) // per_subject
    n_subjects = subject[-1] + 1
    case = rng.permutation(np.arange(n_subjects) % 5 < 3)[subject]
    effects = np.where(np.arange(n_taxa) < n_signals, effect * (-1) ** np.arange(n_taxa), 0)
    own = rng.gamma(1.0, size=(n_subjects, n_taxa))
    own *= rng.random(own.shape) < rng.uniform(0.3, 1.1, n_taxa)
    shares = own[subject] * np.exp(rng.normal(size=n_taxa) + np.outer(case - 0.5, effects))
    shares /= shares.sum(axis=1).mean()
    counts = rng.poisson(shares * rng.uniform(10_000, 30_000, (n_samples, 1)))
    samples = pd.Index([f"s{number}" for number in range(n_samples)])
    metadata = {
        "status": np.where(case, "sick", "healthy"),
        "stage": np.where(case, rng.choice(["early", "late"], n_samples), "absent"),
        "score": case + rng.normal(0, 0.4, n_samples),
        "age": (rng.normal(60, 8, n_subjects)[subject] + 2 * effect * case).round(1),
        "sex": rng.choice(["f", "m"], n_subjects)[subject],
        "site": np.array(["north", "south", "west"])[subject % 3],
        "subject": [f"p{number}" for number in subject],
    }
    taxa = [f"t{number}" for number in range(n_taxa)]
    return rb.Dataset(pd.DataFrame(counts, samples, taxa), pd.DataFrame(metadata, samples))
