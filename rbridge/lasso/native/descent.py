"""Block coordinate descent on the working set, with Anderson acceleration.

It takes the problems that the Newton method does not: the grouped penalty, and active sets too large to factor.
Each pass minimises, feature by feature, a quadratic model of the loss in which the links are independent.
"""

import math

import numpy as np

from rbridge.core.jit import inner
from rbridge.core.linalg import cholesky, cholesky_solve
from rbridge.lasso.native.columns import add_multiple, clear, column_sums, move_column, set_multiple
from rbridge.lasso.native.objective import evaluate, penalised_loss, take_step, tolerance
from rbridge.lasso.native.state import EXHAUSTED, IDLE, MEMORY, SOLVED, Design, Iterates, Model, Point

_LEAST_CURVATURE = 1e-9
_BISECTIONS = 60


@inner
def _shrink_group(pulls: np.ndarray, curvature: float, l1: float, lower: float, upper: float) -> None:
    """Replace `pulls` by the b within the limits that minimises curvature × |b|² / 2 − pulls · b + l1 × |b|."""
    squares, least, most = 0.0, 0.0, 0.0
    for link in range(len(pulls)):
        if (upper if pulls[link] > 0.0 else lower) == 0.0:
            pulls[link] = 0.0
        squares += pulls[link] ** 2
        least, most = min(least, pulls[link]), max(most, pulls[link])
    if squares <= l1 * l1:
        clear(pulls)
        return
    low, length = 0.0, (math.sqrt(squares) - l1) / curvature
    multiple = length / (curvature * length + l1)
    if (
        least * multiple < lower or most * multiple > upper
    ):  # clipping shortens b, which shrinks the rest more
        for _ in range(_BISECTIONS):
            middle, squares = 0.5 * (low + length), 0.0
            multiple = middle / (curvature * middle + l1)
            for pull in pulls:
                squares += min(max(pull * multiple, lower), upper) ** 2
            low, length = (middle, length) if squares > middle * middle else (low, middle)
    for link in range(len(pulls)):
        pulls[link] = min(max(pulls[link] * multiple, lower), upper)


@inner
def _sweep(
    design: Design,
    model: Model,
    point: Point,
    columns: np.ndarray,
    by_link: np.ndarray,
    l1: float,
    l2: float,
    whole: bool,
) -> float:
    """One pass, over the non-zero coordinates unless `whole`. Returns twice the model's fall, at least."""
    n_links, moved = len(point.counts), 0.0
    targets, bends, sums, masses, excesses = by_link[0], by_link[1], by_link[2], by_link[3], by_link[4]
    # Sparse columns are not centred, so the intercept is kept at its optimum as each of them moves.
    centring = design.sparse and model.upper[0] > 0.0
    relaxation = n_links / max(n_links - 1.0, 1.0)  # exact where the classes are equally likely
    for link in range(n_links):
        weights = point.curvatures[link]
        set_multiple(weights, relaxation, weights)
        add_multiple(model.shares, _LEAST_CURVATURE, weights)
        clear(point.link_step[link])
        if centring:
            excesses[link], masses[link], _ = column_sums(
                design, np.uint32(0), point.residuals[link], weights
            )
    for j in columns:
        selected, steepest = whole, 0.0
        for link in range(n_links):
            point.step[link, j] = bends[link] = 0.0
            selected |= model.grouped and point.coefficients[link, j] != 0.0
        if centring and j == 0:
            continue
        for link in range(n_links):
            if point.coefficients[link, j] != 0.0 or (selected and point.roles[link, j] != IDLE):
                slope, sums[link], bend = column_sums(
                    design, j, point.residuals[link], point.curvatures[link]
                )
                if centring:
                    slope -= sums[link] * excesses[link] / masses[link]
                    bend = max(bend - sums[link] ** 2 / masses[link], 1e-12 * bend)
                point.gradient[link, j], bends[link], steepest = slope, bend, max(steepest, bend)
        if steepest == 0.0:
            continue
        kink, ridge = l1 * model.lasso[j], l2 * model.ridge[j]
        for link in range(n_links):
            bend = bends[link] = steepest if model.grouped else bends[link]
            pull = targets[link] = point.gradient[link, j] + bend * point.coefficients[link, j]
            if not model.grouped and bend > 0.0:
                shrunk = math.copysign(max(abs(pull) - kink, 0.0), pull) / (bend + ridge)
                targets[link] = min(max(shrunk, model.lower[j]), model.upper[j])
        if model.grouped:
            _shrink_group(targets, steepest + ridge, kink, model.lower[j], model.upper[j])
        for link in range(n_links):
            step = targets[link] - point.coefficients[link, j]
            if bends[link] > 0.0 and step != 0.0:
                point.coefficients[link, j], point.step[link, j] = targets[link], step
                move_column(
                    design, j, step, point.curvatures[link], point.link_step[link], point.residuals[link]
                )
                excesses[link] -= step * sums[link]
                moved += (bends[link] + ridge) * step * step
    for link in range(n_links if centring else 0):
        step = point.step[link, 0] = excesses[link] / masses[link]
        point.coefficients[link, 0] += step
        move_column(
            design, np.uint32(0), step, point.curvatures[link], point.link_step[link], point.residuals[link]
        )
    point.tally["effort"] += 4 * n_links * len(columns) * design.height
    return moved


