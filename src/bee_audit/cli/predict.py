"""`bee-audit predict`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import bee_audit
from bee_audit.cli.options import DeviceOption, ModelOption, RunDirectoryArgument, TrustRemoteCodeOption
from bee_audit.cli.outputs import OutputFile

_SIGNATURE = rb"row,prediction(,file_name)?\r?(\n|$)"


def run_predict_command(
    run: RunDirectoryArgument,
    data: Annotated[str, Argument(help="Texts or images, as for scan. No labels are needed.")],
    out: Annotated[Path, Option(metavar="FILE.csv", help="One row for each input row, in order.")],
    model: ModelOption = "probe",
    device: DeviceOption = None,
    trust_remote_code: TrustRemoteCodeOption = False,
) -> None:
    """Classify new data with one of the run's models."""
    import polars as pl

    from bee_audit.report.terminal.console import create_plain_text, print_renderable
    from bee_audit.spreadsheet import serialize_csv

    output = OutputFile(out, "--out", _SIGNATURE)
    table = bee_audit.load(run, trust_remote_code=trust_remote_code).predictions(data, model)
    # A spreadsheet would evaluate "=1.jpg". "./=1.jpg" stays text, and still names the file.
    table = table.with_columns(pl.col("^file_name$").str.replace(r"^[^\w./\\]", "./${0}"))
    output.write_content(serialize_csv(table))
    null_count = table["prediction"].null_count()
    print_renderable(
        create_plain_text(
            f"Wrote {len(table):,} rows to {out}."
            + f" {null_count:,} unusable rows have no prediction." * (null_count > 0)
        )
    )
