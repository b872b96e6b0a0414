"""Seeded problems for glmnet's tests. `python -m tests.reference.record_glmnet` stores R's answers."""

import json
from pathlib import Path

import numpy as np
from scipy import sparse

import rbridge as rb

ANSWERS = Path(__file__).with_name("answers") / "glmnet.json"
FAMILIES = ("gaussian", "binomial", "poisson", "multinomial")
SHAPES = {"tall": (120, 8), "wide": (40, 110)}
TIGHT = {"thresh": 1e-17, "maxit": 10_000_000}


def simulate(family, n, p, *, seed=0, n_classes=3):
    """Correlated features on unequal scales, the first four of which matter."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, p)) + 0.6 * rng.normal(size=(n, 1))
    link = x[:, :4] @ [1.0, -0.8, 0.6, 0.4]
    y = {
        "gaussian": 5 + 3 * link + 2 * rng.normal(size=n),
        "binomial": link + rng.logistic(size=n) > 0,
        "poisson": rng.poisson(np.exp(1 + link / 2)),
        "multinomial": (np.outer(link, np.linspace(-1, 1, n_classes)) + rng.gumbel(size=(n, n_classes))).argmax(1),
    }[family]
    return x * rng.uniform(0.5, 3, p) + rng.normal(size=p), y.astype(float)


def options_for(family, n, p):
    rng = np.random.default_rng(1)
    factors = rng.uniform(0.5, 2, p) * (np.arange(p) != 1)
    options = {
        "lasso": {},
        "ridge": {"alpha": 0},
        "weighted net": {"alpha": 0.4, "weights": rng.uniform(0.1, 2, n)},
        "offset": {"offset": rng.normal(scale=0.4, size=(n, 3 if family == "multinomial" else 1))},
        "factors": {"penalty_factor": factors, "exclude": [2]},
        "unscaled": {"standardize": False},
        "no intercept": {"intercept": False, "alpha": 0.7},
        "limits": {"lower_limits": -0.1, "upper_limits": 0.2},
        "given lambdas": {"lambdas": [5, 0.1, 0.09, 0.01]},
        "dfmax": {"dfmax": 5},
        "sparse": {},
        "sparse net": {"alpha": 0.05},
    }
    if family == "multinomial":
        options |= {
            "four classes": {},
            "grouped": {"grouped": True},
            "sparse grouped": {"grouped": True, "alpha": 0.5, "penalty_factor": factors},
            "grouped limits": {"grouped": True, "lower_limits": -0.1, "upper_limits": 0.2},
        }
    return options


CASES = [
    f"{family}/{shape}/{name}"
    for family in FAMILIES
    for shape in SHAPES
    for name in options_for(family, *SHAPES[shape])
]


def arguments_of(case):
    """X, y and the options of one of CASES."""
    family, shape, name = case.split("/")
    x, y = simulate(family, *SHAPES[shape], n_classes=4 if name == "four classes" else 3)
    if name.startswith("sparse"):
        x = sparse.csr_array(x * (np.random.default_rng(2).random(x.shape) < 0.13))
    short = {"n_lambdas": 30} | ({"lambda_min_ratio": 0.05} if shape == "wide" else {})
    return x, y, {"family": family} | short | options_for(family, *x.shape)[name]


def digest(path):
    """Enough to pin a path down: its ends, and its last solution in a few random directions."""
    standardized = path.coefficients.iloc[:, -1] * path.scales
    directions = np.random.default_rng(3).normal(size=(3, len(standardized)))
    return {
        "count": len(path.lambdas),
        "stop_reason": path.stop_reason,
        "lambdas": path.lambdas[[0, -1]].tolist(),
        "objective": path.objective()[[0, len(path.lambdas) // 2, -1]].tolist(),
        "deviance_ratio": float(path.deviance_ratio[-1]),
        "projections": (directions @ standardized / np.linalg.norm(directions, axis=1)).tolist(),
    }


if __name__ == "__main__":
    lines = []
    for case in CASES:
        x, y, options = arguments_of(case)
        found = digest(rb.glmnet(x, y, backend="r", **options, **TIGHT))
        rounded = json.loads(json.dumps(found), parse_float=lambda text: float(f"{float(text):.11g}"))
        lines.append(f"{json.dumps(case)}: {json.dumps(rounded)}")
    ANSWERS.write_text("{\n" + ",\n".join(lines) + "\n}\n")
