"""The cues that the class filter took for part of a class's definition."""

import csv
import io

from bee_audit.results.findings import LegitimateCue
from bee_audit.run import Run
from bee_audit.run.formats import CONCEPTS_FILE

_MAX_ENTRIES = 1500


def list_legitimate_cues(run: Run) -> list[tuple[str, LegitimateCue]]:
    """Return pairs of class name and cue, by descending gap. Runs of 0.2.0 have them only in `concepts.csv`."""
    entries = [(entry.name, cue) for entry in run.report.classes for cue in entry.legitimate]
    if not run.report.searched:
        rows = csv.DictReader(io.StringIO(run.files.get(CONCEPTS_FILE, b"").decode("utf-8-sig"), newline=""))
        entries += [
            (row["class"], LegitimateCue.model_validate(row | {"reason": row["dropped"]}))
            for row in rows
            if row["dropped"] and float(row["defining"] or 0) >= 0.5
        ]
    return sorted(entries, key=lambda entry: entry[1].share_out - entry[1].share_in)[:_MAX_ENTRIES]
