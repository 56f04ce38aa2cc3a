"""The `harness` command."""

import atexit
import errno
import gc
import io
import re
import signal
import sys
from typing import Annotated

import typer

from harness import __version__
from harness.cli import (
    check_method,
    clean,
    compare,
    data,
    evaluate,
    exchange,
    listing,
    report,
    reproduce,
    run,
    search,
    suite,
    sweep,
    sync,
    ui,
)
from harness.errors import UserError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(run.run)
app.command()(suite.suite)
app.command()(sweep.sweep)
app.command()(report.report)
app.command()(compare.compare)
app.command()(reproduce.reproduce)
app.command()(evaluate.evaluate)
app.command()(exchange.export)
app.command()(exchange.export_model)
app.command()(exchange.log_model)
app.command()(exchange.import_run)
app.command()(search.search)
app.command()(check_method.check_method)
app.add_typer(data.app, name="data")
app.add_typer(listing.app, name="list")
app.command()(ui.ui)
app.command()(sync.sync)
app.command()(clean.clean)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(__version__)
        raise typer.Exit


@app.callback()
def harness(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Benchmark retrieval over a corpus that changes."""


def main() -> None:
    # torch, transformers and MLflow hold millions of objects, which the collector would walk for seconds
    # while they are imported, and once more at exit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # an ASCII terminal must not lose a table to an arrow
    # A scheduler's SIGTERM unwinds like Ctrl-C, so that the record and MLflow say "interrupted".
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        app()
    except UserError as error:
        _fail(str(error))
    except Exception as error:
        remedy = _remedy(error)
        if remedy is None:
            raise
        _fail(f"{str(error).splitlines()[0].rstrip('.')}. {remedy}")


def _fail(message: str) -> None:
    from harness._support.console import printable

    print(f"Error: {printable(message)}", file=sys.stderr)
    sys.exit(2)


def _remedy(error: Exception) -> str | None:
    """For what the system refuses. NumPy, safetensors and SQLite each report a full disk in their own words."""
    number = error.errno if isinstance(error, OSError) else None
    says_full = re.search(r"No space left|disk is full|requested and \d+ written", str(error))
    if number in (errno.ENOSPC, errno.EDQUOT) or says_full:
        return "The disk is full. Free some space, as with `harness clean`, and repeat the command; it resumes."
    if number in (errno.EACCES, errno.EROFS, errno.ENOTDIR):
        return "Check the path and its permissions."
    return None
