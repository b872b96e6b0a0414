"""Predictions from either engine's estimates, without R."""

from typing import Any

import numpy as np
import pandas as pd

from rbridge.core.errors import InputError, check_choice, name_some
from rbridge.core.result import warn
from rbridge.data.formula.evaluate import Evaluator
from rbridge.data.formula.matrix import group_factor, offset_column, term_columns
from rbridge.data.formula.terms import columns_in
from rbridge.data.tables import numeric_column
from rbridge.glmm.families import INVERSE_LINKS, conditional_mean, natural_dispersion
from rbridge.glmm.problem import (
    CONDITIONAL,
    DISPERSION,
    ZERO,
    Problem,
    Solution,
    check_frame,
    complete_rows,
    split_coefficients,
)

_PARTS_OF_TYPE = {
    "response": (CONDITIONAL, ZERO),
    "conditional": (CONDITIONAL,),
    "link": (CONDITIONAL,),
    "zprob": (ZERO,),
    "zlink": (ZERO,),
    "disp": (DISPERSION,),
}


def _fitted_predictor(problem: Problem, solution: Solution, name: str, random_effects: bool) -> np.ndarray:
    part = problem.parts[name]
    total = part.matrix @ split_coefficients(problem, solution.parameters)[name] + part.offset
    for block, effects in zip(part.blocks, solution.effects[name], strict=True) if random_effects else ():
        total += (block.matrix * effects.modes[block.group.codes]).sum(axis=1)
    return total


def _new_predictor(
    problem: Problem,
    solution: Solution,
    name: str,
    random_effects: bool,
    evaluator: Evaluator,
    unseen: dict[str, str],
) -> np.ndarray:
    """Adds to `unseen` each group that has levels without an estimate, whose effects are zero."""
    part = problem.parts[name]
    total = term_columns(part.formula.fixed, evaluator)[0] @ split_coefficients(problem, solution.parameters)[name]
    total += offset_column(part.formula, evaluator)
    for block, effects in zip(part.blocks, solution.effects[name], strict=True) if random_effects else ():
        group = group_factor(block.term, evaluator).extending(block.group.levels)
        new_levels = group.levels[len(block.group.levels) :]
        if new_levels:
            unseen[block.term.group_name] = name_some(new_levels)
        modes = np.pad(effects.modes, ((0, len(new_levels)), (0, 0)))
        total += (term_columns(block.term.effects, evaluator)[0] * modes[group.codes]).sum(axis=1)
    return total


def _on_scale(problem: Problem, predictors: dict[str, np.ndarray], n_rows: int, type: str) -> np.ndarray:
    zero_link = predictors.get(ZERO, np.full(n_rows, -np.inf))
    dispersion = natural_dispersion(problem.family, predictors.get(DISPERSION))
    if type in ("zlink", "zprob", "disp"):
        return {"zlink": zero_link, "zprob": INVERSE_LINKS["logit"](zero_link), "disp": dispersion}[type]
    if type == "link":
        return predictors[CONDITIONAL]
    mean = conditional_mean(problem.family, INVERSE_LINKS[problem.link](predictors[CONDITIONAL]), dispersion)
    return mean * INVERSE_LINKS["logit"](-zero_link)


def predict(
    problem: Problem,
    solution: Solution,
    frame: pd.DataFrame | None,
    *,
    type: str,
    random_effects: bool,
    allow_new_levels: bool,
    offset: Any,
) -> pd.Series:
    check_choice("type of prediction", type, _PARTS_OF_TYPE)
    needs_dispersion = problem.family.truncated and type in ("response", "conditional")
    names = [name for name in (*_PARTS_OF_TYPE[type], *[DISPERSION] * needs_dispersion) if name in problem.parts]
    takes_offset = frame is not None and problem.given_offset is not None
    if offset is not None and not takes_offset:
        raise InputError("offset= is for new data, when the fit's own offset was given as numbers.")
    if frame is None:
        samples, rows = problem.samples, np.ones(len(problem.samples), dtype=bool)
        predictors = {name: _fitted_predictor(problem, solution, name, random_effects) for name in names}
    else:
        check_frame(frame)
        evaluator, samples = Evaluator(frame, problem.memory), frame.index
        nodes = [node for name in names for node in problem.parts[name].formula.nodes(random=random_effects)]
        rows = complete_rows(frame, [evaluator.column(name) for name in columns_in(nodes)])
        if not rows.any():
            return pd.Series(np.nan, index=samples, name=type)
        evaluator.keep(rows)
        unseen: dict[str, str] = {}
        predictors = {
            name: _new_predictor(problem, solution, name, random_effects, evaluator, unseen) for name in names
        }
        if takes_offset and CONDITIONAL in predictors:
            if offset is None:
                raise InputError("The fit's offset was given as numbers, so new data need theirs: pass offset=.")
            predictors[CONDITIONAL] += numeric_column(offset, samples, "offset")[rows]
        if unseen and not allow_new_levels:
            news = [f"{group} has levels that the fit did not see: {levels}." for group, levels in unseen.items()]
            warn([*news, "Their random effects are zero. Pass allow_new_levels=True if that is intended."])
    values = np.full(len(samples), np.nan)
    with np.errstate(all="ignore"):
        values[rows] = _on_scale(problem, predictors, int(rows.sum()), type)
    return pd.Series(values, index=samples, name=type)
