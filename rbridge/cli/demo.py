"""`rbridge demo`."""

from typing import Any

import typer

import rbridge as rb
from rbridge.cli import options
from rbridge.cli.record import Record
from rbridge.core.errors import RUnavailableError


def demo(record: Record, out: options.OptionalOut = None, overwrite: options.Overwrite = False) -> None:
    """Analyse a simulated study in R and natively. Needs no data.

    With --out it also writes a report, and the study itself, on which to try the other commands.

    \b
    rbridge demo --out example
    rbridge run example/counts.tsv example/metadata.tsv --outcome status --positive-class case --out results
    """
    import numpy as np

    from rbridge.cli.example import PLANTED, example_study

    data, publisher = example_study(), None
    tables = {"counts.tsv": data.counts.rename_axis("sample"), "metadata.tsv": data.metadata.rename_axis("sample")}
    if out is not None:
        from rbridge.cli.publish import Publisher

        publisher = Publisher(options.Output(out=out, overwrite=overwrite), record, also=tables)
    planted = f"Simulated so that {', '.join(PLANTED)} differ in cases."
    print(f"{data}\n{planted}")
    roots = np.arcsin(np.sqrt(data.counts.div(data.depth, axis=0)))
    analyses: dict[str, Any] = {
        "Which taxa differ? (glmmTMB)": (rb.screen, (data, "status"), {"covariates": "age + (1 | site)"}),
        "How well do they predict? (glmnet)": (rb.cv_glmnet, (roots, data.metadata["status"]), {}),
        "Which balance separates the groups? (selbal)": (rb.selbal, (data, "status"), {"max_taxa": 3}),
    }
    results, checks = [], []
    for title, (function, arguments, fitting) in analyses.items():
        results.append(native := function(*arguments, backend="native", **fitting))
        print(f"\n{title}\n{'-' * len(title)}\n{native}\n")
        try:
            checks.append(check := rb.compare(function(*arguments, backend="r", **fitting), native))
        except RUnavailableError as error:
            print(f"Not cross-checked in R. {error}")
        else:
            print(f"Cross-check: {check.headline() if check.ok else check}")
    if publisher is not None:
        hits, _, balance = results
        study = rb.evaluate(data, "status", covariates="age + (1 | site)", backend="native")
        publisher.publish(data, [study, hits, balance, *checks], remarks=[planted])
    raise typer.Exit(0 if all(checks) else 1)
