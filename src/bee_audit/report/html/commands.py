"""Commands shown on the page: the next step, and the command that repeats the scan."""

from collections.abc import Iterator
from pathlib import Path

from bee_audit.report.shell import format_command
from bee_audit.results import Report, Settings


def format_step_command(step: str, directory: Path | None, *, has_user_model: bool = False) -> str:
    """Format a Python call if `directory` is None, since an unsaved audit exists only in Python."""
    if directory is None:
        return f"audit.{step}({'classifier=model' * has_user_model})"
    return format_command(step, directory, *["--classifier", "MODEL"] * has_user_model)


def format_scan_command(report: Report) -> str:
    source = report.source or {}
    arguments = list(source.get("data", ["DATA"]))
    options = _mask_endpoint(report.settings).model_dump(exclude_defaults=True) | report.read_options
    for name, value in {"validation": source.get("validation"), **options}.items():
        arguments += _format_option(name, value)
    return format_command("scan", *arguments)


def build_settings_table(settings: Settings) -> dict[str, str]:
    values = {
        name.replace("_", " "): value
        for name, value in _mask_endpoint(settings)
        if value not in (None, ()) and value is not False and name != "thresholds"
    }
    return {name: ", ".join(value) if isinstance(value, tuple) else str(value) for name, value in values.items()}


def _mask_endpoint(settings: Settings) -> Settings:
    """An endpoint's URL may hold a key."""
    return settings.model_copy(update={"endpoint": settings.endpoint and "URL"})


def _format_option(name: str, value: object) -> Iterator[str]:
    flag = f"--{name.replace('_', '-')}"
    if not value:
        return
    if value is True:
        yield flag
    elif name == "concepts":  # the command takes these from a file; the settings list them
        yield from (flag, "FILE")
    elif name == "thresholds" and isinstance(value, dict):
        yield from (argument for pair in value.items() for argument in ("--threshold", "{}={}".format(*pair)))
    elif isinstance(value, dict):
        yield from (flag, ",".join(f"{code}={label}" for code, label in value.items()))
    else:
        for item in value if isinstance(value, list | tuple) else [value]:
            yield from (flag, str(item))
