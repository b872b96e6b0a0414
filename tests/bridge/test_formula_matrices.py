"""Model matrices against R's model.matrix, on the data of the fit and on new data."""

import itertools
import random
from contextlib import suppress

import numpy as np
import pytest

from rbridge import InputError
from rbridge.data.formula import independent_columns, model_matrix, parse_formula
from rbridge.data.formula.syntax import deparse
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
    "ifelse(x > 0, present, x < -1) + as.numeric(ifelse(present, '03', '12')) + round(depth/1000, 2)",
    "I(x < 0 | sqrt(x) > 1) + I(x > 0 & log(x) > 0)",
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


VARIABLES = ["x", "mass", "arm", "plot", "dose", "present", "log(depth)", "poly(height, 2)", "factor(time)"]


def random_terms(rng, depth):
    """Operators are joined without regard to their precedence, so that the grammar is tested with the algebra."""
    if depth == 0 or rng.random() < 0.15:
        return rng.choice(VARIABLES) if rng.random() < 0.92 else rng.choice("01")
    left, right = random_terms(rng, depth - 1), random_terms(rng, depth - 1)
    text = f"{left} {rng.choice(['+', '+', '+', '-', ':', '*', '/', '%in%'])} {right}"
    return rng.choice([text, text, text, f"({text})", f"({text})", f"({text})^{rng.choice('23')}"])


def random_arithmetic(rng, depth):
    if depth == 0:
        return rng.choice(["x", "mass", "time", "present", "2", "0.5", "1e-3", "100000"])
    left, right = random_arithmetic(rng, depth - 1), random_arithmetic(rng, rng.randrange(depth))
    joined = [f"{left} {operator} {right}" for operator in "+-*/&|"]
    wrapped = [f"({left} > {right})", f"-{left}", f"(!{left})", f"abs({left})^-2", f"pmax({left}, {right})"]
    return rng.choice([*joined, *wrapped, f"({left})", f"({left}) %/% 3", f"ifelse(present, {left}, {right} + 0)"])


def test_random_formulas_match_r(tmp_path):
    rng, frame = random.Random(0), synthetic_study()
    texts = [rng.choice(["", "", "0 + ", "-1 + "]) + random_terms(rng, rng.choice([2, 3])) for _ in range(300)]
    texts += [f"I(x + {random_arithmetic(rng, 3)})" for _ in range(100)]
    code = """
    report <- function(case, formula) {
      X <- model.matrix(formula, model.frame(formula, d, na.action = na.pass))
      show(case, "levels", attr(terms(formula), "term.labels")); show(case, "names", colnames(X))
      show(case, "sums", colSums(X * sqrt(seq_len(nrow(X))))); show(case, "sizes", colSums(abs(X)))
    }
    """
    answers = run_on_study("\n".join([code, *(f"report({at}, ~ {text})" for at, text in enumerate(texts))]), tmp_path)
    compared = 0
    for at, text in enumerate(texts):
        expected = answers[str(at)]
        with suppress(InputError):
            terms = parse_formula(text).fixed.terms
            assert [":".join(map(deparse, term)) for term in terms] == expected["levels"], text
            matrix = model_matrix(text, frame)
            assert list(matrix.names) == expected["names"], text
            gaps = np.sqrt(np.arange(1, len(frame) + 1)) @ matrix.values - expected["sums"]
            assert (np.abs(gaps) <= TOLERANCES.wrapper * (1 + np.array(expected["sizes"]))).all(), text
            compared += 1
    assert compared > 0.9 * len(texts)  # the others are refused: R drops x from 1/x, and keeps infinite values
