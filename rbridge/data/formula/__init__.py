"""R's model formulas, parsed and evaluated in Python. No text is ever run as code."""

from rbridge.data.formula.matrix import Encoder, ModelMatrix, independent_columns, model_matrix
from rbridge.data.formula.terms import Formula, parse_formula

__all__ = ["Encoder", "Formula", "ModelMatrix", "independent_columns", "model_matrix", "parse_formula"]
