"""`screen`: one likelihood-ratio test for each taxon."""

from typing import Any

import numpy as np
import pandas as pd

from rbridge.core.errors import InputError, check_choice, check_number, name_some
from rbridge.core.progress import track
from rbridge.core.result import warn
from rbridge.data.dataset import Dataset
from rbridge.glmm import r_batch
from rbridge.r.backend import choose_backend, versions_of
from rbridge.screening.inputs import build_problem, unmodelled_subjects
from rbridge.screening.nested import NestedFits, fit_nested
from rbridge.screening.problem import UNTESTED, ScreenProblem, choose_models
from rbridge.screening.qvalues import Q_METHODS
from rbridge.screening.result import ScreenResult
from rbridge.screening.table import build_table

SCREEN_MODELS = ("nb", "zinb", "tpnb", "hurdle")

_FEWEST_PERMUTATIONS = 20  # fewer cannot resolve q = 0.05
_GUESSED_SUBJECTS = (
    "Some samples share their {0}. Only permutations respect that; the effects' intervals and the chi-square "
    "values do not. Add (1 | {0}) to the covariates, or pass groups=False if the samples are independent."
)


def check_permutations(permutations: int) -> None:
    check_number("permutations", permutations, 0, 1e6, whole=True)
    if 0 < permutations < _FEWEST_PERMUTATIONS:
        raise InputError(f"permutations must be 0, or at least {_FEWEST_PERMUTATIONS} to resolve q = 0.05.")


def _fit(
    problem: ScreenProblem,
    models: np.ndarray,
    backend: str,
    n_jobs: int | None,
    progress: bool | None,
    timeout: float | None,
) -> list[NestedFits]:
    with track("Screening", 2 * int((models != UNTESTED).sum()), progress, backend) as advance:
        return fit_nested(
            problem, models, backend, standard_errors=True, n_jobs=n_jobs, advance=advance, timeout=timeout
        )


def _notes(table: pd.DataFrame) -> list[str]:
    failed = table["status"].to_numpy() == "failed"
    warned = (table["warning"].to_numpy() != "") & ~failed
    return [
        f"{text} for {rows.sum():,} of {len(table):,} taxa: {name_some(table.index[rows])}. See the warning column."
        for rows, text in ((failed, "The fit failed"), (warned, "The fit warned"))
        if rows.any()
    ]


def screen(
    data: Dataset,
    outcome: Any,
    *,
    covariates: str | list[str] | None = None,
    model: str = "tpnb",
    zero_covariates: str | list[str] | None = None,
    categorical: bool | None = None,
    reference_class: Any = None,
    positive_class: Any = None,
    max_zeros: float | None = None,
    permutations: int = 200,
    groups: Any = None,
    q_method: str = "bh",
    seed: int = 0,
    backend: str | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    timeout: float | None = 600,
) -> ScreenResult:
    """Test each taxon for association with the outcome, as in Dong et al. (2020).

    A taxon's counts are negative binomial with a log link and the offset log(depth). The null model has the
    covariates; the full model adds the outcome, to the zero part too. The statistic is their likelihood ratio.

    Args:
        data: Read counts and metadata.
        outcome: A metadata column's name, or a value for each sample: two classes, several, or a number.
        covariates: A formula such as "age + sex + (1 | site)", or column names. An offset() term in it takes the
            place of log(depth).
        model: "nb", "zinb", "hurdle", or "tpnb", which chooses by the taxon's share of zeros: NB up to 10%,
            hurdle up to 80%, and logistic on presence above that.
        zero_covariates: The zero part's fixed terms. By default, those of `covariates`.
        categorical: Whether a numeric outcome holds classes. By default it does only if it has two values.
        reference_class: The class that effects are measured against. By default the first.
        positive_class: Of two classes, the one whose effect is shown.
        max_zeros: The share of zeros from which a taxon is untested: 0.9 for TPNB, and otherwise 1.
        permutations: How many reorderings of the outcome calibrate `p_value` and `q_value`. With 0 they are
            the chi-square ones, which find too much on real tables.
        groups: Samples that are not independent though the formula omits them, for the permutations to respect:
            a metadata column, or a label for each sample. By default, a column with a name such as
            "patient_id"; False treats the samples as independent.
        q_method: "bh" (Benjamini-Hochberg) or "storey".
        seed: Of the permutations.
        backend: "auto", "r" or "native". Permutations always run natively.
        n_jobs: Threads or R workers; every core by default. Results do not depend on it.
        progress: Whether to show progress; by default, on a terminal.
        timeout: Seconds after which a taxon's fit in R is given up, and the taxon marked as failed.
    """
    check_choice("model", model, SCREEN_MODELS)
    check_choice("q_method", q_method, Q_METHODS)
    check_number("seed", seed, 0, whole=True)
    for name, value, high in (("max_zeros", max_zeros, 1), ("timeout", timeout, np.inf)):
        if value is not None:
            check_number(name, value, 0, high)
    check_permutations(permutations)
    classes = {
        "categorical": categorical,
        "reference_class": reference_class,
        "positive_class": positive_class,
    }
    problem = build_problem(data, outcome, covariates, zero_covariates, **classes)
    subjects = unmodelled_subjects(data, problem, groups)
    chosen = choose_backend(backend, r_batch.SCRIPT)
    if problem.structure and (chosen == "native" or permutations):
        raise InputError(
            f"The native engine, which also runs the permutations, has only random intercepts, not "
            f'{" + ".join(problem.structure.terms)}. Use backend="r" with permutations=0, or simplify the term.'
        )

    present = problem.counts.to_numpy() > 0
    models = choose_models(present.mean(axis=0), model, max_zeros)
    fitted = _fit(problem, models, chosen, n_jobs, progress, timeout)
    calibrated, null_statistics = None, np.empty((0, len(models)))
    description = "chi-square, not calibrated"
    if permutations and fitted:
        from rbridge.screening.calibration import calibrate

        native_fits = fitted if chosen == "native" else _fit(problem, models, "native", n_jobs, progress, None)
        calibrated, null_statistics, description = calibrate(
            problem, native_fits, permutations, subjects=subjects, seed=seed, n_jobs=n_jobs, progress=progress
        )
    table = build_table(problem, present, models, fitted, calibrated, has_zero_part=model != "nb", q_method=q_method)
    guessed = [_GUESSED_SUBJECTS.format(name) for name in subjects if groups is None]
    notes = (*problem.notes, *guessed, *_notes(table))
    warn(notes)
    return ScreenResult(
        backend=chosen,
        versions=versions_of(chosen, r_batch.SCRIPT),
        warnings=notes,
        table=table,
        model=model,
        covariates=" + ".join(map(str, covariates)) if isinstance(covariates, list | tuple) else covariates or "",
        q_method=q_method,
        permutations=len(null_statistics),
        calibration=description,
        null_statistics=pd.DataFrame(null_statistics, columns=table.index, copy=False),
        seed=seed,
        problem=problem,
        fits=fitted,
    )
