"""Two cores against one: the peer is the same call with `n_jobs=1`."""

from collections.abc import Callable, Iterator
from functools import partial

import rbridge as rb
from benchmarks.harness import Row, best_seconds
from tests.support import filtered_study


def _calls(data: rb.Dataset, outcome: str, covariates: str, group: str) -> Iterator[tuple[str, str, Callable]]:
    screen = partial(rb.screen, data, outcome, covariates=covariates)
    evaluate = partial(rb.evaluate, data, outcome, covariates=covariates)
    yield "screen", "by default", screen
    yield (
        "screen",
        f"ZINB with (1 | {group}), no permutations",
        partial(screen, covariates=f"{covariates} + (1 | {group})", model="zinb", permutations=0),
    )
    yield "selbal", "by default", partial(rb.selbal, data, outcome)
    yield "selbal", "selbal_cv, 5 folds × 2", partial(rb.selbal_cv, data, outcome, repeats=2)
    yield "evaluate", "lasso", evaluate
    yield "evaluate", "Dong et al.'s seven", partial(evaluate, methods="dong")


def run(quick: bool) -> Iterator[Row]:
    studies = [
        ("pd_hillburns", "status", "age + sex", "site"),
        ("pd_wallen", "status", "age + sex", "sequencing_pool"),
        ("twinsuk", "bmi", "age", "plate"),
    ]
    for name, *question in studies[:1] if quick else studies:
        for group, case, call in _calls(filtered_study(name), *question):
            work = partial(call, backend="native")
            two, one = (best_seconds(partial(work, n_jobs=n_jobs), budget=2) for n_jobs in (2, 1))
            yield Row(group, f"{name}, {case}", one, two)
