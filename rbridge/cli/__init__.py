"""The `rbridge` command. Its modules import the analyses only when a command runs, so that --help is quick."""

import atexit
import gc
import os
import sys

import typer

from rbridge import __version__
from rbridge.cli import crosscheck, demo, doctor, predict, run, screen, select, setup, simulate
from rbridge.cli.command import as_command
from rbridge.cli.console import in_flags, say, speaking
from rbridge.core.errors import RBridgeError

_USER_ERROR = 2  # 1 means that a check ran and failed
_ALLOCATIONS_PER_COLLECTION = 100_000

app = typer.Typer(
    help="glmmTMB, glmnet and selbal for microbiome studies: in R, natively, and cross-checked.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
for _command in (
    run.run,
    screen.screen,
    select.select,
    predict.predict,
    crosscheck.crosscheck,
    simulate.simulate,
    demo.demo,
    setup.setup,
    doctor.doctor,
):
    app.command()(as_command(_command))


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"rbridge {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(False, "--version", callback=_show_version, help="Show the version."),
) -> None:
    pass


def _tune_process() -> None:
    # The imports make many lasting objects, which the collector would scan again and again, and at exit.
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    atexit.register(gc.freeze)
    # Arrow's own allocator, under pandas' text, reserves 1 GB, which counts against a job's `ulimit`.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")


def main() -> None:
    _tune_process()
    try:
        with speaking():
            app(prog_name="rbridge")
    except (RBridgeError, OSError) as error:
        say(f"Error: {in_flags(str(error))}")
        sys.exit(_USER_ERROR)
    except MemoryError:
        say("Error: The memory ran out. Raise --min-prevalence, or lower --jobs.")
        sys.exit(_USER_ERROR)
