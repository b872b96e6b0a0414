"""Seeded data, plain R's answers for it, and the stored copy: python -m tests.reference.record_glmmtmb"""

import json
import tempfile
from collections import defaultdict
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from tests.support import run_rscript

ANSWERS = Path(__file__).parent / "answers" / "glmmtmb.json"
PREDICTION_TYPES = ("response", "conditional", "link", "zprob", "disp")
N_PREDICTED = 6

# Each case is the formula and the options of rb.glmmtmb.
NATIVE_CASES = {
    "poisson": ("steady ~ x * arm", {"family": "poisson"}),
    "nb": ("count ~ poly(x, 2) + arm + offset(log(depth))", {"family": "nbinom2"}),
    "zinb": ("sparse ~ scale(x) + arm", {"family": "nbinom2", "ziformula": "~ arm"}),
    "hurdle": ("sparse ~ x + dose", {"family": "truncated_nbinom2", "ziformula": "~ ."}),
    "logistic": ("present ~ x + (1 | site)", {"family": "binomial"}),
    "nested": ("count ~ x + (1 | site/plot)", {"family": "nbinom2", "offset": "log(depth)"}),
    "crossed": ("sparse ~ x + (1 | site) + (1 | block)", {"family": "nbinom2", "ziformula": "~ 1"}),
    "hurdle_poisson": ("sparse ~ x + (1 | site)", {"family": "truncated_poisson", "ziformula": "~ arm"}),
}

_PRELUDE = """
suppressMessages({library(glmmTMB); library(splines)})
d <- read.csv("data.csv", stringsAsFactors = TRUE)
d$dose <- factor(d$dose, c("low", "mid", "high"), ordered = TRUE)
d$present <- d$present == "True"
kin <- outer(1:3, 1:3, function(i, j) 0.5^abs(i - j)); dimnames(kin) <- rep(list(levels(d$arm)), 2)
show <- function(case, key, x) {
  cat(case, key, if (is.numeric(x)) sprintf("%.17g", x) else x, "\\n", sep = "\\t")
}
"""

_REPORT = f"""
report <- function(case, fit) {{
  tables <- summary(fit)$coefficients
  table <- do.call(rbind, tables)
  show(case, "names", rownames(table))
  show(case, "estimate", table[, 1]); show(case, "std_error", table[, 2]); show(case, "p_value", table[, 4])
  show(case, "loglik", -fit$fit$objective); show(case, "df", attr(logLik(fit), "df"))
  show(case, "dispersion", as.numeric(sigma(fit))); show(case, "shapes", as.numeric(family_params(fit)))
  show(case, "covariance", as.numeric(vcov(fit)$cond))
  blocks <- unlist(unname(unclass(VarCorr(fit))), recursive = FALSE)
  show(case, "sd", as.numeric(unlist(lapply(blocks, attr, "stddev"))))
  if (length(blocks)) {{
    effects <- as.data.frame(ranef(fit))
    show(case, "groups", names(blocks))
    show(case, "correlation", as.numeric(attr(blocks[[1]], "correlation")))
    show(case, "levels", as.character(effects$grp))
    show(case, "modes", effects$condval); show(case, "mode_errors", effects$condsd)
  }}
  for (type in c{PREDICTION_TYPES}) show(case, type, predict(fit, type = type)[1:{N_PREDICTED}])
}}
"""


@cache
def _study():
    rng, n = np.random.default_rng(11), 144
    site, time, plot = np.arange(n) // 12, np.arange(n) % 4, np.arange(n) // 4 % 3
    x, arm = rng.normal(size=n), rng.integers(0, 3, n)
    depth = rng.integers(5_000, 20_000, n)
    predictor = 0.4 * x + 0.3 * (arm == 1) + rng.normal(0, 0.6, 12)[site] + rng.normal(0, 0.5, 4)[time]
    predictor += rng.normal(0, 0.4, 12)[site] * x + rng.normal(0, 0.5, (12, 3))[site, plot]
    predictor += rng.normal(0, 0.5, (12, 4)).cumsum(axis=1)[site, time]
    chance = 1 / (1 + np.exp(-predictor))
    count = rng.negative_binomial(3, 3 / (3 + np.exp(predictor) * depth / 2_000))
    trials = rng.integers(5, 15, n)
    successes = rng.binomial(trials, chance)
    return pd.DataFrame(
        {
            "x": x,
            "arm": np.array(["control", "drug", "placebo"])[arm],
            "dose": pd.Categorical.from_codes(rng.integers(0, 3, n), ["low", "mid", "high"], ordered=True),
            "site": [f"s{code:02}" for code in site],
            "plot": [f"p{code}" for code in plot],
            "time": time + 1,
            "block": np.digitize(predictor, (-1, 0, 1)),
            "depth": depth,
            "count": count,
            "sparse": count * (rng.random(n) > 0.2 + 0.2 * (arm == 1)),
            "steady": rng.poisson(np.exp(1 + 0.3 * x)),
            "present": rng.random(n) < chance,
            "outcome": np.where(rng.random(n) < chance, "ill", "healthy"),
            "trials": trials,
            "successes": successes,
            "share": successes / trials,
            "fraction": rng.beta(6 * chance, 6 * (1 - chance)).clip(0.01, 0.99),
            "height": 3 * predictor + rng.standard_t(4, n),
            "mass": rng.gamma(4, np.exp(predictor / 3)),
            "gappy": np.where(rng.random(n) < 0.1, np.nan, rng.normal(size=n)),
        },
        index=[f"sample{row}" for row in range(n)],
    )


def synthetic_study():
    return _study().copy()


def run_on_study(code, folder):
    """What R's `show(case, key, values)` prints, by case and key. The study is R's `d`, bit for bit."""
    synthetic_study().to_csv(folder / "data.csv", index=False, float_format=lambda value: float(value).hex())
    answers = defaultdict(dict)
    for line in run_rscript(_PRELUDE + code, folder).splitlines():
        case, key, *values = line.rstrip("\t").split("\t")
        is_text = key in ("names", "groups", "levels")
        answers[case][key] = values if is_text else [float(text.replace("NA", "nan")) for text in values]
    return dict(answers)


def _r_call(formula, options):
    options = dict(options)
    name, link = options.pop("family", "gaussian"), options.pop("link", None)
    arguments = [formula, "d", f"family = {name}({repr(link) if link else ''})"]
    arguments += ["REML = TRUE"] * options.pop("reml", False)
    return f"glmmTMB({', '.join([*arguments, *(f'{key} = {value}' for key, value in options.items())])})"


def plain_fits(cases, folder):
    calls = [f"report('{name}', {_r_call(*case)})" for name, case in cases.items()]
    return run_on_study("\n".join([_REPORT, *calls]), folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        found = json.dumps(plain_fits(NATIVE_CASES, Path(scratch)))
    rounded = json.loads(found, parse_float=lambda text: float(f"{float(text):.9g}"))
    lines = [f"{json.dumps(name)}: {json.dumps(answer)}" for name, answer in rounded.items()]
    ANSWERS.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
