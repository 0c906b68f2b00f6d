"""`bee-audit decide`."""

from typing import Annotated, Literal

from typer import Argument, Option

import bee_audit
from bee_audit.cli.options import DecisionsOption, RunDirectoryArgument


def run_decide_command(
    run: RunDirectoryArgument,
    findings: Annotated[list[str], Argument(help="One or more ids, such as surgeon/dr.")],
    verdict: Annotated[Literal["shortcut", "legitimate"], Argument(help="check passes what is legitimate.")],
    reason: Annotated[str, Option(metavar="TEXT", help="Why, for whoever reads the file later.")],
    decisions: DecisionsOption = None,
) -> None:
    """Mark findings as shortcuts or as legitimate."""
    from bee_audit.policy.decisions import write_decisions
    from bee_audit.report.terminal.console import create_plain_text, print_renderable
    from bee_audit.run import read_report
    from bee_audit.run.directory import lock_run

    report = read_report(run)
    if decisions:  # written first: the file may be new, and the run's own must not be read in its place
        write_decisions(report, decisions, findings, verdict, reason)
    with lock_run(run):
        audit = bee_audit.load(run, decisions=decisions)
        path = decisions or audit.decide(findings, verdict, reason)
        audit.save()
    verdict_text = verdict if verdict == "legitimate" else "shortcuts" if len(findings) > 1 else "a shortcut"
    print_renderable(create_plain_text(f"Marked {', '.join(findings)} as {verdict_text} in {path}."))
