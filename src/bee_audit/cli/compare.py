"""`bee-audit compare`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

import bee_audit


def run_compare_command(
    before: Annotated[Path, Argument(help="The earlier run.")],
    after: Annotated[Path, Argument(help="The later run.")],
) -> None:
    """List the findings that are new, gone, stronger or weaker in a later run."""
    from bee_audit.report.terminal.console import print_renderable
    from bee_audit.report.terminal.review import render_comparison

    print_renderable(render_comparison(bee_audit.load(before).compare(bee_audit.load(after))))
