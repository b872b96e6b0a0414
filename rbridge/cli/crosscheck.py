"""`rbridge crosscheck`."""

from typing import Annotated, Any

import typer

import rbridge as rb
from rbridge.cli import options
from rbridge.cli.record import Record
from rbridge.core.errors import check_choice

_METHODS = options.SCREENS + options.SIGNATURES


def crosscheck(
    question: options.Question,
    files: options.Files,
    record: Record,
    method: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help=f"Any of {', '.join(_METHODS)}; repeat for several. By default nb, zinb and tpnb, or for "
            "proportions the two lassos.",
        ),
    ] = None,
    out: options.OptionalOut = None,
    overwrite: options.Overwrite = False,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
) -> None:
    """Run analyses of a study in R and natively, and compare them.

    The exit status is 1 if they disagree.

    \b
    rbridge crosscheck counts.csv metadata.csv --outcome status --covariates "age + sex" --out checks
    """
    from rbridge.cli.analysis import Analysis
    from rbridge.cli.output import OutputFolder
    from rbridge.screening.problem import check_counts

    methods = options.names_in(method or [])
    for name in methods:
        check_choice("method", name, _METHODS)
    folder = None if out is None else OutputFolder(out, ["crosscheck_*.tsv"], record, overwrite=overwrite)
    analysis = Analysis(files, question, ratios=any(name in options.SIGNATURES for name in methods))
    if not methods:
        methods = ["nb", "zinb", "tpnb"] if analysis.data.has_counts else ["clr_lasso", "coda_lasso"]
    calls: dict[str, tuple[Any, dict[str, Any]]] = {}
    for name in methods:
        if name in options.SCREENS:
            check_counts(analysis.data)
            calls[name] = rb.screen, analysis.screen_options() | {"model": name, "permutations": 0}
        else:
            folds = {} if name == "selbal" else {"seed": seed, "groups": analysis.cohort.units()}
            calls[name] = getattr(rb, name), analysis.signature_options() | folds
    analysis.announce()
    checks = {}
    for name, (function, fitting) in calls.items():
        check = rb.crosscheck(function, analysis.data, question.outcome, n_jobs=jobs, progress=True, **fitting)
        print(f"{name}: {check}", flush=True)
        checks[name] = check
        record.versions |= check.reference.versions
    record.details["agrees"] = {name: check.ok for name, check in checks.items()}
    if folder is not None:
        folder.write({f"crosscheck_{name}.tsv": check.table for name, check in checks.items()})
    raise typer.Exit(0 if all(checks.values()) else 1)
