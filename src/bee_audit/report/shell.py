"""Format commands for the user to copy, quoted for the platform's shell."""

import re
import shlex
import sys
from pathlib import PurePath

_SAFE_ON_WINDOWS = re.compile(r"[\w./:=+-]+")


def format_command(*arguments: str | PurePath) -> str:
    """Format a `bee-audit` command. Paths use forward slashes, which all platforms accept."""
    quote = _quote_for_windows if sys.platform == "win32" else shlex.quote
    return " ".join(
        [
            "bee-audit",
            *(quote(argument if isinstance(argument, str) else argument.as_posix()) for argument in arguments),
        ]
    )


def _quote_for_windows(argument: str) -> str:
    """Use double quotes, which both cmd and PowerShell accept, and double the backslashes that precede one."""
    if _SAFE_ON_WINDOWS.fullmatch(argument):
        return argument
    return '"' + re.sub(r'(\\+)(?="|$)', r"\1\1", argument).replace('"', '""') + '"'
