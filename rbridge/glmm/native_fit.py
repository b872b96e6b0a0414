"""One problem fitted by the native engine."""

from collections.abc import Iterator
from typing import cast, get_args

import numpy as np

from rbridge.core.errors import InputError
from rbridge.glmm.batch import Design, Family
from rbridge.glmm.problem import CONDITIONAL, DISPERSION, ZERO, Effects, Problem, Solution


def _lacking(problem: Problem) -> Iterator[str]:
    family, zero, dispersion = problem.family, problem.parts.get(ZERO), problem.parts.get(DISPERSION)
    if family.name not in get_args(Family):
        yield f"the {family.name} family"
    elif problem.link != family.link:
        yield f"the {problem.link} link"
    if problem.reml:
        yield "REML"
    if problem.weights is not None:
        yield "weights"
    if problem.trials is not None and (problem.trials != 1).any():
        yield "a cbind() response"
    if dispersion and not dispersion.is_constant:
        yield "a dispformula"
    if zero and family.name == "binomial":
        yield "a zero-inflated binomial model"
    if zero and (zero.blocks or zero.formula.offsets):
        yield "random effects or offsets in ziformula"
    if not problem.parts[CONDITIONAL].names:
        yield "a model without fixed effects"
    yield from dict.fromkeys(b.term.text for b in problem.parts[CONDITIONAL].blocks if not b.term.is_intercept)


def fit(problem: Problem, r_options: list[str]) -> Solution:
    """`r_options` names the settings of R's optimiser that the caller changed."""
    lacking = [*_lacking(problem), *r_options]
    if lacking:
        raise InputError(f'The native backend does not have {", ".join(lacking)}. Use backend="r".')
    from rbridge.glmm.native import fit_one  # imports numba

    conditional = problem.parts[CONDITIONAL]
    design = Design(
        family=cast(Family, problem.family.name),
        conditional=conditional.matrix,
        offset=conditional.offset,
        zero=problem.parts[ZERO].matrix if ZERO in problem.parts else None,
        groups=tuple(block.group.codes for block in conditional.blocks),
    )
    found = fit_one(design, np.rint(problem.response))
    sds = np.exp(found.parameters[design.n_parameters - len(design.groups) :, None])
    effects = tuple(
        Effects(sd=sd, correlation=np.ones((1, 1)), modes=modes[:, None], errors=errors[:, None], n_parameters=1)
        for sd, modes, errors in zip(sds, found.modes, found.mode_errors, strict=True)
    )
    return Solution(
        loglik=found.loglik,
        parameters=found.parameters,
        covariance=found.covariance,
        unbounded=np.isinf(found.covariance.diagonal()),
        effects=dict.fromkeys(problem.parts, ()) | {CONDITIONAL: effects},
        status=found.status,
        reason=found.message,
    )
