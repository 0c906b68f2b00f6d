"""Rich helpers that never interpret user text as markup or control sequences."""

from collections.abc import Iterator, Sequence

from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from bee_audit.report.formatting import escape_control_characters
from bee_audit.results import Example


def create_plain_text(text: str, style: str = "") -> Text:
    return Text(escape_control_characters(text), style)


def underline_cue(example: Example, style: str = "") -> Text:
    """Return the example's text with its spans underlined."""
    text = create_plain_text(example.text, style)
    for span in example.spans:
        text.stylize("not dim underline", *span)
    return text


def create_table(text_headings: Sequence[str], number_headings: Sequence[str] = ()) -> Table:
    """Create an empty table with wrapping text columns and right-aligned numeric columns."""
    table = Table(box=None, pad_edge=False, header_style="dim")
    for heading in text_headings:
        table.add_column(heading, overflow="fold")
    for heading in number_headings:
        table.add_column(heading, justify="right", no_wrap=True)
    return table


def render_omitted_count(count: int, ending: str = "", style: str = "dim") -> Iterator[Text]:
    """Yield the last line of a truncated list, if `count` entries were omitted."""
    if count > 0:
        yield create_plain_text(f"… and {count:,} more{ending}.", style)


def print_renderable(content: RenderableType) -> None:
    Console(highlight=False, markup=False, emoji=False).print(content)


def print_command(purpose: str, command: str) -> None:
    """Print `command` without wrapping, so that it can be copied."""
    Console(soft_wrap=True).print(create_plain_text(f"{purpose}:  {command}"))


def render_to_text(content: RenderableType) -> str:
    console = Console(width=110, color_system=None, force_jupyter=False, highlight=False, markup=False, emoji=False)
    with console.capture() as captured:
        console.print(content)
    return "\n".join(line.rstrip() for line in captured.get().splitlines())
