"""`rbridge crosscheck`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import rbridge as rb
from rbridge.cli import options
from rbridge.cli.console import say
from rbridge.core.errors import check_choice

_SCREENS = ("nb", "zinb", "tpnb", "hurdle")
_SIGNATURES = ("selbal", "clr_lasso", "coda_lasso")
_DEFAULT_METHODS = ["nb", "zinb", "tpnb"]


def _check(method: str, data: Any, outcome: str, covariates: str | None, jobs: int | None) -> Any:
    shared = {"covariates": covariates, "n_jobs": jobs, "progress": True}
    if method in _SCREENS:
        return rb.crosscheck(rb.screen, data, outcome, model=method, permutations=0, **shared)
    return rb.crosscheck(getattr(rb, method), data, outcome, **shared)


def crosscheck(
    counts: options.Counts,
    metadata: options.Metadata,
    outcome: options.Outcome,
    covariates: options.Covariates = None,
    method: Annotated[
        list[str],
        typer.Option(metavar="NAME", help=f"Any of {', '.join(_SCREENS + _SIGNATURES)}; repeat for several."),
    ] = _DEFAULT_METHODS,
    min_depth: options.MinDepth = options.MIN_DEPTH,
    min_prevalence: options.MinPrevalence = options.MIN_PREVALENCE,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write each method's verdicts here.")] = None,
    overwrite: options.Overwrite = False,
    jobs: options.Jobs = None,
) -> None:
    """Run analyses of a study in R and natively. The exit status is 1 if they disagree.

    \b
    rbridge crosscheck counts.csv metadata.csv --outcome status --covariates "age + sex" --out checks
    """
    from rbridge.cli.output import OutputFolder

    files = {name: f"crosscheck_{name}.tsv" for given in method for name in given.replace("-", "_").split(",")}
    for name in files:
        check_choice("method", name, _SCREENS + _SIGNATURES)
    data = rb.read(counts, metadata, min_depth=min_depth, min_prevalence=min_prevalence)
    folder = OutputFolder(out, files.values(), overwrite=overwrite) if out else None
    say(str(data))
    agreed = True
    for name, file in files.items():
        check = _check(name, data, outcome, covariates, jobs)
        print(f"{name}: {check}", flush=True)
        if folder:
            folder.write_table(file, check.table)
        agreed &= check.ok
    raise typer.Exit(0 if agreed else 1)
