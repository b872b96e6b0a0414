"""What the engines find, as plain arrays."""

from typing import NamedTuple

import numpy as np

TIE = 1e-7  # candidates this close to the best count as ties; relative for the mean squared error


class Search(NamedTuple):
    """`taxa` (columns) and `in_numerator` are in order of entry. The first step brings two taxa, the rest one."""

    taxa: np.ndarray
    in_numerator: np.ndarray
    values: np.ndarray  # the criterion at each step
    ties: np.ndarray
    balance: np.ndarray


class LassoPath(NamedTuple):
    """A row for each lambda, from the largest down."""

    lambdas: np.ndarray
    weights: np.ndarray  # a column for each taxon
    unpenalised: np.ndarray  # the intercept, then the covariates

    @property
    def sizes(self) -> np.ndarray:
        return np.count_nonzero(self.weights, axis=1)

    def rows(self, which: slice | np.ndarray) -> "LassoPath":
        return LassoPath(*(part[which] for part in self))

    def joined(self, other: "LassoPath") -> "LassoPath":
        return LassoPath(*(np.concatenate(parts) for parts in zip(self, other, strict=True)))
