"""`glmmtmb`: one generalised linear mixed model."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from rbridge.core.errors import InputError, check_choice, check_number
from rbridge.core.result import warn
from rbridge.data.tables import numeric_table
from rbridge.glmm import native_fit, r_fit
from rbridge.glmm.batch import Status
from rbridge.glmm.problem import build_problem
from rbridge.glmm.r_batch import SCRIPT
from rbridge.glmm.result import GlmmFit
from rbridge.r.backend import choose_backend, versions_of

_START_NAMES = ("beta", "betazi", "betadisp", "theta", "thetazi", "thetadisp", "psi")


def _check_mapping(name: str, value: Any) -> Mapping[str, Any]:
    if value is not None and not isinstance(value, Mapping):
        raise InputError(f"{name} must be a dict, not {type(value).__name__}.")
    return value or {}


def _starting_values(start: Any) -> dict[str, np.ndarray] | None:
    values = {}
    for name, numbers in _check_mapping("start", start).items():
        check_choice("kind of starting value", name, _START_NAMES)
        values[name] = numeric_table(np.ravel(numbers), f"start[{name!r}]").to_numpy()[:, 0]
    return values or None


def glmmtmb(
    formula: str,
    frame: pd.DataFrame,
    *,
    family: str = "gaussian",
    link: str | None = None,
    ziformula: str = "~0",
    dispformula: str = "~1",
    offset: Any = None,
    weights: Any = None,
    reml: bool = False,
    matrices: Mapping[str, pd.DataFrame] | None = None,
    start: Mapping[str, Any] | None = None,
    optimizer: str = "nlminb",
    max_iterations: int = 300,
    backend: str | None = None,
) -> GlmmFit:
    """Fit a generalised linear mixed model, as R's glmmTMB does.

    Maximises the likelihood, with the random effects integrated out by Laplace's approximation. Rows with a
    gap in any variable are left out and listed in `dropped`. The native backend has the nbinom2, Poisson,
    truncated and logistic models with random intercepts, and names whatever else needs R.

    Args:
        formula: R's formula, such as "count ~ mined + offset(log(depth)) + (1 | site)".
        frame: One row for each sample.
        family: The name of a glmmTMB family, such as "nbinom2", "binomial", "beta" or "tweedie".
        link: The family's default if None.
        ziformula: The logit of the probability of an excess zero; with a truncated family, of any zero.
            "~ ." repeats the terms of `formula`.
        dispformula: The log of the dispersion.
        offset: Added to the conditional linear predictor: a column name, an expression such as "log(depth)",
            or one number for each sample.
        weights: Multiply each sample's log-likelihood; with binomial proportions, the trials. Given like
            `offset`.
        reml: Whether to integrate out the conditional coefficients too.
        matrices: The covariances that propto() and equalto() terms name, labelled by level.
        start: Starting values under glmmTMB's names, such as {"beta": [1, 0], "theta": -1}.
        optimizer: "nlminb", or "BFGS" or "Nelder-Mead" from R's optim().
        max_iterations: Of R's optimiser.
        backend: "r", "native", or "auto" for R where it is usable.
    """
    check_choice("optimizer", optimizer, ("nlminb", "BFGS", "Nelder-Mead"))
    check_number("max_iterations", max_iterations, 1, 1e9, whole=True)
    if not isinstance(reml, bool | np.bool_):
        raise InputError(f"reml must be True or False, not {reml!r}.")
    start = _starting_values(start)
    problem = build_problem(
        formula,
        frame,
        family=family,
        link=link,
        ziformula=ziformula,
        dispformula=dispformula,
        offset=offset,
        weights=weights,
        reml=bool(reml),
        matrices=_check_mapping("matrices", matrices),
    )
    engine = choose_backend(backend, SCRIPT)
    if engine == "r":
        solution = r_fit.fit(problem, start=start, optimizer=optimizer, max_iterations=max_iterations)
    else:
        changed = {
            "start": start,
            "optimizer": optimizer != "nlminb",
            "max_iterations": max_iterations != 300,
        }
        solution = native_fit.fit(problem, [f"{name}=" for name, value in changed.items() if value])
    verdict = f"The fit's status is {solution.status.name.lower()!r}: {solution.reason}."
    warn([*[verdict] * (solution.status >= Status.SEPARATED), *solution.warnings])
    return GlmmFit(
        backend=engine,
        versions=versions_of(engine, SCRIPT),
        warnings=solution.warnings,
        problem=problem,
        solution=solution,
        dropped=frame.index[~problem.rows],
    )
