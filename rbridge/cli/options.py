"""The arguments of every command that analyses a study."""

from pathlib import Path
from typing import Annotated

import typer

Counts = Annotated[Path, typer.Argument(help="The table of abundances, in any format that rbridge reads.")]
Metadata = Annotated[Path, typer.Argument(help="A table with a row for each sample.")]
Outcome = Annotated[str, typer.Option(metavar="NAME", help="The metadata column to test or predict.")]
Covariates = Annotated[str | None, typer.Option(metavar="FORMULA", help='Such as "age + sex + (1 | site)".')]
MinDepth = Annotated[int, typer.Option(help="Leave out samples with fewer reads.")]
MinPrevalence = Annotated[float, typer.Option(help="Then leave out taxa in a smaller share of the samples.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace earlier results in the output folder.")]
Jobs = Annotated[int | None, typer.Option(help="Threads or R workers; by default one for each core.")]

MIN_DEPTH = 0
MIN_PREVALENCE = 0.1
