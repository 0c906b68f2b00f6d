"""The `bee-audit` command. Each subcommand has a module, which imports the library lazily."""

import io
import os
import sys
from importlib import import_module
from typing import Annotated

import typer

from bee_audit.errors import InputError
from bee_audit.report.formatting import escape_control_characters

COMMAND_NAMES = (
    "demo",
    "scan",
    "split",
    "stress",
    "mitigate",
    "predict",
    "report",
    "explain",
    "compare",
    "decide",
    "check",
    "cache",
    "paper",
)

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for command_name in COMMAND_NAMES:
    app.command(command_name)(getattr(import_module(f"bee_audit.cli.{command_name}"), f"run_{command_name}_command"))


def _print_version(requested: bool) -> None:
    if requested:
        from importlib.metadata import version

        typer.echo(version("bee-audit"))
        raise typer.Exit


@app.callback()
def _parse_global_options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Name, prove and remove the shortcuts that a classifier learns from labelled texts or images."""


def _configure_output_encoding() -> None:
    """Use UTF-8 for pipes, where Windows defaults to a code page, and replace unencodable characters."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            keeps_encoding = stream.isatty() or "PYTHONIOENCODING" in os.environ
            stream.reconfigure(encoding=None if keeps_encoding else "utf-8", errors="replace")


def main() -> None:
    _configure_output_encoding()
    try:
        app(prog_name="bee-audit")
    except (InputError, OSError) as error:
        message = error.format_for_command_line() if isinstance(error, InputError) else str(error)
        typer.echo("Error: " + "\n".join(map(escape_control_characters, message.split("\n"))), err=True)
        sys.exit(2)
