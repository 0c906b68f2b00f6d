"""Does the fast path give the same leading findings as float32?

usage: python benchmarks/precision.py CASES [NAME ...]

A finding is the same if, among the other scan's findings of its class, one shares any of its first five concepts.
"""

import argparse
from pathlib import Path

import bee_audit


def compare_precisions(case: Path) -> list[str]:
    """For each class that has a finding in either scan, how the two leading findings compare."""
    scans = (bee_audit.scan(case / "train.csv", precision=precision).report.classes for precision in ("fp32", "auto"))
    outcomes = []
    for exact, fast in zip(*scans, strict=True):
        groups = [[set(finding.concepts[:5]) for finding in entry.findings] for entry in (exact, fast)]
        if not any(groups):
            continue
        kept = all(own and any(own[0] & group for group in other) for own, other in (groups, groups[::-1]))
        outcomes.append("different" if not kept else "same" if groups[0][0] & groups[1][0] else "reordered")
        if outcomes[-1] != "same":
            print(f"    {exact.name}:", *([f.name for f in entry.findings[:3]] for entry in (exact, fast)))
    return outcomes


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", type=Path)
    parser.add_argument("names", nargs="*")
    arguments = parser.parse_args()
    for name in arguments.names or sorted(path.parent.name for path in arguments.cases.glob("*/train.csv")):
        found = compare_precisions(arguments.cases / name)
        print(
            name, *(f"{found.count(outcome)} {outcome}" for outcome in ("same", "reordered", "different")), flush=True
        )
