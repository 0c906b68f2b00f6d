"""Progress on standard error: a bar in a terminal or notebook, and periodic log lines elsewhere."""

import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from importlib import import_module
from importlib.util import find_spec
from threading import Event, Thread
from time import monotonic

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

_INITIAL_DELAY_SECONDS, _LOG_INTERVAL_SECONDS = 15.0, 30.0

_console = Console(stderr=True)
_lacks_widgets = _console.is_jupyter and not find_spec("ipywidgets")
if _lacks_widgets:
    with warnings.catch_warnings():  # The model libraries import this, and the first import warns.
        warnings.filterwarnings("ignore", "IProgress not found")
        import_module("tqdm.auto")


@dataclass(eq=False)
class _Task:
    description: str
    total: int | None
    completed: int = 0

    def advance(self, step_count: int) -> None:
        self.completed += step_count

    def __str__(self) -> str:
        return self.description + (f" {self.completed:,}/{self.total:,}" if self.total else "")


_active_tasks: list[_Task] = []  # outermost first


@contextmanager
def track_progress(description: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Show a progress bar, and yield a function that advances it by a number of steps."""
    if total == 0 or not _can_draw_bars():
        with log_progress(description, total) as advance:
            yield advance
        return
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(*columns, console=_console, transient=True) as bar:
        task = bar.add_task(description, total=total)
        yield lambda step_count: bar.advance(task, step_count)


@contextmanager
def log_progress(description: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Track a task that has no bar. Where bars cannot be drawn, all active tasks share each log line."""
    task, finished = _Task(description, total), Event()
    writer = Thread(target=_log_periodically, args=(finished,), daemon=True)
    is_logging = not _active_tasks and not _can_draw_bars()
    _active_tasks.append(task)
    if is_logging:
        writer.start()
    try:
        yield task.advance
    finally:
        if is_logging:
            finished.set()
            writer.join()
        _active_tasks.remove(task)


def _can_draw_bars() -> bool:
    return not _lacks_widgets if _console.is_jupyter else _console.is_terminal and not _console.is_dumb_terminal


def _log_periodically(finished: Event) -> None:
    start, interval = monotonic(), _INITIAL_DELAY_SECONDS
    while not finished.wait(interval):
        elapsed = timedelta(seconds=round(monotonic() - start))
        print(f"[{elapsed}] {': '.join(map(str, _active_tasks))}", file=sys.stderr, flush=True)
        interval = _LOG_INTERVAL_SECONDS
