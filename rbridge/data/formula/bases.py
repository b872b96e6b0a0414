"""Transformations that learn constants from the data: scale, orthogonal polynomials and splines.

Each takes `remember(learn)`, which gives `learn()` on the data of the fit and that same answer on new data.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from rbridge.data.formula.values import Value, numbers

Remember = Callable[[Callable[[], Any]], Any]

_MAX_COLUMNS = 100


def present(x: Value) -> np.ndarray:
    """The values that constants are learned from."""
    values = numbers(x)
    if values.ndim != 1:
        raise ValueError("it needs one column")
    if not np.isfinite(values).any():
        raise ValueError("it has no finite value to work from")
    return values[np.isfinite(values)]


def _count(value: Value | int, name: str) -> int:
    number = numbers(value)
    if number.ndim or not 1 <= number <= _MAX_COLUMNS or number % 1:
        raise ValueError(f"{name} must be a whole number from 1 to {_MAX_COLUMNS}")
    return int(number)


def scale(remember: Remember, x: Value, center: Value | None = None, scale: Value | None = None) -> np.ndarray:
    def setting(given: Value | None, learned: float, neutral: float) -> float:
        if isinstance(given, np.ndarray):
            return float(given.item())
        return learned if given is None or numbers(given) else neutral

    def learn() -> list[float]:
        values = present(x)
        middle = setting(center, float(values.mean()), 0.0)
        return [
            middle,
            setting(scale, float(np.sqrt(((values - middle) ** 2).sum() / max(len(values) - 1, 1))), 1.0),
        ]

    middle, spread = remember(learn)
    return (numbers(x) - middle) / spread


def polynomial_recurrence(values: np.ndarray, degree: int) -> list[list[float]]:
    """For each degree, the shift and the norm in the three-term recurrence of orthonormal polynomials."""
    if len(np.unique(values)) <= degree:
        raise ValueError("the degree must be less than the number of distinct values")
    steps = []
    previous, current, norm = 0.0 * values, np.full(len(values), len(values) ** -0.5), len(values) ** 0.5
    steps.append([0.0, norm])
    for _ in range(degree):
        shift = float(values @ current**2)
        following = (values - shift) * current - norm * previous
        norm = float(np.linalg.norm(following))
        previous, current = current, following / norm
        steps.append([shift, norm])
    return steps


def orthogonal_polynomials(values: np.ndarray, steps: list[list[float]]) -> np.ndarray:
    norm = steps[0][1]
    columns = [np.zeros(len(values)), np.full(len(values), 1 / norm)]
    for shift, next_norm in steps[1:]:
        columns.append(((values - shift) * columns[-1] - norm * columns[-2]) / next_norm)
        norm = next_norm
    return np.column_stack(columns[2:])


def poly(remember: Remember, x: Value, degree: Value | int = 1, *, raw: Value | int = 0) -> np.ndarray:
    highest = _count(degree, "the degree")
    if numbers(raw):
        return numbers(x)[:, None] ** np.arange(1, highest + 1)
    return orthogonal_polynomials(numbers(x), remember(lambda: polynomial_recurrence(present(x), highest)))


def _b_splines(
    remember: Remember, x: Value, degree: int, n_inner: int, knots: Value | None, boundary: Value | None
) -> Any:
    from scipy.interpolate import BSpline

    def learn() -> list[float]:
        values = present(x)
        low, high = (values.min(), values.max()) if boundary is None else np.sort(numbers(boundary))
        inside = values[(values >= low) & (values <= high)]
        shares = np.linspace(0, 1, max(n_inner, 0) + 2)[1:-1]
        inner = np.quantile(inside, shares) if knots is None else np.sort(numbers(knots), axis=None)
        if low == high or (inner <= low).any() or (inner >= high).any():
            raise ValueError("its knots must lie strictly between the boundary knots")
        return np.concatenate([[low] * (degree + 1), inner, [high] * (degree + 1)]).tolist()

    all_knots = np.array(remember(learn))
    return BSpline(all_knots, np.eye(len(all_knots) - degree - 1)[:, 1:], degree)


def bs(
    remember: Remember,
    x: Value,
    df: Value | None = None,
    knots: Value | None = None,
    degree: Value | int = 3,
    *,
    Boundary_knots: Value | None = None,
) -> np.ndarray:
    power = _count(degree, "the degree")
    n_inner = 0 if df is None else _count(df, "df") - power
    return _b_splines(remember, x, power, n_inner, knots, Boundary_knots)(numbers(x))


def ns(
    remember: Remember,
    x: Value,
    df: Value | int = 1,
    knots: Value | None = None,
    *,
    Boundary_knots: Value | None = None,
) -> np.ndarray:
    """Cubic splines that are straight beyond the boundary knots."""
    splines = _b_splines(remember, x, 3, _count(df, "df") - 1, knots, Boundary_knots)
    ends, values = splines.t[[0, -1]], numbers(x)
    inside = np.clip(values, *ends)
    basis = splines(inside) + (values - inside)[:, None] * splines(inside, nu=1)
    return basis @ np.linalg.qr(splines(ends, nu=2).T, mode="complete")[0][:, 2:]
