"""Reorderings of the outcome that keep the study's design.

Samples that share a level of a grouping factor within which the outcome is constant form a unit, and move
together. Units move within the blocks of the remaining factor that says most about the outcome. Each order is
weighted by how well it fits the outcome's regression on everything else, so that a shuffled outcome is as
confounded as the real one: the conditional permutation test of Berrett, Wang, Barber and Samworth (2020).
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from rbridge.core.jit import kernel
from rbridge.core.vectormath import exp
from rbridge.data.outcome import Outcome
from rbridge.data.samples import connected_samples, is_constant_within
from rbridge.screening.propensity import explained_share, level_means, propensity_scores

_SWEEPS = 40  # proposed swaps for each unit
_MAX_INDICATORS = 200


@kernel
def _swap_within_blocks(
    order: np.ndarray,
    partners: np.ndarray,
    uniforms: np.ndarray,
    scores: np.ndarray,
    labels: np.ndarray,
) -> None:
    """A reversible chain whose stationary weight of an order is exp(Σ scores[unit] · labels[order[unit]])."""
    for step in range(uniforms.shape[0]):
        first = int(uniforms[step, 0] * len(order))
        second = partners[first, 0] + int(uniforms[step, 1] * partners[first, 1])
        one, other, gain = order[first], order[second], 0.0
        for k in range(scores.shape[1]):
            gain += (scores[first, k] - scores[second, k]) * (labels[other, k] - labels[one, k])
        # As arithmetic, since a branch here could not be predicted.
        change = (other - one) * (uniforms[step, 2] * (1.0 + exp(-gain)) < 1.0)
        order[first], order[second] = one + change, other - change


@dataclass(frozen=True, eq=False)
class Exchange:
    """Units are numbered by block."""

    description: str
    leaders: np.ndarray  # a sample of each unit
    units: np.ndarray  # of each sample
    partners: np.ndarray  # the first unit of each one's block, and the block's size
    scores: np.ndarray
    labels: np.ndarray
    seed: int

    def orders(self, numbers: Iterable[int]) -> np.ndarray:
        """Whose outcome each sample takes in each of these orders. Number 0 is the real one."""
        # Every draw leaves from a hub that the real order led to, which makes them exchangeable with it.
        hub = self._wander(np.arange(len(self.leaders)), 0)
        real = np.arange(len(self.units))
        return np.array([self.leaders[self._wander(hub, number)][self.units] if number else real for number in numbers])

    def _wander(self, start: np.ndarray, number: int) -> np.ndarray:
        """Each number has its own stretch of one random stream, so orders can be drawn anywhere, in any grouping."""
        order, n_steps = start.copy(), _SWEEPS * len(start)
        uniforms = np.random.Generator(np.random.PCG64(self.seed).advance(3 * n_steps * number)).random((n_steps, 3))
        _swap_within_blocks(order, self.partners, uniforms, self.scores, self.labels)
        return order


def _share_between(values: np.ndarray, codes: np.ndarray) -> float:
    """The adjusted R² of `values` on a factor."""
    within = ((values - level_means(values, codes)[codes]) ** 2).sum() / max(len(codes) - len(np.unique(codes)), 1)
    return float(1 - within / values.var(axis=0, ddof=1).sum())


def _indicators(codes: np.ndarray) -> np.ndarray:
    commonest = np.argsort(-np.bincount(codes), kind="stable")[:_MAX_INDICATORS]
    return (codes[:, None] == commonest).astype(np.float64)


def plan_exchange(
    outcome: Outcome,
    covariates: np.ndarray,
    depths: list[np.ndarray],
    groups: dict[str, np.ndarray],
    seed: int,
) -> Exchange:
    """Of `depths`, the measure that is least related to the outcome counts as one more covariate."""
    labels = outcome.columns()
    constant = {name: codes for name, codes in groups.items() if is_constant_within(outcome.values, codes)}
    units = connected_samples(list(constant.values()), len(labels))
    leaders = np.unique(units, return_index=True)[1]
    varying = {name: codes for name, codes in groups.items() if name not in constant}
    nesting = [name for name, codes in varying.items() if is_constant_within(codes, units)]
    block = max(nesting, key=lambda name: _share_between(labels[leaders], varying[name][leaders]), default=None)
    blocks = np.zeros(len(leaders), dtype=np.int64) if block is None else varying.pop(block)[leaders]

    depth = min(depths, key=lambda measure: explained_share(measure, labels))
    fixed = level_means(np.column_stack([covariates, depth]), units)
    levels = [level_means(_indicators(codes), units) for codes in varying.values()]
    scores = propensity_scores(labels[leaders], bool(outcome.classes), fixed, levels, blocks)

    by_block = np.argsort(blocks, kind="stable")
    sizes = np.bincount(blocks)
    moved = "samples" if len(leaders) == len(units) else f"whole levels of {' and '.join(constant)}"
    return Exchange(
        description=moved + (f" within {block}" if block else ""),
        leaders=leaders[by_block],
        units=np.argsort(by_block)[units],
        partners=np.column_stack([np.cumsum(sizes) - sizes, sizes])[blocks[by_block]],
        scores=np.ascontiguousarray(scores[by_block]),
        labels=np.ascontiguousarray(labels[leaders[by_block]]),
        seed=seed,
    )
