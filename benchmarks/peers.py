"""Compare the default scan with the paper's method, a word-count z-test and cleanlab's Datalab, on known shortcuts.

    python benchmarks/peers.py CASES --cache DIR --cleanlab PYTHON [--only CASE ...]

CASES has a directory for each case, with train.csv and case.json. DIR is a cache in which a text scan and an image scan
have run, so that it holds the converted models and the vocabulary; the run adds its results to it. PYTHON is that of
an environment with `cleanlab[image]`. The tables go to standard output, and each method's concepts to standard error.
"""

import argparse
import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

from answers import MAX_CONCEPTS_READ, Answer, read_answer
from peers_methods import MethodOutput, run_cleanlab, run_scans, run_z_test

from bee_audit.data import read_dataset

TOP_COUNT = 3
COLUMNS = (
    *(
        f"Named in {MAX_CONCEPTS_READ} concepts",
        f"In the first {TOP_COUNT}",
        "Concepts that define the class",
        "Findings a class",
    ),
    *("Clean cases with a false alarm", "Time"),
)


@dataclass(frozen=True)
class Trial:
    """One method on one case."""

    answer: Answer
    output: MethodOutput

    def list_hits(self, budget=MAX_CONCEPTS_READ):
        """For each class that has a cue, whether one of its first concepts names it."""
        answer, output = self.answer, self.output
        return [
            any(
                name in output.credited or answer.is_shortcut_name(name, label)
                for name in output.list_concepts(label)[:budget]
            )
            for label in answer.shortcut
        ]

    def list_defining(self):
        return [
            self.answer.is_defining(name, label)
            for label in self.answer.defining
            for name in self.output.list_concepts(label)
        ]

    def has_false_alarm(self):
        """On shuffled labels any finding is false; on a control, one that names the balanced cue."""
        return any(self.output.findings.values() if self.answer.kind == "null" else self.list_hits())

    def format_cell(self):
        if self.answer.kind == "shortcut":
            return format_count(self.list_hits())
        return "false alarm" if self.has_false_alarm() else "clean"


def format_count(outcomes):
    return f"{sum(outcomes)} of {len(outcomes)}"


def summarize_trials(trials):
    biased = [trial for trial in trials if trial.answer.kind == "shortcut"]
    lengths = [mean(map(len, trial.output.findings.values())) for trial in biased]
    return (
        *(
            format_count([hit for trial in biased for hit in trial.list_hits(budget)])
            for budget in (MAX_CONCEPTS_READ, TOP_COUNT)
        ),
        f"{mean([defines for trial in trials for defines in trial.list_defining()] or [0]):.0%}",
        f"{mean(lengths or [0]):.1f}",
        format_count([trial.has_false_alarm() for trial in trials if trial.answer.kind != "shortcut"]),
        f"{sum(trial.output.seconds for trial in trials):.1f} s",
    )


def print_table(header, rows):
    for row in (header, ["---", *["--:"] * (len(header) - 1)], *rows):
        print("|", " | ".join(row), "|")
    print()


def print_tables(modality, cases):
    """`cases` holds each case's trial by each method."""
    methods = list(next(iter(cases.values())))
    totals = ([method, *summarize_trials([trials[method] for trials in cases.values()])] for method in methods)
    print_table([f"{modality.title()}s, {len(cases)} cases", *COLUMNS], totals)
    details = ([case, *(trial.format_cell() for trial in trials.values())] for case, trials in cases.items())
    print_table(["Case", *methods], details)


def run_case(case, answer, cache, cleanlab):
    table = case / "train.csv"
    dataset = read_dataset(table)
    outputs = run_scans(table, dataset, cache)
    if dataset.modality == "text":
        outputs["z-test"] = run_z_test(dataset, corrected=False)
        outputs["z-test, Bonferroni"] = run_z_test(dataset, corrected=True)
    else:
        outputs["cleanlab Datalab"] = run_cleanlab(table, dataset, cleanlab)
    for method, output in outputs.items():
        concepts = {label: output.list_concepts(label) for label in answer.shortcut or output.findings}
        print(f"{case.name}, {method}, {output.seconds:.1f} s: {concepts}", file=sys.stderr)
    return dataset.modality, {method: Trial(answer, output) for method, output in outputs.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", type=Path)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--cleanlab", required=True)
    parser.add_argument("--only", nargs="+")
    arguments = parser.parse_args()
    results = defaultdict(dict)
    for name in arguments.only or sorted(file.parent.name for file in arguments.cases.glob("*/case.json")):
        answer = read_answer(arguments.cases / name)
        if answer.kind != "words":
            modality, trials = run_case(arguments.cases / name, answer, arguments.cache, arguments.cleanlab)
            results[modality][name] = trials
    for modality in sorted(results, reverse=True):
        print_tables(modality, results[modality])
