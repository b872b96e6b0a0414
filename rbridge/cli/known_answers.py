"""A fit in each R package whose answer follows from the mathematics. Each returns what it found and should find."""

import numpy as np
import pandas as pd

import rbridge as rb


def glmmtmb_answer() -> tuple[float, float]:
    """In a balanced one-way design, the intercept is the grand mean."""
    frame = pd.DataFrame({"y": [1.0, 2, 4, 5, 7, 8, 10, 12, 14], "group": list("aaabbbccc")})
    fit = rb.glmmtmb("y ~ (1 | group)", frame, backend="r")
    return fit.coefficients["estimate"].iloc[0], frame["y"].mean()


def glmnet_answer() -> tuple[float, float]:
    """On orthonormal columns, the lasso takes λ off each coefficient."""
    x = np.array([[1.0, 1], [1, -1], [-1, 1], [-1, -1]] * 2)
    path = rb.glmnet(x, x @ [2.0, 0.25], lambdas=[0.5], backend="r")
    return path.coefficients.iloc[0, 0], 1.5


def selbal_answer() -> tuple[float, float]:
    """An outcome that is nearly a log-ratio is explained by that pair, as well as by least squares."""
    rng = np.random.default_rng(0)
    counts = rng.integers(1, 100, (20, 4))
    ratio = np.log(counts[:, 2] / counts[:, 0])
    y = ratio + rng.normal(0, 0.1, 20)
    return rb.selbal(counts, y, max_taxa=2, backend="r").explained_deviance, np.corrcoef(ratio, y)[0, 1] ** 2


KNOWN_ANSWERS = {"glmmTMB": glmmtmb_answer, "glmnet": glmnet_answer, "selbal": selbal_answer}
