"""A small simulated study, for the commands that need no data."""

import numpy as np
import pandas as pd

from rbridge.data.dataset import Dataset

PLANTED = {"taxon_01": 1.5, "taxon_02": 1.2, "taxon_03": -1.5}  # log fold changes in cases


def example_study(n_samples: int = 120, n_taxa: int = 24) -> Dataset:
    rng = np.random.default_rng(0)
    is_case, site = np.arange(n_samples) % 2, rng.integers(4, size=n_samples)
    taxa = [f"taxon_{number:02}" for number in range(1, n_taxa + 1)]
    depth = rng.integers(10_000, 30_000, n_samples)
    logs = rng.normal(-7, 0.7, n_taxa) + rng.normal(0, 0.3, (4, n_taxa))[site]
    logs += np.outer(is_case, [PLANTED.get(taxon, 0.0) for taxon in taxa])
    present = rng.random(logs.shape) > np.linspace(0.02, 0.6, n_taxa)
    counts = present * rng.poisson(rng.gamma(2, depth[:, None] * np.exp(logs) / 2))
    samples = pd.Index([f"sample_{number:03}" for number in range(1, n_samples + 1)])
    metadata = {
        "status": pd.Categorical.from_codes(is_case, ["control", "case"]),
        "age": rng.integers(40, 80, n_samples),
        "site": np.array(list("ABCD"))[site],
    }
    return Dataset(pd.DataFrame(counts, samples, taxa), pd.DataFrame(metadata, samples), depth=depth)
