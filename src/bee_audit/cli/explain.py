"""`bee-audit explain`."""

import codecs
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import bee_audit
from bee_audit.cli.options import DeviceOption, ModelOption, RunDirectoryArgument, TrustRemoteCodeOption
from bee_audit.cli.outputs import OutputFile
from bee_audit.errors import InputError

_SIGNATURE = codecs.BOM_UTF8 + b"id,row,class,counterexample,"


def run_explain_command(
    run: RunDirectoryArgument,
    concept: Annotated[str | None, Argument(help="A finding's id, or any word or phrase.")] = None,
    rows: Annotated[Path | None, Option(metavar="FILE.csv", help="Write the matching rows.")] = None,
    sample: Annotated[
        list[str] | None,
        Option(metavar="TEXT|IMAGE", help="Explain the prediction for this sample instead. Twice for a text pair."),
    ] = None,
    model: ModelOption = "probe",
    device: DeviceOption = None,
    trust_remote_code: TrustRemoteCodeOption = False,
) -> None:
    """Show where a concept occurs in the data, or which findings are behind one prediction."""
    if (concept is None) == (not sample):
        raise InputError("Name either a concept or a finding's id, or a --sample.")
    if rows and sample:
        raise InputError("--rows lists the rows that match a concept, and does not go with --sample.")
    output = OutputFile(rows, "--rows", _SIGNATURE) if rows else None

    from bee_audit.report.terminal.console import create_plain_text, print_renderable
    from bee_audit.report.terminal.review import render_explanation, render_prediction
    from bee_audit.spreadsheet import add_utf8_bom

    audit = bee_audit.load(run, trust_remote_code=trust_remote_code)
    if sample:
        print_renderable(
            render_prediction(audit.explain_prediction(sample if len(sample) > 1 else sample[0], model=model))
        )
        return
    explanation = audit.explain(concept or "")
    print_renderable(render_explanation(explanation))
    if output:
        output.write_content(add_utf8_bom(explanation.rows))
        print_renderable(create_plain_text(f"Wrote {len(explanation.rows):,} rows to {rows}."))
