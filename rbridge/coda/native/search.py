"""selbal's greedy search: the best pair of taxa, then the best taxon to add, while the criterion improves."""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np

from rbridge.coda.found import TIE, Search
from rbridge.coda.native.criteria import AUC, CODES, MSE, evaluate
from rbridge.coda.native.glm import PREDICTOR, PROPOSAL, TARGET, WEIGHT, linearise, new_scratch, project
from rbridge.coda.native.scan import first_steps, residualise, scan
from rbridge.core.progress import Advance
from rbridge.core.threads import map_threads
from rbridge.data.transforms import balance

# A block of pairs is small enough for flat memory and a prompt Ctrl-C.
_BLOCK_PAIRS = 20_000
_BLOCK_CELLS = 8_000_000
_ORIGIN_LIMIT = 12.0  # keeps the origin's weights away from zero when the classes separate

Sides = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


@dataclass(frozen=True)
class _Leader:
    """The best of some candidates. Among equals the lowest `place` wins; `rivals` counts values near the best."""

    value: float
    place: tuple[int, int]
    rivals: Counter[float]


class _Searcher:
    """The data as the kernels take it (taxa in rows, controls first), and the origin of the current step."""

    def __init__(self, logs: np.ndarray, covariates: np.ndarray, y: np.ndarray, criterion: str) -> None:
        self.criterion = CODES[criterion]
        order = np.argsort(y, kind="stable")
        self.logs = np.ascontiguousarray(logs.take(order, axis=0).T)
        self.y = y[order] - y.mean() if self.criterion == MSE else y[order]
        self.n_controls = int((y == 0).sum())
        self.design = np.ones((covariates.shape[1] + 2, len(y)))
        self.design[1:-1] = covariates[order].T
        self.origin, self.basis, self.triangle = new_scratch(self.design)
        self.residuals = np.empty_like(self.logs)
        self.best = np.array([-np.inf])
        self.loss = 0.0

    def start_from(self, scores: np.ndarray) -> float:
        """Make the fit of this balance the origin of the next candidates' fits, and give its criterion."""
        scratch = origin, _, _ = self.origin, self.basis, self.triangle
        self.design[-1] = scores
        value = evaluate(self.criterion, self.design, self.y, self.n_controls, *scratch)
        if self.criterion != MSE:
            origin[PREDICTOR].clip(-_ORIGIN_LIMIT, _ORIGIN_LIMIT, out=origin[PREDICTOR])
            self.loss = linearise(self.y, origin)
        project(self.design, len(self.design) - 1, *scratch)
        origin[TARGET] -= origin[WEIGHT] * origin[PROPOSAL]
        if self.criterion == MSE:
            self.loss = float(origin[TARGET] @ origin[TARGET])
        self.residuals[:] = self.logs
        residualise(self.residuals, *scratch)
        return value

    def _try(self, sides: Sides, stems: np.ndarray, joiners: np.ndarray) -> np.ndarray:
        own, other, counts, _ = sides
        anchors = counts[:, None] * other - own
        residualise(anchors, self.origin, self.basis, self.triangle.copy())
        steps = first_steps(anchors, self.residuals, stems, joiners, self.origin)
        return scan(
            self.criterion,
            (self.logs, self.design.copy(), self.y, self.n_controls),
            sides,
            (self.origin, self.loss, anchors, self.residuals),
            (stems, joiners, steps, np.argsort(-steps[1])),
            new_scratch(self.design),
            self.best,
        )

    def _tie_floor(self, value: float) -> float:
        return value - TIE * (abs(value) if self.criterion == MSE else 1.0)

    def _leader(self, values: np.ndarray, major: np.ndarray, minor: np.ndarray) -> _Leader:
        value = float(values.max())
        if value == -np.inf:
            return _Leader(value, (0, 0), Counter())
        winners = values == value
        place = min(zip(major[winners].tolist(), minor[winners].tolist(), strict=True))
        return _Leader(value, place, Counter(values[values >= self._tie_floor(value)].tolist()))

    def count_ties(self, leader: _Leader) -> int:
        floor = self._tie_floor(leader.value)
        return sum(count for value, count in leader.rivals.items() if value >= floor) - 1

    def best_pair(self, n_jobs: int | None, advance: Advance) -> _Leader:
        """Its place is (denominator, numerator)."""
        n_taxa, n_samples = self.logs.shape
        self.start_from(np.zeros(n_samples))
        # The taxa that stand out most go first, so that the best so far is soon hard to reach.
        scores = self.residuals @ self.origin[TARGET]
        ranked = np.argsort(-np.abs(scores - scores.mean()))
        height = max(1, min(_BLOCK_PAIRS, _BLOCK_CELLS // n_samples) // n_taxa)

        def try_block(first: int) -> _Leader:
            rows = ranked[first : first + height]
            stems, later = np.nonzero(np.arange(n_taxa) > np.arange(first, first + len(rows))[:, None])
            joiners, ones = ranked[later], np.ones(len(rows))
            sides = (np.zeros((len(rows), n_samples)), self.logs[rows], ones, ones)
            values, slopes = self._try(sides, np.ascontiguousarray(stems), joiners)
            values[slopes == 0] = -np.inf
            advance(len(stems))
            upright, partners = slopes > 0, rows[stems]
            return self._leader(values, np.where(upright, partners, joiners), np.where(upright, joiners, partners))

        leaders = map_threads(try_block, range(0, n_taxa - 1, height), n_jobs if n_taxa - 1 > height else 1)
        winner = min(leaders, key=lambda leader: (-leader.value, leader.place))
        return _Leader(winner.value, winner.place, sum((leader.rivals for leader in leaders), Counter()))

    def best_addition(self, sums: np.ndarray, sizes: np.ndarray, free: np.ndarray, to_beat: float) -> _Leader:
        """Its place is (side, taxon). `sums` and `sizes` describe the numerator, then the denominator."""
        self.best[0] = to_beat
        counts = sizes + 1
        scales = np.sqrt(counts * sizes[::-1] / (sizes.sum() + 1)) * (1, -1)
        stems, joiners = np.arange(2).repeat(len(free)), np.concatenate([free, free])
        values, _ = self._try((sums, sums[::-1] / sizes[::-1, None], counts, scales), stems, joiners)
        return self._leader(values, stems, joiners)


def search(
    logs: np.ndarray,
    covariates: np.ndarray,
    y: np.ndarray,
    criterion: str,
    max_taxa: int,
    n_jobs: int | None,
    advance: Advance,
) -> Search:
    """`logs` is samples × taxa, and some pair's ratio varies. `advance` is told of each pair that is tried."""
    searcher = _Searcher(logs, covariates, y, criterion)
    leader = searcher.best_pair(n_jobs, advance)
    taxa, on_side, ties = [leader.place[1], leader.place[0]], [0, 1], [searcher.count_ties(leader)]
    sums, sizes = searcher.logs[taxa], np.ones(2)
    values = [searcher.start_from(math.sqrt(0.5) * (sums[0] - sums[1]))]
    free = np.ones(logs.shape[1], dtype=bool)
    free[taxa] = False
    while len(taxa) < min(max_taxa, len(free)) and not (searcher.criterion == AUC and values[-1] == 1):
        leader = searcher.best_addition(sums, sizes, np.flatnonzero(free), values[-1])
        if not leader.value > values[-1]:
            break
        side, taxon = leader.place
        taxa.append(taxon)
        on_side.append(side)
        values.append(leader.value)
        ties.append(searcher.count_ties(leader))
        free[taxon] = False
        sums[side] += searcher.logs[taxon]
        sizes[side] += 1
        searcher.start_from(sums[0] / sizes[0] - sums[1] / sizes[1])
    in_numerator = np.array(on_side) == 0
    scores = balance(logs[:, taxa], in_numerator)
    return Search(np.array(taxa), in_numerator, np.abs(values), np.array(ties), scores)
