"""The one rule that says whether a fit has parameters at their limits, and which."""

from dataclasses import dataclass

import numpy as np

from rbridge.glmm.batch import Status
from rbridge.glmm.families import Family

# An optimiser on its way to a limit stops far below these, and a finite estimate lies far above them.
NEGLIGIBLE = 1e-4
NEGLIGIBLE_SD = 2e-3


@dataclass(frozen=True, eq=False, kw_only=True)
class Limits:
    """`conditional` and `zero` are coefficients × directions along which the likelihood has gone flat."""

    status: Status
    conditional: np.ndarray
    zero: np.ndarray
    dispersion: bool
    reasons: tuple[str, ...]

    @property
    def unbounded(self) -> np.ndarray:
        """For each conditional coefficient, and then each of the zero part."""
        return np.concatenate([self.conditional.any(axis=1), self.zero.any(axis=1)])


def _flat_directions(matrix: np.ndarray, informative: np.ndarray) -> np.ndarray:
    """The changes to the coefficients that leave every informative row as it is."""
    n_columns = matrix.shape[1]
    if informative.all() or not n_columns:
        return np.empty((n_columns, 0))
    lengths = np.linalg.norm(matrix, axis=0)
    padded = np.vstack([matrix[informative] / lengths, np.zeros((n_columns, n_columns))])
    _, sizes, directions = np.linalg.svd(padded, full_matrices=False)
    flat = directions[sizes < 1e-9].T
    return np.where(np.abs(flat) < 1e-7, 0, flat) / lengths[:, None]


def _saturated_rows(
    family: Family,
    response: np.ndarray,
    mean: np.ndarray,
    dispersion: np.ndarray | float,
    trials: np.ndarray | float,
) -> np.ndarray:
    """Rows at an end of the family's range that the conditional part predicts with certainty."""
    if family.support in ("trials", "closed unit"):
        return np.isin(response, (0, 1)) & (np.abs(response - mean) * trials < NEGLIGIBLE)
    if family.truncated:
        excess = mean * (1 + 1 / dispersion) if family.name == "truncated_nbinom2" else mean
        return (response == 0) | ((response == 1) & (excess < NEGLIGIBLE))
    if family.has_own_zeros:
        return (response == 0) & (mean < NEGLIGIBLE)
    return np.zeros(len(response), dtype=bool)


def _dispersion_limit(family: Family, mean: np.ndarray, dispersion: np.ndarray | float) -> str | None:
    if family.name == "truncated_nbinom2" and np.min(dispersion) < NEGLIGIBLE:
        return "the dispersion parameter is zero, where the counts follow a logarithmic series"
    excess = {"nbinom2": mean / dispersion, "nbinom1": dispersion, "betabinomial": 1 / dispersion}
    at_limit = np.max(excess.get(family.name.removeprefix("truncated_"), 1)) < NEGLIGIBLE
    return "there is no overdispersion" if at_limit else None


def find_limits(
    family: Family,
    response: np.ndarray,
    *,
    conditional: np.ndarray,
    mean: np.ndarray,
    zero: np.ndarray | None,
    zero_probability: np.ndarray | None,
    dispersion: np.ndarray | float,
    singular: bool,
    trials: np.ndarray | float = 1.0,
) -> Limits:
    """Judge a converged fit by its design matrices and by what its fixed effects predict.

    A coefficient is unbounded when only rows that are predicted with certainty bear on it. A binomial
    `response` is a proportion, and `singular` says that some random effect has no variance.
    """
    reasons = ["a random effect has no variance of its own"] * singular
    with np.errstate(all="ignore"):
        saturated = _saturated_rows(family, response, mean, dispersion, trials)
        dispersion_limit = _dispersion_limit(family, mean, dispersion)
    flat_zero, no_zero_part = np.empty((0, 0)), False
    if zero is not None and zero_probability is not None:
        is_zero, hurdle = response == 0, not family.has_own_zeros
        never = (zero_probability < NEGLIGIBLE) & ~(is_zero & hurdle)
        always = (zero_probability > 1 - NEGLIGIBLE) & is_zero
        zero_anyway = saturated & is_zero & (not hurdle)
        flat_zero = _flat_directions(zero, ~(never | always | zero_anyway))
        saturated, no_zero_part = saturated | always, bool(never.all())
        reasons += ["there are no excess zeros"] * no_zero_part
    flat = _flat_directions(conditional, ~saturated)
    reasons += [dispersion_limit] if dispersion_limit else []
    separated = ["conditional"] * (flat.size > 0) + ["zero"] * (flat_zero.size > 0 and not no_zero_part)
    reasons += [f"a coefficient of the {part} part is unbounded" for part in separated]
    status = Status.SEPARATED if separated else Status.BOUNDARY if reasons else Status.OK
    return Limits(
        status=status,
        conditional=flat,
        zero=flat_zero,
        dispersion=bool(dispersion_limit),
        reasons=tuple(reasons),
    )
