"""`bee-audit mitigate`."""

from typing import Annotated

from typer import Option

import bee_audit
from bee_audit.cli.options import DecisionsOption, DeviceOption, RunDirectoryArgument, TrustRemoteCodeOption
from bee_audit.report.shell import format_command


def run_mitigate_command(
    run: RunDirectoryArgument,
    finding: Annotated[
        list[str] | None,
        Option(
            metavar="ID", help="Remove this one. Repeatable. By default those marked as shortcuts, or else confirmed."
        ),
    ] = None,
    pool: Annotated[
        str | None, Option(metavar="DATA", help="Unlabelled data in which to look for counterexamples.")
    ] = None,
    method: Annotated[str | None, Option(metavar="NAME", help="Use this method, not the one that scores best.")] = None,
    decisions: DecisionsOption = None,
    device: DeviceOption = None,
    trust_remote_code: TrustRemoteCodeOption = False,
) -> None:
    """Train a classifier without the shortcuts, and export data to repair your own."""
    from bee_audit.report.terminal.console import print_command, print_renderable
    from bee_audit.report.terminal.mitigation import render_mitigation

    audit = bee_audit.load(run, decisions=decisions, trust_remote_code=trust_remote_code)
    result = audit.mitigate(finding or (), pool=pool, method=method)
    audit.save()
    print_renderable(render_mitigation(result))
    if result.findings and result.after.accuracy > 1 / len(audit.report.classes):
        print_command(
            "Use it", format_command("predict", run, "DATA", "--model", "mitigated", "--out", "predictions.csv")
        )
