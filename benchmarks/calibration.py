"""How often the default screen finds something where there is nothing, and how much it finds where there is.

`python -m benchmarks.calibration [--runs 200] [DESIGN ...]`
"""

import argparse
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

import rbridge as rb
from tests.simulated import confounded_study, count_study
from tests.support import filtered_study

PLANTED_SHARE = 0.1
PLANTED_FOLD = 3


def _shuffled(name: str, seed: int) -> tuple[rb.Dataset, str]:
    data = filtered_study(name)
    status = np.random.default_rng(seed).permutation(data.metadata["status"].to_numpy() == "PD")
    return rb.Dataset(data.counts, data.metadata.assign(status=status), depth=data.depth), "age + sex"


def _grouped(covariates: str, seed: int) -> tuple[rb.Dataset, str]:
    return count_study(seed, 80, 20, per_subject=4), covariates


def _confounded(seed: int) -> tuple[rb.Dataset, str]:
    return confounded_study(seed, 150, 40), "age"


def _unequal_depth(seed: int) -> tuple[rb.Dataset, str]:
    data, covariates = _shuffled("pd_hillburns", seed)
    rng = np.random.default_rng(seed)
    kept = rng.uniform(0.1, 1, len(data.depth)) * np.where(data.metadata["status"], 0.5, 1)
    counts = pd.DataFrame(rng.binomial(data.counts, kept[:, None]), data.counts.index, data.counts.columns)
    others = rng.binomial(data.depth - data.counts.sum(axis=1), kept)
    return rb.Dataset(counts, data.metadata, depth=counts.sum(axis=1) + others), covariates


DESIGNS: dict[str, Callable[[int], tuple[rb.Dataset, str]]] = {
    "pd_hillburns": partial(_shuffled, "pd_hillburns"),
    "pd_wallen": partial(_shuffled, "pd_wallen"),
    "grouped": partial(_grouped, "(1 | subject)"),
    "unmodelled": partial(_grouped, "1"),
    "confounded": _confounded,
    "unequal_depth": _unequal_depth,
}


def _plant(data: rb.Dataset, seed: int) -> tuple[rb.Dataset, np.ndarray]:
    """Thin some taxa's reads in the cases, which keeps everything else about them real."""
    rng, n_taxa = np.random.default_rng(seed), data.counts.shape[1]
    planted = rng.permutation(n_taxa) < PLANTED_SHARE * n_taxa
    kept = np.where(np.outer(data.metadata["status"].to_numpy(dtype=bool), planted), 1 / PLANTED_FOLD, 1)
    counts = pd.DataFrame(rng.binomial(data.counts, kept), data.counts.index, data.counts.columns)
    return rb.Dataset(counts, data.metadata, depth=data.depth), planted


def _row(design: str, model: str, runs: int, n_jobs: int | None) -> str:
    def found(data: rb.Dataset, covariates: str, seed: int) -> np.ndarray:
        screen = rb.screen(
            data, "status", covariates=covariates, model=model, seed=seed, backend="native", n_jobs=n_jobs
        )
        return screen.table[["q_chi2", "q_value"]].to_numpy().T < 0.05

    alarms = np.mean([found(*DESIGNS[design](seed), seed).any(axis=1) for seed in range(runs)], axis=0)
    power, false_share = [], []
    for seed in range(max(runs // 20, 1)):
        data, covariates = DESIGNS[design](seed)
        data, planted = _plant(data, seed)
        hits = found(data, covariates, seed)
        power.append(hits[:, planted].mean(axis=1))
        false_share.append(hits[:, ~planted].sum(axis=1) / np.maximum(hits.sum(axis=1), 1))
    cells = [
        f"{chi:.1%} → {calibrated:.1%}" for chi, calibrated in (alarms, np.mean(power, 0), np.mean(false_share, 0))
    ]
    return f"| {design} | {model} | {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("designs", nargs="*", default=list(DESIGNS), metavar="DESIGN", help=", ".join(DESIGNS))
    parser.add_argument("--models", nargs="+", default=["nb", "zinb", "tpnb"])
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", rb.RBridgeWarning)
    print("Each cell: chi-square → default, at q < 0.05.\n")
    print(f"| Design | Model | Null runs with a discovery | Power | False discovery rate |\n{'| --- ' * 5}|")
    for design in arguments.designs:
        for model in arguments.models:
            print(_row(design, model, arguments.runs, arguments.jobs), flush=True)


if __name__ == "__main__":
    main()
