"""One problem fitted by glmmTMB."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from rbridge.glmm import r_batch
from rbridge.glmm.batch import Status
from rbridge.glmm.families import INVERSE_LINKS
from rbridge.glmm.problem import CONDITIONAL, DISPERSION, ZERO, Effects, Problem, Solution, split_coefficients
from rbridge.glmm.r_model import r_model
from rbridge.glmm.random_terms import Block
from rbridge.glmm.status import NEGLIGIBLE, NEGLIGIBLE_SD, Limits, find_limits

_SCRIPT = replace(r_batch.SCRIPT, path=Path(__file__).with_suffix(".R"))


def _effects(blocks: tuple[Block, ...], found: dict[str, Any]) -> tuple[Effects, ...]:
    effects, start = [], 0
    for place, block in enumerate(blocks):
        size, correlation = len(block.names), found["correlation"][place]
        span = slice(start, start + size * len(block.group.levels))
        start = span.stop
        if correlation.shape != (size, size):  # R reports none for independent effects
            correlation = np.where(np.eye(size), 1.0, np.nan if correlation.size else 0.0)
        effects.append(
            Effects(
                sd=np.resize(found["sd"][place], size),
                correlation=correlation,
                modes=found["modes"][span].reshape(-1, size),
                errors=found["errors"][span].reshape(-1, size),
                n_parameters=int(found["n_parameters"][place]),
            )
        )
    return tuple(effects)


def _is_singular(block: Block, effects: Effects, unit: float) -> bool:
    """Whether an effect has no variance, or none apart from that of the others."""
    if (effects.sd * np.abs(block.matrix).max(axis=0) < NEGLIGIBLE_SD * unit).any():
        return True
    if block.term.structure in ("rr", "propto", "equalto", "gau", "mat") or not np.isfinite(effects.correlation).all():
        return False  # these can be of low rank by design
    return bool(np.linalg.eigvalsh(effects.correlation)[0] < NEGLIGIBLE)


def _limits(problem: Problem, parameters: np.ndarray, effects: dict[str, tuple[Effects, ...]]) -> Limits:
    coefficients = split_coefficients(problem, parameters)
    fixed = {name: part.matrix @ coefficients[name] + part.offset for name, part in problem.parts.items()}
    with np.errstate(all="ignore"):
        # A link without a logarithm leaves the effects in the response's units.
        unit = 1.0 if problem.link in ("log", "logit", "probit", "cloglog") else _spread_on_link_scale(problem)
        singular = any(
            _is_singular(block, found, unit if name == CONDITIONAL else 1.0)
            for name, part in problem.parts.items()
            for block, found in zip(part.blocks, effects[name], strict=True)
        )
        trials = [values for values in (problem.trials, problem.weights) if values is not None]
        return find_limits(
            problem.family,
            problem.response,
            conditional=problem.parts[CONDITIONAL].matrix,
            mean=INVERSE_LINKS[problem.link](fixed[CONDITIONAL]),
            zero=problem.parts[ZERO].matrix if ZERO in fixed else None,
            zero_probability=INVERSE_LINKS["logit"](fixed[ZERO]) if ZERO in fixed else None,
            dispersion=np.exp(fixed.get(DISPERSION, 0.0)),
            singular=singular,
            trials=np.prod(trials, axis=0),
        )


def _spread_on_link_scale(problem: Problem) -> float:
    spread, mean = problem.response.std(), np.abs(problem.response).mean()
    return float(spread * {"identity": 1, "inverse": mean**-2, "sqrt": mean**-0.5 / 2}[problem.link])


def fit(
    problem: Problem,
    *,
    start: Mapping[str, np.ndarray] | None,
    optimizer: str,
    max_iterations: int,
    timeout: float | None = None,
) -> Solution:
    structures = [block.term.structure for part in problem.parts.values() for block in part.blocks]
    reply = _SCRIPT.call(
        "fit_model",
        timeout=timeout,
        model=r_model(problem),
        start=start,
        optimizer=optimizer,
        max_iterations=max_iterations,
        reduced_rank="rr" in structures,
    )
    found = reply.value
    parameters = found["parameters"]
    by_part = dict(zip((CONDITIONAL, ZERO, DISPERSION), found["effects"] or [{}] * 3, strict=True))
    effects = {name: _effects(part.blocks, by_part[name]) for name, part in problem.parts.items()}
    unbounded = np.zeros(len(parameters), dtype=bool)
    status, reason = Status.FAILED, "the optimiser did not converge"
    if found["converged"][0]:
        limits = _limits(problem, parameters, effects)
        status, reason = limits.status, "; ".join(limits.reasons)
        unbounded[: len(limits.unbounded)] = limits.unbounded
        if status == Status.OK and len(parameters) and not found["positive_definite"][0]:
            status, reason = Status.BOUNDARY, "the data do not determine every parameter"
    return Solution(
        loglik=float(found["loglik"][0]),
        parameters=parameters,
        covariance=found["covariance"].reshape(len(parameters), len(parameters)).T,
        unbounded=unbounded,
        effects=effects,
        status=status,
        reason=reason,
        warnings=reply.warnings,
    )


def loglik_at(problem: Problem, parameters: np.ndarray) -> float:
    """glmmTMB's own log-likelihood for a fit's `problem` at the `parameters` of a fit of the same model."""
    return float(_SCRIPT.call("loglik_at", model=r_model(problem), parameters=np.asarray(parameters)).value[0])