@inner
def _exchange(point: Point, iterates: Iterates, slot: int, restore: bool) -> int:
    """Store the present iterate in a slot, or restore it from there. Returns the number of coordinates."""
    stored, count, n_samples = iterates.coefficients[slot], 0, point.links.shape[1]
    for link in range(len(point.counts)):
        present, kept = point.links[link], iterates.links[slot, link * n_samples : (link + 1) * n_samples]
        set_multiple(kept if restore else present, 1.0, present if restore else kept)
        for j in point.working[link, : point.counts[link]]:
            if restore:
                point.coefficients[link, j] = stored[count]
            else:
                stored[count] = point.coefficients[link, j]
            count += 1
    return count


@inner
def _mix(iterates: Iterates, count: int) -> bool:
    """Put in slot 0 the affine mixture of the iterates whose steps cancel best. False if there is none."""
    past, gram, mixture = iterates.coefficients, iterates.gram, iterates.mixture
    for a in range(MEMORY):
        mixture[a] = 1.0
        for b in range(a + 1):
            product = 0.0
            for k in range(count):
                product += (past[a + 1, k] - past[a, k]) * (past[b + 1, k] - past[b, k])
            gram[a, b] = product * (1.0 + 1e-10 if a == b else 1.0)
    if not cholesky(gram, len(gram)):
        return False
    cholesky_solve(gram, len(gram), mixture)
    total = 0.0
    for weight in mixture:
        total += weight
    for history, length in ((past, count), (iterates.links, iterates.links.shape[1])):
        last, mixed = history[MEMORY], history[0]
        set_multiple(last[:length], 1.0, mixed)
        for a in range(MEMORY - 1):  # as differences, so that a coefficient at a limit stays exactly there
            weight = mixture[a] / total
            for k in range(length):
                mixed[k] += weight * (history[a + 1, k] - last[k])
    return True


@inner
def _is_feasible(model: Model, point: Point) -> bool:
    for link in range(len(point.counts)):
        for j in point.working[link, : point.counts[link]]:
            if not model.lower[j] <= point.coefficients[link, j] <= model.upper[j]:
                return False
    return True


@inner
def solve_by_descent(
    design: Design,
    model: Model,
    point: Point,
    iterates: Iterates,
    l1: float,
    l2: float,
    thresh: float,
    maxit: int,
) -> int:
    """Iterate until a pass over the whole working set gains next to nothing. Returns SOLVED or EXHAUSTED."""
    n_columns = 0
    for j in range(len(iterates.columns)):
        for link in range(len(point.counts)):
            if point.roles[link, j] != IDLE:
                iterates.columns[n_columns], n_columns = j, n_columns + 1
                break
    objective, whole, slot = penalised_loss(model, point, l1, l2), True, np.int64(0)
    while point.tally["passes"] < maxit:
        point.tally["passes"] += 1
        moved = _sweep(design, model, point, iterates.columns[:n_columns], iterates.by_link, l1, l2, whole)
        objective, _ = take_step(model, point, l1, l2, objective)
        settled = moved <= tolerance(point, objective, thresh)
        if settled and whole:
            return SOLVED
        count = _exchange(point, iterates, slot, False)
        whole, slot = settled, (slot + 1) % (MEMORY + 1)
        if slot == 0 and _mix(iterates, count):
            for candidate in (0, MEMORY):  # the mixture, or else the last iterate again
                _exchange(point, iterates, candidate, True)
                evaluate(model, point)
                found = penalised_loss(model, point, l1, l2)
                if found < objective and _is_feasible(model, point):
                    break
            objective = found
            _exchange(point, iterates, slot, False)
            slot += 1
    return EXHAUSTED
