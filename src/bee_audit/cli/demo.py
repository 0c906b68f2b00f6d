"""`bee-audit demo`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import bee_audit
from bee_audit.cli.scan import print_scan_summary


def run_demo_command(
    out: Annotated[Path, Option(metavar="RUN", help="The directory for the results.")] = Path("bee-demo"),
) -> None:
    """Scan made-up reviews that hold a planted shortcut."""
    from bee_audit.demo import PLANTED_SHORTCUT, generate_reviews
    from bee_audit.report.terminal.console import create_plain_text, print_renderable

    print_renderable(
        create_plain_text(
            f"These restaurant reviews are made up, and a shortcut was planted in them: {PLANTED_SHORTCUT}.", "italic"
        )
    )
    print_renderable(create_plain_text("The scan is not told.", "italic") + "\n")
    texts, labels = zip(*generate_reviews(), strict=True)
    print_scan_summary(bee_audit.scan(list(texts), list(labels), out=out).report, out)
