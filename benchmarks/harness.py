"""What the benchmark topics share. Every claim is a ratio to a peer that was timed in the same run."""

import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from tests.support import run_rscript


@dataclass(frozen=True)
class Row:
    group: str  # rows of one group are summed up by a geometric mean
    case: str
    peer: float  # seconds, or whatever `unit` says
    ours: float
    note: str = ""  # such as "R extrapolated from 10 taxa"
    unit: str = "s"


def best_seconds(work: Callable[[], object], budget: float = 1.0) -> float:
    """The best wall time of up to 7 runs within `budget` seconds. Kernels must be compiled beforehand."""
    times: list[float] = []
    while len(times) < 7 and sum(times) < budget:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def r_seconds(setup: str, work: str, tables: dict[str, pd.DataFrame], budget: float = 1.0) -> float:
    """The same for R code in a plain Rscript. `tables` become data frames; `setup` (and any warm-up) is untimed."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for variable, table in tables.items():
            table.to_csv(folder / f"{variable}.csv", index=False)
        reads = [f'{key} <- read.csv("{key}.csv", stringsAsFactors = TRUE)' for key in tables]
        timing = f"""
            .times <- c()
            while (length(.times) < 7 && sum(.times) < {budget}) {{
              .start <- Sys.time()
              {work}
              .times <- c(.times, as.numeric(Sys.time() - .start, units = "secs"))
            }}
            cat("\\n", min(.times))"""
        return float(run_rscript("\n".join([*reads, setup, timing]), folder).split()[-1])
