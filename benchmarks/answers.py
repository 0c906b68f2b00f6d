"""The ground truth of a case, which the product never reads: its shortcuts and test groups."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl
from pydantic import BaseModel

from bee_audit.arrays import Ints
from bee_audit.data import Sample, read_samples
from bee_audit.results import Report

FINDINGS_READ, CONCEPTS_READ = 3, 5
MAX_CONCEPTS_READ = FINDINGS_READ * CONCEPTS_READ
_MAX_NAME_WORDS = 3


class Answer(BaseModel, frozen=True):
    """A `shortcut` case has one, a `control` has the same cue balanced, and a `null` has shuffled labels."""

    kind: str
    shortcut: dict[str, set[str]] = {}
    defining: dict[str, set[str]] = {}

    def is_shortcut_name(self, concept: str, label: str) -> bool:
        """A name is short, holds a word of the class's shortcut, and does not restate the class."""
        is_match = _contains_word(concept, self.shortcut.get(label, set()))
        return is_match and len(concept.split()) <= _MAX_NAME_WORDS and not self.is_defining(concept, label)

    def is_defining(self, concept: str, label: str) -> bool:
        return _contains_word(concept, self.defining.get(label, set()))


def _contains_word(concept: str, words: set[str]) -> bool:
    return not words.isdisjoint(re.findall(r"\w+", concept.lower()))


def read_answer(case: Path) -> Answer:
    return Answer.model_validate_json((case / "case.json").read_bytes())


def find_known_findings(report: Report, case: Path) -> list[str]:
    """The leading findings that name a known shortcut: those that a user would pick."""
    answer = read_answer(case)
    return [
        finding.id
        for entry in report.classes
        for finding in entry.findings[:FINDINGS_READ]
        if any(answer.is_shortcut_name(concept, entry.name) for concept in finding.concepts[:CONCEPTS_READ])
    ]


def list_leading_concepts(findings: Sequence[Sequence[str]], *, is_grouped: bool) -> list[str]:
    """The concepts that a user reads per class: five of each of three findings, or 15 of a flat list."""
    return [
        name
        for concepts in findings[: FINDINGS_READ if is_grouped else MAX_CONCEPTS_READ]
        for name in concepts[:CONCEPTS_READ]
    ]


def read_test_groups(case: Path, classes: Sequence[str]) -> tuple[list[Sample], Ints, Ints]:
    """Samples, labels, and each row's class and group as one code."""
    table = pl.read_csv(case / "test.csv", infer_schema=False)
    samples = [sample or "" for sample in read_samples(case / "test.csv")]
    labels = np.array([classes.index(label) for label in table["label"]])
    return samples, labels, np.unique((table["label"] + "/" + table["group"]).to_list(), return_inverse=True)[1]
