"""The `rbridge` command. Its modules import the analyses only when a command runs, so that --help is quick."""

import sys
import warnings

import typer

from rbridge import __version__
from rbridge.cli import crosscheck, demo, doctor, setup
from rbridge.cli.console import say
from rbridge.core.errors import RBridgeError

_USER_ERROR = 2  # 1 means that a check ran and failed

app = typer.Typer(
    help="glmmTMB, glmnet and selbal for microbiome studies: in R, natively, and cross-checked.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _command in (setup.setup, doctor.doctor, demo.demo, crosscheck.crosscheck):
    app.command()(_command)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"rbridge {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(False, "--version", callback=_show_version, help="Show the version."),
) -> None:
    pass


def main() -> None:
    warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
    try:
        app(prog_name="rbridge")
    except (RBridgeError, OSError) as error:
        say(f"Error: {error}")
        sys.exit(_USER_ERROR)
