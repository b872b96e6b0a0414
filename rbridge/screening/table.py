"""One row for each taxon."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from rbridge.glmm.batch import Status
from rbridge.screening.nested import NestedFits
from rbridge.screening.problem import UNTESTED, ScreenProblem
from rbridge.screening.qvalues import q_values

_Z_95 = 1.959963984540054
_RUNAWAY = 5.0  # on the link scale: a coefficient with no standard error that went this far is unbounded
_STATUS_NAMES = np.array([status.name.lower() for status in Status], dtype=object)


def _prevalence(problem: ScreenProblem, present: np.ndarray) -> dict[str, np.ndarray]:
    return {
        f"prevalence_{label}": present[problem.outcome.values == position].mean(axis=0)
        for position, label in enumerate(problem.outcome.classes)
    }


def _effects(problem: ScreenProblem, fitted: list[NestedFits], parts: list[str]) -> dict[str, np.ndarray]:
    """An effect with no finite standard error is infinite if it ran away, and otherwise unknown."""
    estimates, errors = np.full((2, 2, problem.counts.shape[1], problem.tested.shape[1]), np.nan)
    for fits in fitted:
        assert fits.full.standard_errors is not None
        presence = fits.model == "logistic"  # its effect belongs with the zero parts', which model absence
        for part, places in enumerate(problem.tested_places(fits.model), start=presence):
            estimates[part, fits.taxa] = fits.full.parameters[:, places] * (-1 if presence else 1)
            errors[part, fits.taxa] = fits.full.standard_errors[:, places]
    with np.errstate(invalid="ignore"):
        lows, highs = estimates - _Z_95 * errors, estimates + _Z_95 * errors
        runaway = np.abs(estimates) * np.ptp(problem.tested, axis=0) > _RUNAWAY
        estimates = np.where(np.isinf(errors), estimates * np.where(runaway, np.inf, np.nan), estimates)
    labels = [f"_{label}" for label in problem.tested_classes] if len(problem.outcome.classes) > 2 else [""]
    return {
        f"{name}{label}{suffix}": values[part, :, column]
        for part, name in enumerate(parts)
        for column, label in enumerate(labels)
        for suffix, values in (("", estimates), ("_se", errors), ("_low", lows), ("_high", highs))
    }


def _warnings(fits: NestedFits) -> dict[int, str]:
    by_taxon = defaultdict(list)
    for name, model in (("Null", fits.null), ("Full", fits.full)):
        for row, text in model.warnings.items():
            by_taxon[int(fits.taxa[row])].append(f"{name} model: {text}")
    return {taxon: " ".join(texts) for taxon, texts in by_taxon.items()}


def build_table(
    problem: ScreenProblem,
    present: np.ndarray,
    models: np.ndarray,
    fitted: list[NestedFits],
    calibrated: np.ndarray | None,
    *,
    has_zero_part: bool,
    q_method: str,
) -> pd.DataFrame:
    """Untested taxa have p = 1 and count in the q-values, as in Dong et al.; failed ones have none."""
    tested = models != UNTESTED
    loglik_null, loglik_full, statistic = np.full((3, len(models)), np.nan)
    df, p_chi2 = np.zeros(len(models), dtype=np.int64), np.ones(len(models))
    status, warning = np.full(len(models), UNTESTED, dtype=object), np.full(len(models), "", dtype=object)
    for fits in fitted:
        loglik_null[fits.taxa], loglik_full[fits.taxa] = fits.null.loglik, fits.full.loglik
        statistic[fits.taxa] = fits.statistic()
        df[fits.taxa] = freedom = problem.tested_places(fits.model).size
        p_chi2[fits.taxa] = chdtrc(freedom, statistic[fits.taxa])
        status[fits.taxa] = _STATUS_NAMES[np.maximum(fits.null.status, fits.full.status)]
        for taxon, text in _warnings(fits).items():
            warning[taxon] = text
    p_value = p_chi2 if calibrated is None else np.where(tested & ~np.isnan(p_chi2), calibrated, p_chi2)
    columns: dict[str, Any] = {
        "model": models.astype(object),
        "prevalence": present.mean(axis=0),
        **_prevalence(problem, present),
        **_effects(problem, fitted, ["effect", "zero_effect"] if has_zero_part else ["effect"]),
        "loglik_null": loglik_null,
        "loglik_full": loglik_full,
        "statistic": statistic,
        "df": df,
        "p_chi2": p_chi2,
        "q_chi2": q_values(p_chi2, q_method, tested),
        "p_value": p_value,
        "q_value": q_values(p_value, q_method, tested),
        "status": status,
        "warning": warning,
    }
    return pd.DataFrame(columns, index=problem.counts.columns.rename("taxon"))
