"""The `qrc-hw` command. Commands import the library when they run, so that --help is instant."""

import gc
import io
import os
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Annotated, Any

import typer
from rich.console import Console

import qrc_hw
from qrc_hw.cli import commands, file_commands, ibm
from qrc_hw.cli.output import note
from qrc_hw.errors import QrcError

_OBJECTS_BETWEEN_COLLECTIONS = 200_000

app = typer.Typer(
    help="Quantum reservoir computing with free-fermion chains, on simulated and real qubits.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    commands.classify,
    commands.regress,
    commands.predict,
    commands.forecast,
    commands.screen,
    commands.compare,
    file_commands.run,
    file_commands.sweep,
    file_commands.tune,
    commands.reproduce,
    commands.calibrate,
    commands.export,
):
    app.command()(command)
app.add_typer(commands.study_app, name="study")
app.add_typer(ibm.app, name="ibm")


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"qrc-hw {qrc_hw.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """The options that come before a command."""


@cache
def _command() -> Any:
    """The parser of all commands, which takes a moment to build."""
    parser = typer.main.get_command(app)
    _hide_python_types(parser)
    return parser


def _hide_python_types(command: Any) -> None:
    """Typer's help would show <bool> after each flag, and types like <list[Path]> after DATA."""
    for parameter in command.get_params(typer.Context(command)):
        if parameter.param_type_name == "argument":
            parameter.display_type_rich = lambda ctx: None
        elif parameter.is_flag:
            parameter.metavar = ""
    for member in getattr(command, "commands", {}).values():
        _hide_python_types(member)


def run(arguments: list[str] | None = None) -> None:
    """Run a command, and raise SystemExit. A user's mistake is a message, not a traceback."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: note(f"warning: {message}")
            _command()(arguments, prog_name="qrc-hw")
    except (QrcError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1)


def main() -> None:
    """Run the command in a thread, because a compiled kernel cannot be interrupted.

    Stopping dead is safe, since every file is written atomically.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # not every console has γ
    # Imports make a million objects that never become garbage. Python would look through them
    # again and again, and once more at the end.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        ThreadPoolExecutor(1).submit(run).result()
    except KeyboardInterrupt:
        Console(stderr=True).show_cursor()
        note("\ninterrupted; what was saved is kept")
        sys.stdout.flush()
        os._exit(130)
    finally:
        gc.freeze()
