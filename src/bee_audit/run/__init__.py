"""A run: a report and the files that go with it, in memory and on disk."""

from bee_audit.run.bundle import Run, read_report
from bee_audit.run.directory import check_destination

__all__ = ["Run", "check_destination", "read_report"]
