"""Count models without R: Newton's method on glmmTMB's likelihoods, compiled with numba."""

from rbridge.glmm.native.fitting import Fit, fit_many, fit_one, loglik_of_variants
from rbridge.glmm.native.responses import Responses, prepare

__all__ = ["Fit", "Responses", "fit_many", "fit_one", "loglik_of_variants", "prepare"]
