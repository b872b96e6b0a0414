"""The matrices and groups of a formula's random terms."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from rbridge.core.errors import InputError, name_some
from rbridge.data.formula import Formula
from rbridge.data.formula.evaluate import Evaluator
from rbridge.data.formula.matrix import group_factor, term_columns
from rbridge.data.formula.syntax import Constant, Name
from rbridge.data.formula.terms import RandomTerm
from rbridge.data.formula.values import Factor, level_name
from rbridge.data.tables import numeric_table

SPATIAL = ("ou", "exp", "gau", "mat")

_COORDINATES = re.compile(r"\([-+0-9.e, ]+\)")


@dataclass(frozen=True, eq=False, kw_only=True)
class Block:
    """One random term: each level of `group` has its own coefficients for the columns of `matrix`."""

    term: RandomTerm
    label: str  # the group's name, numbered as in R if several terms share it
    matrix: np.ndarray
    names: tuple[str, ...]
    group: Factor
    option: int | np.ndarray | None  # the rank of rr, or the covariance of propto and equalto

    @property
    def n_log_sds(self) -> int:
        """How many of its parameters, from the first, are log standard deviations."""
        if self.term.structure in ("us", "diag", "cs", "toep", "hetar1"):
            return len(self.names)
        return 0 if self.term.structure in ("rr", "propto", "equalto") else 1


def _levels_of_only_factor(term: RandomTerm, evaluator: Evaluator) -> tuple[str, ...]:
    nodes = [node for effect in term.effects.terms for node in effect]
    value = evaluator.variable(nodes[0]) if len(nodes) == 1 and not term.effects.intercept else None
    if not isinstance(value, Factor):
        example = "numFactor(x)" if term.structure in SPATIAL else "factor(x)"
        raise InputError(
            f"{term.text} needs one factor and no intercept before the bar, as in "
            f"{term.structure}(0 + {example} | {term.group_name})."
        )
    return value.levels


def _known_covariance(term: RandomTerm, levels: tuple[str, ...], matrices: Mapping[str, Any]) -> np.ndarray:
    if not isinstance(term.option, Name) or term.option.text not in matrices:
        raise InputError(f'{term.text} must end with the name of a matrix given as matrices={{"name": table}}.')
    name = f"The matrix {term.option.text!r}"
    table = numeric_table(matrices[term.option.text], name).rename(index=level_name, columns=level_name)
    absent = [level for level in levels if level not in table.index or level not in table.columns]
    if absent:
        raise InputError(f"{name} needs a row and a column for each level, but lacks {name_some(absent)}.")
    matrix = table.loc[list(levels), list(levels)].to_numpy()
    if len(matrix) > len(levels) or not np.allclose(matrix, matrix.T) or np.linalg.eigvalsh(matrix)[0] <= 0:
        raise InputError(f"{name} must be symmetric and positive definite.")
    return matrix


def _option(
    term: RandomTerm, n_effects: int, evaluator: Evaluator, matrices: Mapping[str, Any]
) -> int | np.ndarray | None:
    """Also checks what the structure asks of its effects."""
    if term.structure == "rr":
        rank = term.option or Constant(2.0)
        if not (isinstance(rank, Constant) and rank.value in range(1, n_effects + 1)):
            raise InputError(f"The rank of {term.text} must be a whole number from 1 to {n_effects}.")
        return int(rank.value)
    if term.structure in ("ar1", "hetar1", "propto", "equalto", *SPATIAL):
        levels = _levels_of_only_factor(term, evaluator)
        if term.structure in SPATIAL and not all(map(_COORDINATES.fullmatch, levels)):
            raise InputError(f"{term.text} needs coordinates: use numFactor(x) or numFactor(x, y).")
        if term.structure in ("propto", "equalto"):
            return _known_covariance(term, levels, matrices)
    return None


def build_blocks(formula: Formula, evaluator: Evaluator, matrices: Mapping[str, Any]) -> tuple[Block, ...]:
    blocks: list[Block] = []
    for term in formula.random:
        matrix, names = term_columns(term.effects, evaluator)
        earlier = sum(block.term.group == term.group for block in blocks)
        blocks.append(
            Block(
                term=term,
                label=term.group_name + (f".{earlier}" if earlier else ""),
                matrix=matrix,
                names=names,
                group=group_factor(term, evaluator),
                option=_option(term, len(names), evaluator, matrices),
            )
        )
    return tuple(blocks)
