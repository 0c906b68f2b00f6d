"""The Jinja environment and its filters. All values are autoescaped."""

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from bee_audit.report.formatting import (
    describe_cells,
    escape_control_characters,
    format_count,
    format_percent,
    format_points,
    shorten_finding_name,
    truncate_text,
)


def typeset_points(share: float) -> str:
    """Use the Unicode minus sign, which some terminals lack."""
    return format_points(share).replace("-", "−")


def _finalize_value(value: object) -> object:
    """Remove control characters from strings, and round bare floats, which are SVG coordinates."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return escape_control_characters(value)
    return f"{value:.1f}" if isinstance(value, float) else value


TEMPLATES = Environment(
    loader=PackageLoader("bee_audit.report.html"),
    autoescape=True,
    finalize=_finalize_value,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters.update(
    describe_cells=describe_cells,
    percent=format_percent,
    points=typeset_points,
    format_count=format_count,
    truncate_text=truncate_text,
    shorten_name=shorten_finding_name,
    number="{:,}".format,
)
