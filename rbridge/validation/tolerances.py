"""The one table of what "agrees" means."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Tolerances:
    wrapper: float = 1e-10  # an R wrapper against the same call in plain R
    batched_loglik: float = 1e-5  # the same, for the screen's batched route
    loglik: float = 1e-3
    estimate_in_standard_errors: float = 0.01  # at a clean interior optimum
    standard_error: float = 0.01  # relative
    lambdas: float = 1e-8  # relative
    standardized_coefficient: float = 1e-4
    objective: float = 2e-5  # relative
    tied_objective: float = 1e-9  # relative
    cv_mean_in_standard_errors: float = 0.5  # one sample's class moves an error rate this far in small folds
    criterion: float = 1e-6  # relative where the criterion exceeds 1


TOLERANCES = Tolerances()
