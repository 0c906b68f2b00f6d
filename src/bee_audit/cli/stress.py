"""`bee-audit stress`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import bee_audit
from bee_audit.cli.options import (
    DeviceOption,
    LabelMapOption,
    RunDirectoryArgument,
    TrustRemoteCodeOption,
    parse_label_map,
)


def run_stress_command(
    run: RunDirectoryArgument,
    classifier: Annotated[
        str | None, Option(metavar="MODEL", help="Your model's directory or hub name. By default the run's probe.")
    ] = None,
    concept: Annotated[
        list[str] | None, Option(metavar="TEXT", help="Test your own concept instead. Repeatable.")
    ] = None,
    finding: Annotated[list[str] | None, Option(metavar="ID", help="Test only this finding. Repeatable.")] = None,
    label_map: LabelMapOption = None,
    predictions: Annotated[
        Path | None,
        Option(metavar="FILE.csv", help="Your model's predictions for RUN/stress.csv, if it runs elsewhere."),
    ] = None,
    name: Annotated[str | None, Option(metavar="TEXT", help="What to call the model in the results.")] = None,
    inpainter: Annotated[
        str | None, Option(metavar="MODEL", help="A diffusers model, to paint what your images do not hold.")
    ] = None,
    device: DeviceOption = None,
    trust_remote_code: TrustRemoteCodeOption = False,
) -> None:
    """Prove findings by editing held-out samples, against placebos."""
    from bee_audit.report.terminal.console import print_renderable
    from bee_audit.report.terminal.stress import render_stress

    mapping = parse_label_map(label_map)
    audit = bee_audit.load(run, trust_remote_code=trust_remote_code)
    audit.stress(
        classifier,
        concepts=concept or (),
        findings=finding or (),
        label_map=mapping,
        predictions=predictions,
        name=name,
        inpainter=inpainter,
    )
    audit.save()
    print_renderable(render_stress(audit.report))
