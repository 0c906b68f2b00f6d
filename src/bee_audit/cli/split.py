"""`bee-audit split`."""

import codecs
from pathlib import Path
from typing import Annotated

from typer import Option

import bee_audit
from bee_audit.cli.options import RunDirectoryArgument
from bee_audit.cli.outputs import OutputFile

_SIGNATURE = codecs.BOM_UTF8 + b"id,row,class,held_out,"


def run_split_command(
    run: RunDirectoryArgument,
    out: Annotated[Path, Option(metavar="FILE.csv", help="One row for each row that the scan used.")],
) -> None:
    """List which rows the scan held out, so that you can train your model without them."""
    from bee_audit.report.terminal.console import create_plain_text, print_renderable
    from bee_audit.spreadsheet import add_utf8_bom

    output = OutputFile(out, "--out", _SIGNATURE)
    table = bee_audit.load(run).split()
    output.write_content(add_utf8_bom(table))
    print_renderable(
        create_plain_text(f"Wrote {len(table):,} rows to {out}, of which {table['held_out'].sum():,} are held out.")
    )
