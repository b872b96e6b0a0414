"""Model matrices against R's model.matrix, on the data of the fit and on new data."""

import itertools

import numpy as np
import pytest

from rbridge.data.formula import independent_columns, model_matrix
from rbridge.validation.tolerances import TOLERANCES
from tests.reference.record_glmmtmb import run_on_study, synthetic_study

ALGEBRA = [
    *(
        f"{start}arm {first} x {second} dose"
        for start, first, second in itertools.product(("", "0 + "), *["+*:/-"] * 2)
    ),
    "1",
    "x:arm + arm - 1",
    "x + present - 1",
    "-1 + arm + 1",
    "arm - 0",
    "plot:arm + arm:dose + x",
    "(arm + x + present)^2 - x:present",
    "(arm + plot + x + mass)^3",
    "(arm + x):(dose + mass)",
    "(arm + plot)/x",
    "x + mass %in% (arm + plot)",
    "arm * plot - arm",
    "arm + arm:arm + x + offset(mass)",
    "present:x",
]
TRANSFORMS = [
    "log(depth/1e5) + log1p(count) + log2(mass) + log10(mass + 0.0001) + log(mass, base = 3) + exp(-x)",
    "sqrt(abs(x)) + I(-x^2 + 2^-mass) + I((x + 1) * 100000) + asin(sqrt(share)) + qlogis(fraction)",
    "scale(x) * arm + scale(mass, scale = FALSE) + scale(depth, center = FALSE)",
    "poly(x, 3):arm + poly(mass, 1) + poly(height, degree = 2, raw = TRUE)",
    "ns(x, 4) + ns(mass, knots = c(3, 5)) + bs(height, df = 5) + bs(depth, degree = 2)",
    "factor(time) + relevel(arm, ref = 'placebo') + relevel(factor(plot), 2) + ordered(trials)",
    "factor(arm, levels = c('drug', 'placebo', 'control'), labels = c('D', 'P', 'C')) + as.factor(time/2)",
    "I(x > 0 & !present) + I(arm == 'drug' | time != 2) + I(dose >= 'mid') + I(time %in% 2:3) + (x <= 1)",
    "ifelse(present, x, 0) + pmin(x, 1) + round(mass, 1) + I(depth %% 7) + I(depth %/% 7) + as.numeric(dose)",
    "interaction(arm, plot) + cbind(x, mass) + numFactor(time, trials %% 2)",
]
FORMULAS = ALGEBRA + TRANSFORMS


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    code = """
    new <- transform(d[1:9, ], x = 3 * x, height = height * 2)
    report <- function(case, formula) {
      frame <- model.frame(formula, d)
      X <- model.matrix(formula, frame)
      decomposition <- qr(X)
      show(case, "names", colnames(X)); show(case, "values", X)
      show(case, "independent", sort(decomposition$pivot[seq_len(decomposition$rank)]))
      show(case, "new", model.matrix(formula, model.frame(terms(frame), rbind(new, d)))[1:9, ])
    }
    """
    calls = [f"report({place}, ~ {text})" for place, text in enumerate(FORMULAS)]
    return run_on_study("\n".join([code, *calls]), tmp_path_factory.mktemp("formulas"))


@pytest.mark.parametrize("text", FORMULAS)
def test_matches_model_matrix(text, plain):
    expected, frame = plain[str(FORMULAS.index(text))], synthetic_study()
    matrix = model_matrix(text, frame)
    assert list(matrix.names) == expected["names"]
    assert (np.flatnonzero(independent_columns(matrix.values)) + 1).tolist() == expected["independent"]
    new = matrix.encoder.encode(frame[:9].assign(x=3 * frame["x"], height=2 * frame["height"]))
    for found, key in ((matrix, "values"), (new, "new")):
        np.testing.assert_allclose(found.values.ravel("F"), expected[key], TOLERANCES.wrapper, TOLERANCES.wrapper)
