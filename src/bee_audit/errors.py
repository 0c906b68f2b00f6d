"""The exception type for errors that are reported to the user without a traceback."""

import importlib
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from types import ModuleType
from typing import TypeAlias


@dataclass(frozen=True)
class Parameter:
    """A parameter that an error message names: `label_column` in Python, --label-column on the command line.

    `option` is the command line's spelling, where it does not follow from `name`. `value` is a Python expression to
    show as the keyword's argument.
    """

    name: str
    option: str = ""
    value: str = ""

    def __str__(self) -> str:
        return f"`{self.name}={self.value}`" if self.value else f"`{self.name}`"


MessagePart: TypeAlias = "str | Parameter | InputError | tuple[MessagePart, ...]"


class InputError(ValueError):
    """Bad input or usage. The message names the cause and, where there is one, the fix.

    The message is the concatenation of `parts`, whose strings are never interpreted:
    `InputError(f"There is no column {name!r}. Choose with ", Parameter("label_column"), ".")`.
    """

    def __init__(self, *parts: MessagePart) -> None:
        self.parts = tuple(_flatten_parts(parts))
        super().__init__("".join(map(str, self.parts)))

    def format_for_command_line(self) -> str:
        return "".join(
            part if isinstance(part, str) else part.option or f"--{part.name.replace('_', '-')}" for part in self.parts
        )


def _flatten_parts(parts: tuple[MessagePart, ...]) -> Iterator[str | Parameter]:
    for part in parts:
        if isinstance(part, str | Parameter):
            yield part
        else:
            yield from _flatten_parts(part.parts if isinstance(part, InputError) else part)


def import_extra(module: str, extra: str) -> ModuleType:
    """Import the optional dependency `module`, or raise an error that names its `extra`."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(f"This needs the '{extra}' extra ({error}). Run: {_format_install_command(extra)}") from error


def _format_install_command(extra: str) -> str:
    """List the extra's own requirements, so that the command works however bee-audit was installed."""
    from importlib.metadata import requires

    from packaging.requirements import Requirement

    requirements = [
        line.partition(";")[0].strip()
        for line in requires("bee-audit") or []
        if (marker := Requirement(line).marker) and marker.evaluate({"extra": extra})
    ]
    installer = "pip" if find_spec("pip") else "uv pip"  # uv makes environments without pip
    return " ".join([installer, "install", *(f'"{requirement}"' for requirement in requirements)])
