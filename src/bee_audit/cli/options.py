"""Arguments that several subcommands share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import bee_audit
from bee_audit.errors import InputError

RunDirectoryArgument = Annotated[
    Path, typer.Argument(metavar="RUN", help="The directory that scan wrote.", show_default=False)
]
DecisionsOption = Annotated[Path | None, typer.Option(metavar="FILE", help="Your decisions on findings.")]
DeviceOption = Annotated[
    Literal["auto", "cpu", "cuda", "mps"] | None,
    typer.Option(
        callback=lambda device: device and bee_audit.set_device(device),
        help="Where models run. By default a GPU, if one works.",
    ),
]
LabelMapOption = Annotated[
    list[str] | None,
    typer.Option(metavar="LABEL=CLASS", help="Count a label of your model as a class. Repeatable."),
]
ModelOption = Annotated[Literal["zero-shot", "probe", "mitigated"], typer.Option(help="Which of the run's models.")]
TrustRemoteCodeOption = Annotated[bool, typer.Option("--trust-remote-code", help="Let a model run code that it ships.")]


def parse_label_map(pairs: list[str] | None) -> dict[str, str]:
    mapping: dict[str, str] = {}
    for pair in pairs or ():
        label, _, name = (part.strip() for part in pair.partition("="))
        if not (label and name) or mapping.setdefault(label, name) != name:
            raise InputError(f"--label-map takes LABEL=CLASS, once for each label, and cannot use {pair!r}.")
    return mapping
