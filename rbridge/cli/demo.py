"""`rbridge demo`."""

from typing import Any

import typer

import rbridge as rb
from rbridge.core.errors import RUnavailableError


def demo() -> None:
    """Analyse a simulated study in R and natively, and compare the answers. Needs no data."""
    import numpy as np

    from rbridge.cli.example import PLANTED, example_study

    data = example_study()
    print(f"{data}\nSimulated so that {', '.join(PLANTED)} differ in cases.")
    roots = np.arcsin(np.sqrt(data.counts.div(data.depth, axis=0)))
    analyses: dict[str, Any] = {
        "Which taxa differ? (glmmTMB)": (rb.screen, (data, "status"), {"covariates": "age + (1 | site)"}),
        "How well do they predict? (glmnet)": (rb.cv_glmnet, (roots, data.metadata["status"]), {}),
        "Which balance separates the groups? (selbal)": (rb.selbal, (data, "status"), {"max_taxa": 3}),
    }
    agreed = True
    for title, (function, arguments, options) in analyses.items():
        native = function(*arguments, backend="native", **options)
        print(f"\n{title}\n{'-' * len(title)}\n{native}\n")
        try:
            check = rb.compare(function(*arguments, backend="r", **options), native)
        except RUnavailableError as error:
            print(f"Not cross-checked in R. {error}")
        else:
            print(f"Cross-check: {check.headline() if check.ok else check}")
            agreed &= check.ok
    raise typer.Exit(0 if agreed else 1)
