"""glmmTMB, glmnet and selbal for microbiome studies: in R, natively, and cross-checked.

Importing starts nothing: each name loads its module on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

_EXPORTS = {
    "coda.lassos": ["clr_lasso", "coda_lasso"],
    "coda.selbal": ["selbal", "selbal_cv"],
    "coda.signature": ["Signature", "compare_signatures"],
    "core.errors": ["InputError", "RBridgeError", "RBridgeWarning", "RError", "RUnavailableError"],
    "core.jobs": ["cluster"],
    "data.dataset": ["Dataset"],
    "data.read": ["read"],
    "estimators": [
        *("ArcsineTransformer", "BinaryTransformer", "ClrTransformer", "ScreenSelector"),
        *("GlmnetClassifier", "GlmnetRegressor", "GlmnetPoissonRegressor", "SelbalClassifier", "SelbalRegressor"),
        *("ClrLassoClassifier", "ClrLassoRegressor", "CodaLassoClassifier", "CodaLassoRegressor"),
    ],
    "glmm.fit": ["glmmtmb"],
    "glmm.likelihood_ratio": ["LikelihoodRatioTest", "lrt"],
    "glmm.result": ["GlmmFit"],
    "data.zeros": ["replace_zeros"],
    "lasso.api": ["cv_glmnet", "glmnet"],
    "lasso.results": ["GlmnetCV", "GlmnetPath"],
    "report.document": ["write_report"],
    "screening.api": ["screen"],
    "screening.result": ["ScreenResult"],
    "study.evaluation": ["evaluate"],
    "study.predictor": ["Predictor"],
    "study.result": ["Study"],
    "study.simulation.api": ["simulate"],
    "study.simulation.dirichlet": ["DirichletMultinomial"],
    "study.simulation.draws": ["draw_dong", "draw_susin"],
    "study.simulation.result": ["Simulation"],
    "study.storage": ["load", "save"],
    "validation.api": ["compare", "crosscheck"],
    "validation.report": ["Comparison"],
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_HOMES)

if TYPE_CHECKING:
    pass


def __getattr__(name: str) -> Any:
    if name in ("datasets", "estimators", "plots"):
        return import_module(f"rbridge.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'rbridge' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"rbridge.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
