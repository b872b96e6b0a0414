"""Real studies and plain R, for tests and benchmarks."""

import os
import subprocess
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import rbridge as rb
from rbridge.glmm.batch import Nested
from rbridge.r.pool import current_pool

SHARED = Path(os.environ.get("RBRIDGE_SHARED", Path(__file__).parents[2] / "shared"))


def shared_path(relative):
    path = SHARED / relative
    if not path.exists():
        pytest.skip(f"the real studies are absent ({relative}): set RBRIDGE_SHARED")
    return path


@cache
def study(name):
    """The counts and metadata of a real study, as DataFrames. Do not change them in place."""
    folder = shared_path(f"data/{name}")
    table = next(path for path in folder.iterdir() if path.name.startswith(("counts.", "proportions.")))
    paths = (table, folder / "metadata.csv")
    return tuple(pd.read_csv(path, index_col=0, dtype={"sample_id": str}) for path in paths)


@cache
def filtered_study(name):
    """At least 10,000 reads (but for the shallow pregnancy study), then a prevalence of at least 20%."""
    return rb.Dataset(*study(name)).filter(min_depth=0 if name == "pregnancy" else 10_000, min_prevalence=0.2)


def without_last_columns(design, count):
    """A count model, with the null model that lacks the last of its conditional columns."""
    kept = design.conditional.shape[1] - count
    return Nested(replace(design, conditional=design.conditional[:, :kept]), design, kept + np.arange(count))


def run_command(*arguments, **environment):
    """Run the `rbridge` command in a process of its own. A variable that is None is unset."""
    variables = {name: str(value) for name, value in (os.environ | environment).items() if value is not None}
    command = [sys.executable, "-m", "rbridge", *map(str, arguments)]
    return subprocess.run(command, env=variables, capture_output=True, text=True)


def write_study(data, folder):
    """The paths of a Dataset's table and metadata, saved as CSV."""
    paths = folder / "counts.csv", folder / "metadata.csv"
    for table, path in zip((data.counts, data.metadata), paths, strict=True):
        table.to_csv(path, index_label="sample_id")
    return paths


def run_rscript(code, folder):
    """Run R code in a plain Rscript process of the runtime, in `folder`, and return what it prints."""
    runtime = current_pool().runtime
    assert runtime, "R is needed: run `rbridge setup`"
    (folder / "plain.R").write_text(code, encoding="utf-8")
    command = ["Rscript", "--no-init-file", "plain.R"]
    done = subprocess.run(command, cwd=folder, env=runtime.environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout
