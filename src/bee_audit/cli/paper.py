"""`bee-audit paper`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option


def run_paper_command(
    benchmark: Annotated[Literal["waterbirds", "celeba", "civilcomments"], Argument(help="Which benchmark.")],
    directory: Annotated[Path, Argument(help="Your copy, laid out as it is published.")],
    encoder: Annotated[str | None, Option(metavar="MODEL", help="A model's name or directory.")] = None,
    captioner: Annotated[str | None, Option(metavar="MODEL", help="Take concepts from captions, as BEE does.")] = None,
    instructor: Annotated[str | None, Option(metavar="MODEL", help="Filter with an instruction model.")] = None,
    rows: Annotated[int | None, Option(min=1, help="Use at most this many rows of each split.")] = None,
    seed: Annotated[int, Option(min=0, help="Decides those rows, and the order of training.")] = 0,
) -> None:
    """Run the BEE paper's comparisons on your copy of one of its benchmarks."""
    from bee_audit.mitigation.paper_benchmarks.comparison import compare_methods
    from bee_audit.mitigation.paper_benchmarks.loaders import load_benchmark
    from bee_audit.report.terminal.console import print_renderable
    from bee_audit.report.terminal.mitigation import render_benchmark_results
    from bee_audit.results import Settings

    settings = Settings(method="paper", captioner=captioner, instructor=instructor, seed=seed)
    print_renderable(
        render_benchmark_results(compare_methods(load_benchmark(benchmark, directory), settings, encoder, rows))
    )
