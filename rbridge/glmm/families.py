"""glmmTMB's families and links: what responses they take, and what they predict."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from rbridge.core.errors import check_choice

Support = Literal["counts", "trials", "real", "positive", "nonnegative", "open unit", "closed unit"]


@dataclass(frozen=True)
class Family:
    name: str
    support: Support
    link: str = "log"  # the default
    has_dispersion: bool = True
    shapes: tuple[str, ...] = ()  # further parameters, which glmmTMB calls psi

    @property
    def truncated(self) -> bool:
        return self.name.startswith("truncated_")

    @property
    def has_own_zeros(self) -> bool:
        """Whether a zero part adds to the family's zeros. Otherwise it is a hurdle, and gives them all."""
        return self.support in ("counts", "trials", "nonnegative", "closed unit") and not self.truncated


_DISPERSED_COUNTS = ("nbinom1", "nbinom2", "genpois", "compois")
FAMILIES = {
    family.name: family
    for family in (
        Family("gaussian", "real", "identity"),
        Family("t", "real", "identity", shapes=("df",)),
        Family("skewnormal", "real", "identity", shapes=("shape",)),
        Family("Gamma", "positive", "inverse"),
        Family("lognormal", "positive"),
        Family("tweedie", "nonnegative", shapes=("power",)),
        Family("beta", "open unit", "logit"),
        Family("ordbeta", "closed unit", "logit", shapes=("lower cutoff", "upper cutoff")),
        Family("binomial", "trials", "logit", has_dispersion=False),
        Family("betabinomial", "trials", "logit"),
        Family("nbinom12", "counts", shapes=("psi",)),
        *(Family(name, "counts", has_dispersion=False) for name in ("poisson", "truncated_poisson", "bell")),
        *(Family(prefix + name, "counts") for prefix in ("", "truncated_") for name in _DISPERSED_COUNTS),
    )
}
_VANISHING_SD = 2.0**-13  # what glmmTMB puts for dispformula="~0"
_R_SPELLINGS = {"beta_family": "beta", "t_family": "t", "ziGamma": "Gamma", "gamma": "Gamma"}


def _normal_cdf(values: np.ndarray) -> np.ndarray:
    return np.array([math.erfc(-value / math.sqrt(2)) / 2 for value in values.tolist()])


INVERSE_LINKS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "identity": np.positive,
    "log": np.exp,
    "logit": lambda predictor: 1 / (1 + np.exp(-predictor)),
    "probit": _normal_cdf,
    "cloglog": lambda predictor: -np.expm1(-np.exp(predictor)),
    "inverse": np.reciprocal,
    "sqrt": np.square,
}

_SHAPE_SCALES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "t": np.exp,
    "nbinom12": np.exp,
    "tweedie": lambda psi: 1 + INVERSE_LINKS["logit"](psi),
    "ordbeta": INVERSE_LINKS["logit"],
}


def find_family(name: str) -> Family:
    name = _R_SPELLINGS.get(name, name) if isinstance(name, str) else name
    check_choice("family", name, FAMILIES)
    return FAMILIES[name]


def natural_shapes(family: Family, psi: np.ndarray) -> dict[str, float]:
    return dict(zip(family.shapes, _SHAPE_SCALES.get(family.name, np.positive)(psi).tolist(), strict=True))


def natural_dispersion(family: Family, predictor: np.ndarray | None) -> np.ndarray:
    """What R's sigma() reports, also for a model without a dispersion `predictor`."""
    if predictor is None:
        return np.array([_VANISHING_SD if family.has_dispersion else 1.0])
    return np.exp(-predictor / 2 if family.name == "Gamma" else predictor)


def _compois_log_zero(mean: float, dispersion: float) -> float:
    """log P(0), where P(y) is proportional to rateʸ / y!^(1 / dispersion) and the rate gives that mean."""
    if not (1e-12 < mean < 1e3 * max(dispersion, 1) and dispersion > 0):
        return -mean  # zeros are then certain, or out of the question
    counts = np.arange(int(100 + 2 * mean + 40 * (1 + mean) * min(dispersion, 1)))
    base = -np.cumsum(np.log(np.maximum(counts, 1))) / dispersion
    log_rate = math.log(mean / (1 + mean)) + math.log1p(mean) / dispersion
    for _ in range(200):
        terms = counts * log_rate + base
        log_total = float(np.logaddexp.reduce(terms))
        probabilities = np.exp(terms - log_total)
        found = probabilities @ counts
        step = np.log(mean / found) * found / (probabilities @ (counts - found) ** 2)
        if abs(step) < 1e-13:
            break
        log_rate += np.clip(step, -1 / min(dispersion, 1), 1 / min(dispersion, 1))
    return -log_total


_LOG_ZERO_PROBABILITY: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "truncated_poisson": lambda mean, _: -mean,
    "truncated_nbinom1": lambda mean, phi: -mean / phi * np.log1p(phi),
    "truncated_nbinom2": lambda mean, theta: -theta * np.log1p(mean / theta),
    "truncated_genpois": lambda mean, phi: -mean / np.sqrt(phi),
    "truncated_compois": np.vectorize(_compois_log_zero, otypes=[float]),
}


def conditional_mean(family: Family, mean: np.ndarray, dispersion: np.ndarray) -> np.ndarray:
    """The mean of the conditional part, which truncation lifts above the inverse link's `mean`."""
    if not family.truncated:
        return mean
    return mean / -np.expm1(_LOG_ZERO_PROBABILITY[family.name](mean, dispersion))
