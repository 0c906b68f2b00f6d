"""`bee-audit scan`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

import bee_audit
from bee_audit.cli.options import DecisionsOption, DeviceOption, TrustRemoteCodeOption
from bee_audit.report.shell import format_command

if TYPE_CHECKING:
    from bee_audit.results import Report


def run_scan_command(
    data: Annotated[
        list[str], Argument(help="Tables or a directory per class, local or s3://, gs://, az://; or hf:NAME.")
    ],
    out: Annotated[Path, Option(metavar="RUN", help="The directory for the results.")] = Path("bee-run"),
    task: Annotated[str | None, Option(help='What a label means: "This is a {label} review."')] = None,
    concepts: Annotated[Path | None, Option(metavar="FILE", help="More concepts to score, one a line.")] = None,
    keep: Annotated[list[str] | None, Option(metavar="CONCEPT", help="Never filter this concept out.")] = None,
    drop: Annotated[list[str] | None, Option(metavar="CONCEPT", help="Always filter this concept out.")] = None,
    decisions: DecisionsOption = None,
    validation: Annotated[list[str] | None, Option(metavar="DATA", help="Your own validation split.")] = None,
    text_column: Annotated[list[str] | None, Option(metavar="NAME", help="Give it twice for text pairs.")] = None,
    image_column: Annotated[str | None, Option(metavar="NAME", help="The column of images or paths.")] = None,
    label_column: Annotated[str | None, Option(metavar="NAME", help="The column of classes.")] = None,
    id_column: Annotated[str | None, Option(metavar="NAME", help="Your own row ids.")] = None,
    split_column: Annotated[str | None, Option(metavar="NAME", help="Marks training and validation rows.")] = None,
    group_column: Annotated[str | None, Option(metavar="NAME", help="True groups, only to report on.")] = None,
    metadata: Annotated[list[str] | None, Option(metavar="NAME", help="A column to test as a shortcut.")] = None,
    class_names: Annotated[str | None, Option(help="Names for coded labels: 0=cat,1=dog or a file.")] = None,
    target: Annotated[str | None, Option(metavar="LABEL", help="Multi-label data: scan only this label.")] = None,
    unlabelled: Annotated[list[str] | None, Option(metavar="LABEL", help="Skip the rows with this label.")] = None,
    blank_as_negative: Annotated[bool, Option("--blank-as-negative", help="In 0/1 label columns, blank is 0.")] = False,
    layout: Annotated[
        Literal["table", "file-per-class", "label-first"] | None, Option(help="How to read the files, if ambiguous.")
    ] = None,
    header: Annotated[bool | None, Option("--header/--no-header", help="Whether row 1 names the columns.")] = None,
    quoting: Annotated[Literal["csv", "none"] | None, Option(help="none keeps double quotes in the texts.")] = None,
    encoding: Annotated[str | None, Option(help="The tables' encoding, if not UTF-8.")] = None,
    sheet: Annotated[str | None, Option(help="The sheet of an Excel workbook.")] = None,
    path_pattern: Annotated[str | None, Option(help="Where paths hold the label: '{split}/{label}/*.jpg'.")] = None,
    bucket: Annotated[list[str] | None, Option(metavar="URL", help="A bucket that cells' URLs may be in.")] = None,
    method: Annotated[Literal["drift", "paper"], Option(help="paper follows BEE as published.")] = "drift",
    rival: Annotated[Literal["max", "min"], Option(help="Which other class a score is taken against.")] = "max",
    encoder: Annotated[str | None, Option(metavar="MODEL", help="A model's name or directory.")] = None,
    embeddings: Annotated[Path | None, Option(metavar="FILE.npy", help="The encoder's vectors, made earlier.")] = None,
    precision: Annotated[Literal["auto", "fp32"], Option(help="fp32 turns the fast paths off.")] = "auto",
    device: DeviceOption = None,
    trust_remote_code: TrustRemoteCodeOption = False,
    ray: Annotated[str | None, Option(metavar="ADDRESS", help="Encode on Ray: local, or a cluster's address.")] = None,
    captioner: Annotated[str | None, Option(metavar="MODEL", help="Also take concepts from captions.")] = None,
    caption_all: Annotated[bool, Option("--caption-all", help="Caption every image, not a subset.")] = False,
    instructor: Annotated[str | None, Option(metavar="MODEL", help="Filter with an instruction model.")] = None,
    endpoint: Annotated[str | None, Option(metavar="URL", help="An OpenAI-compatible server that runs it.")] = None,
    seed: Annotated[int, Option(help="Seed for the held-out rows.")] = 0,
    thresholds: Annotated[
        list[str] | None, Option("--threshold", metavar="NAME=VALUE", help="Override one threshold. Repeatable.")
    ] = None,
) -> None:
    """Name the shortcuts in labelled texts or images."""
    from bee_audit.data import PathNames
    from bee_audit.report.terminal.input_summary import print_input

    audit = bee_audit.scan(
        PathNames(data),
        out=out,
        validation=PathNames(validation) if validation else None,
        text_column=text_column or (),
        image_column=image_column,
        label_column=label_column,
        id_column=id_column,
        split_column=split_column,
        group_column=group_column,
        metadata=metadata or (),
        class_names=class_names,
        target=target,
        unlabelled=unlabelled or (),
        blank_as_negative=blank_as_negative,
        layout=layout,
        header=header,
        quoting=quoting,
        on_read=partial(print_input, stderr=False),
        encoding=encoding,
        sheet=sheet,
        path_pattern=path_pattern,
        bucket=bucket or (),
        task=task,
        concepts=concepts or (),
        keep=keep or (),
        drop=drop or (),
        decisions=decisions,
        method=method,
        rival=rival,
        encoder=encoder,
        embeddings=embeddings,
        precision=precision,
        trust_remote_code=trust_remote_code,
        ray=ray,
        captioner=captioner,
        caption_all=caption_all,
        instructor=instructor,
        endpoint=endpoint,
        seed=seed,
        thresholds=dict(pair.partition("=")[::2] for pair in thresholds or ()),
    )
    print_scan_summary(audit.report, out)


def print_scan_summary(report: "Report", out: Path) -> None:
    from bee_audit.report.terminal.console import print_command, print_renderable
    from bee_audit.report.terminal.scan import render_scan

    print_renderable(render_scan(report))
    if report.findings:
        print_command("Prove them", format_command("stress", out))
    print_command("See it all", format_command("report", out))
