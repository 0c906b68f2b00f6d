"""`bee-audit check`."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

import bee_audit
from bee_audit.cli.options import (
    DecisionsOption,
    DeviceOption,
    LabelMapOption,
    RunDirectoryArgument,
    TrustRemoteCodeOption,
    parse_label_map,
)
from bee_audit.cli.outputs import OutputFile
from bee_audit.errors import InputError
from bee_audit.report.shell import format_command

_MARKDOWN_SIGNATURE, _JUNIT_SIGNATURE = rb"## bee-audit: ", rb'.{0,300}<testsuite name="bee-audit"'


def run_check_command(
    run: RunDirectoryArgument,
    decisions: DecisionsOption = None,
    classifier: Annotated[
        str | None, Option(metavar="MODEL", help="Test this model, and gate on the cues it uses, not on the data.")
    ] = None,
    label_map: LabelMapOption = None,
    results: Annotated[
        str | None, Option(metavar="NAME", help="Judge by the results that stress stored under this name, as they are.")
    ] = None,
    min_score: Annotated[float, Option(min=0, help="Pass findings that score less.")] = 0.0,
    min_share: Annotated[float, Option(min=0, max=1, help="Pass findings in a smaller share of their class.")] = 0.0,
    min_effect: Annotated[float, Option(min=0, max=1, help="Pass smaller effects; 0.1 is ten points.")] = 0.0,
    allow_untested: Annotated[
        bool, Option("--allow-untested", help="Pass findings that cannot be tested on the model.")
    ] = False,
    unseen: Annotated[
        bool, Option("--unseen", help="The model was not trained on the held-out rows, however well it does on them.")
    ] = False,
    markdown: Annotated[Path | None, Option(metavar="FILE", help="Write a summary in Markdown.")] = None,
    junit: Annotated[Path | None, Option(metavar="FILE", help="Write JUnit XML.")] = None,
    device: DeviceOption = None,
    trust_remote_code: TrustRemoteCodeOption = False,
) -> None:
    """Exit with 1 on a finding that you have not accepted, and otherwise with 0."""
    from bee_audit.report.terminal.console import print_command, print_renderable
    from bee_audit.report.terminal.review import render_gate

    markdown_file = OutputFile(markdown, "--markdown", _MARKDOWN_SIGNATURE) if markdown else None
    junit_file = OutputFile(junit, "--junit", _JUNIT_SIGNATURE) if junit else None
    audit = bee_audit.load(run, decisions=decisions, trust_remote_code=trust_remote_code)
    previous_results = audit.report.stressed
    gate = audit.check(
        classifier,
        label_map=parse_label_map(label_map),
        results=results,
        decisions=decisions,
        min_score=min_score,
        min_share=min_share,
        min_effect=min_effect,
        allow_untested=allow_untested,
        unseen=unseen,
    )
    if audit.report.stressed is not previous_results:
        try:
            audit._state.save_with_stored_decisions()
        except InputError as error:  # the verdict does not depend on storing the results
            logging.getLogger(__name__).warning("The run was not updated. %s", error)
    print_renderable(render_gate(gate))
    if markdown_file:
        markdown_file.write_content(gate.markdown().encode())
    if junit_file:
        junit_file.write_content(gate.junit().encode())
    if not gate.passed:
        decisions_arguments: list[str | Path] = ["--decisions", decisions] if decisions else []
        print_command(
            "Accept one",
            format_command("decide", run, "FINDING", "legitimate", "--reason", "TEXT", *decisions_arguments),
        )
        raise Exit(1)
