"""Small random problems, as hypothesis strategies of the arguments from which a function here builds each."""

import numpy as np
import pandas as pd
from hypothesis import strategies as st

import rbridge as rb
from tests.signature_support import synthetic_study
from tests.simulated import count_study

SEEDS = st.integers(0, 10**6)
TIGHT = {"thresh": 1e-16, "maxit": 1_000_000}


def one_of(*values):
    return st.sampled_from(values)


def some_of(*names):
    return st.lists(st.sampled_from(names), unique=True, max_size=3)


def count_model(seed, n, family, terms, ziformula, level, spread):
    """The arguments and options of `rb.glmmtmb`."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": rng.normal(size=n), "depth": rng.uniform(0.5, 2, n)})
    for name, levels in (("arm", 2), ("site", 5), ("batch", 7)):
        frame[name] = rng.permutation(np.arange(n) % levels).astype(str)
    link = 0.4 * frame["x"] + 0.5 * (frame["arm"] == "1") + rng.normal(0, spread, 5)[frame["site"].astype(int)]
    means = level * frame["depth"] * np.exp(link)
    counts = rng.poisson(rng.gamma(2, means / 2) if "nbinom2" in family else means)
    if family == "binomial":
        counts, ziformula = rng.logistic(size=n) < link, "~0"
    elif ziformula != "~0":
        counts *= rng.random(n) > 0.3
    elif family.startswith("truncated"):
        counts += 1
    return (f"y ~ {' + '.join(terms) or 1}", frame.assign(y=counts)), {"family": family, "ziformula": ziformula}


COUNT_MODELS = st.fixed_dictionaries(
    {
        "seed": SEEDS,
        "n": st.integers(20, 120),
        "family": one_of("nbinom2", "poisson", "truncated_nbinom2", "truncated_poisson", "binomial"),
        "terms": some_of("x", "arm", "offset(log(depth))", "(1 | site)", "(1 | batch)"),
        "ziformula": one_of("~0", "~1", "~arm", "~x"),
        "level": one_of(5, 0.7, 100, 20_000),
        "spread": one_of(0.5, 0, 1.5),
    }
)


def screen(seed, n, model, outcome, covariates):
    options = {"model": model, "covariates": covariates, "permutations": 0, "n_jobs": 1}
    return (count_study(seed, n, 4, per_subject=3, effects=[1]), outcome), options


SCREENS = st.fixed_dictionaries(
    {
        "seed": SEEDS,
        "n": st.integers(24, 90),
        "model": one_of("nb", "zinb", "tpnb", "hurdle"),
        "outcome": one_of("status", "age"),
        "covariates": one_of(None, "factor(site)", "(1 | site)", "(1 | subject)"),
    }
)


def path(seed, n, p, family, alpha, oddities, tight):
    """The arguments and options of `rb.glmnet`."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, p)) + rng.normal(size=(n, 1))
    link = 0.7 * x[:, 0] - 0.5 * x[:, -1]
    ranks = np.argsort(np.argsort(link + rng.logistic(size=n)))
    classes = {"binomial": 2, "multinomial": 3}.get(family)
    y = {"gaussian": link + rng.normal(size=n), "poisson": rng.poisson(np.exp(link / 2 + 1))}.get(family)
    if classes == 3 and "penalty_factor" in oddities:  # with a limit too, glmnet fails to fit its first lambda
        oddities = set(oddities) - {"lower_limits"}
    x = x * 10 ** rng.uniform(-3, 3, p) if "scales" in oddities else x
    x = x * (np.argsort(rng.random(x.shape), axis=0) < n / 2) if "zeros" in oddities else x
    x = np.column_stack([x, np.full(n, 2.0)]) if "constant" in oddities else x
    x = np.column_stack([x, x[:, 0]]) if "duplicate" in oddities else x
    special = {
        "weights": rng.uniform(0.2, 3, n),
        "offset": rng.normal(0, 0.3, (n, 3) if classes == 3 else n),
        "penalty_factor": rng.uniform(0.3, 2, x.shape[1]) * (np.arange(x.shape[1]) != (1 if p > 1 else -1)),
        "lower_limits": -0.2,
        "standardize": False,
        "intercept": False,
    }
    options = {name: value for name, value in special.items() if name in oddities} | (TIGHT if tight else {})
    options |= {"family": family, "alpha": alpha, "n_lambdas": 15, "lambda_min_ratio": 0.03}
    return (x, ranks * classes // n if classes else y), options


_PATH = {
    "seed": SEEDS,
    "n": st.integers(24, 70),
    "p": one_of(5, 1, 2, 20, 90),
    "family": one_of("gaussian", "binomial", "poisson", "multinomial"),
    "alpha": one_of(1, 0.5, 0.05, 0),
    "oddities": some_of(
        *("scales", "zeros", "constant", "duplicate"),
        *("weights", "offset", "penalty_factor", "lower_limits", "standardize", "intercept"),
    ),
    "tight": st.booleans(),
}
PATHS = st.fixed_dictionaries(_PATH)


def cross_validation(folds, measure, **problem):
    arguments, options = path(**problem)
    return arguments, options | {"folds": folds, "measure": measure, "n_jobs": 1}


CROSS_VALIDATIONS = st.fixed_dictionaries(_PATH | {"folds": st.integers(3, 5), "measure": one_of(None, "mse", "mae")})


def signature(seed, n, p, depth, outcome, **options):
    return (rb.Dataset(*synthetic_study(seed, n, p, depth)), outcome), options | {"n_jobs": 1}


_SIGNATURE = {
    "seed": SEEDS,
    "n": st.integers(24, 70),
    "depth": one_of(20_000, 300),
    "outcome": one_of("status", "level"),
    "covariates": one_of(None, "age", "age + site"),
    "zeros": one_of("bayes", "one"),
}
BALANCES = st.fixed_dictionaries(
    _SIGNATURE | {"p": st.integers(4, 8), "criterion": one_of("deviance", "auc", "rsq", "tjur"), "max_taxa": one_of(4)}
).map(lambda drawn: drawn | {"criterion": "mse"} if drawn["outcome"] == "level" else drawn)
LASSOS = st.tuples(
    st.fixed_dictionaries(_SIGNATURE | {"p": one_of(10, 4, 80), "alpha": one_of(1, 0.4)}),
    one_of({"n_taxa": 3}, {"n_taxa": 2}, {"lam": 0.1}, {"lam": 0.04}),
).map(lambda parts: parts[0] | parts[1])
