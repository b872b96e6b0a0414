"""The array-level way into either engine."""

from collections.abc import Callable
from functools import partial

import numpy as np

from rbridge.lasso.problem import Fit, Problem
from rbridge.lasso.r_engine import fit_in_r

Fitter = Callable[[np.ndarray | None], Fit]


def path_fitter(problem: Problem, backend: str) -> Fitter:
    """A thread-safe function from Boolean training rows, or None for all, to the path fitted on them."""
    if backend == "r":
        return partial(fit_in_r, problem)
    from rbridge.lasso.native.engine import Engine

    return Engine(problem).fit


def fit_path(problem: Problem, backend: str = "native") -> Fit:
    return path_fitter(problem, backend)(None)
