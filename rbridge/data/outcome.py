"""What is being predicted or tested: classes, or a number."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rbridge.core.errors import InputError, name_some, unknown_name
from rbridge.data.factors import distinct_values, factorize, is_numeric
from rbridge.data.tables import align, numeric_column

_MOST_CLASS_CODES = 6


@dataclass(frozen=True, eq=False)
class Outcome:
    """`values` holds floats: the numbers themselves, or positions in `classes`.

    The first class is the reference; of two classes, the second is the positive one.
    """

    name: str
    values: np.ndarray
    classes: tuple[Any, ...] = ()

    @property
    def family(self) -> str:
        return {0: "gaussian", 2: "binomial"}.get(len(self.classes), "multinomial")

    @property
    def strata(self) -> np.ndarray:
        """Each sample's class as a code. A continuous outcome is all one class."""
        return (self.values * bool(self.classes)).astype(np.intp)

    @property
    def may_be_class_codes(self) -> bool:
        """Whether the numbers are so few, and all whole, that they may stand for classes."""
        levels = np.unique(self.values)
        few = len(levels) <= min(_MOST_CLASS_CODES, len(self.values) // 2)
        return not self.classes and few and not (levels % 1).any()

    def columns(self) -> np.ndarray:
        """The outcome as predictors: the number itself, or an indicator for each class but the reference."""
        values = self.values[:, None]
        return (values == np.arange(1, len(self.classes))).astype(np.float64) if self.classes else values


def _class_position(classes: list[Any], label: Any, name: str) -> int:
    for position, known in enumerate(classes):
        if known == label or str(known) == str(label):
            return position
    raise unknown_name(f"class of {name} called", label, classes)


def read_outcome(
    y: Any,
    samples: pd.Index,
    *,
    categorical: bool | None = None,
    positive_class: Any = None,
    reference_class: Any = None,
) -> Outcome:
    """Line `y` up with the samples and encode it.

    Unless `categorical` says otherwise, text, Booleans, Categoricals and numbers with two values are classes.
    """
    column = align(y, samples, "The outcome")
    if isinstance(column, pd.DataFrame):
        if column.shape[1] != 1:
            raise InputError(f"The outcome must be one column, not {column.shape[1]}.")
        column = column.iloc[:, 0]
    name = "y" if column.name is None else str(column.name)
    subject = f"The outcome {name!r}"
    codes, found = distinct = distinct_values(column, subject)
    if codes.min(initial=0) < 0:
        raise InputError(f"{subject} is missing for samples {name_some(samples[codes < 0])}.")
    if len(found) < 2:
        raise InputError(f"{subject} has one value, {name_some(found)}, in every sample.")
    if categorical is None:
        named_class = positive_class is not None or reference_class is not None
        categorical = named_class or len(found) == 2 or not is_numeric(column)
    if not categorical:
        return Outcome(name, numeric_column(column, samples, subject))
    codes, levels = factorize(column, subject, distinct)
    classes = list(levels)
    if reference_class is not None:
        classes.insert(0, classes.pop(_class_position(classes, reference_class, name)))
    if positive_class is not None:
        if len(classes) != 2:
            raise InputError(f"positive_class needs two classes, but {name!r} has {name_some(classes)}.")
        position = _class_position(classes, positive_class, name)
        if position == 0 and reference_class is not None:
            raise InputError(f"{str(classes[0])!r} cannot be both the positive and the reference class.")
        classes.append(classes.pop(position))
    positions = {label: float(position) for position, label in enumerate(classes)}
    return Outcome(name, np.array([positions[level] for level in levels])[codes], tuple(classes))
