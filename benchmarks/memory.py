"""The peak memory of `rbridge run` with its defaults. The peer is a process that only reads the table with pandas."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.harness import Row
from tests.cohorts import simulate
from tests.support import write_study

SHAPES = [(500, 300), (5000, 300), (500, 3000), (5000, 3000)]
# A child's peak starts from its parent's size, so a small process stands in between.
_MEASURE = """
import resource, subprocess, sys
subprocess.run([sys.executable, *sys.argv[1:]], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1000)
"""


def _peak_megabytes(*arguments: Any) -> float:
    """Of the largest process. R's workers are smaller."""
    return float(subprocess.check_output([sys.executable, "-c", _MEASURE, *map(str, arguments)]))


def run(quick: bool) -> Iterator[Row]:
    for n_samples, n_taxa in SHAPES[:1] if quick else SHAPES:
        with tempfile.TemporaryDirectory() as name:
            counts, metadata = write_study(simulate(n_samples, n_taxa, effect=0.5), Path(name))
            peer = _peak_megabytes("-c", "import pandas, sys; pandas.read_csv(sys.argv[1])", counts)
            question = ("--outcome", "status", "--covariates", "age", "--out", Path(name) / "out")
            start = time.perf_counter()
            ours = _peak_megabytes("-m", "rbridge", "run", counts, metadata, *question)
            note = f"{time.perf_counter() - start:.0f} s on {os.cpu_count()} cores"
            yield Row("run, against read_csv", f"{n_samples:,} × {n_taxa:,}", peer, ours, note, "MB")
