"""Match findings across rescans that rename them, reorder their concepts or change their thresholds."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from math import sqrt

import regex

from bee_audit.language.tokens import tokenize_text
from bee_audit.results import Decision, Finding, Report

LEADING_CONCEPT_COUNT = 5
_THRESHOLD_SUFFIX = regex.compile(r"\s*\(at (?:most|least) [^()]*\)$")


def get_match_key(concept: str, kind: str) -> str:
    """A key that is stable across scans: a concept's tokens, or a property's description without its threshold."""
    described = " ".join(_THRESHOLD_SUFFIX.sub("", concept).casefold().split())
    return described if kind == "property" else " ".join(tokenize_text(concept)) or described


@cache
def normalize_class_name(name: str) -> str:
    """Ignore case, and punctuation between letters. "-1" and "1", or "C++" and "C", remain different."""
    return regex.sub(r"(?<=\p{L})[\p{P}\s]+(?=\p{L})", " ", name.strip().casefold())


def resolve_class_name(decision: Decision, report: Report) -> Decision:
    """`decision` with its class spelled as in `report`, if exactly one class matches."""
    normalized_name = normalize_class_name(decision.label)
    matches = [entry.name for entry in report.classes if normalize_class_name(entry.name) == normalized_name]
    return decision.model_copy(update={"label": matches[0]}) if len(matches) == 1 else decision


def compute_weighted_share(flags: Sequence[bool]) -> float:
    """The rank-weighted share of the leading concepts that are flagged.

    The weights fall slowly enough that the first of three is a minority, and so is the second of two.
    """
    weights = [rank**-0.5 for rank in range(1, min(len(flags), LEADING_CONCEPT_COUNT) + 1)]
    return sum(weight for weight, flag in zip(weights, flags, strict=False) if flag) / sum(weights)


def compute_overlap(first: Finding, second: Finding) -> float:
    """The geometric mean of the shares of each finding's leading concepts that the other contains."""
    if (first.label, first.kind, first.field) != (second.label, second.kind, second.field):
        return 0.0
    first_keys, second_keys = (
        [get_match_key(concept, finding.kind) for concept in finding.concepts] for finding in (first, second)
    )
    return sqrt(
        compute_weighted_share([name in second_keys for name in first_keys])
        * compute_weighted_share([name in first_keys for name in second_keys])
    )


def is_applicable(decision: Decision, finding: Finding) -> bool:
    return decision.label == finding.label and decision.field in (None, finding.field)


class DecisionMatcher:
    """Each leading concept of a finding takes the verdict of the last decision that names it.

    One concept marked as a shortcut marks the finding. It is legitimate only if a majority of its concepts are.
    """

    def __init__(self, report: Report) -> None:
        self._is_text = report.modality == "text"
        self._decisions: dict[str, list[Decision]] = defaultdict(list)
        for decision in reversed(report.decisions):
            self._decisions[decision.label].append(decision)

    def find_decision(self, finding: Finding) -> Decision | None:
        """The decision that applies to `finding` as a whole."""
        by_concept = self.match_concepts(finding)
        decisions = [decision for decision in by_concept.values() if decision]
        is_accepted = compute_weighted_share([decision is not None for decision in by_concept.values()]) > 0.5
        return next((each for each in decisions if each.verdict == "shortcut"), decisions[0] if is_accepted else None)

    def match_concepts(self, finding: Finding) -> dict[str, Decision | None]:
        """The finding's leading concepts, each with the last decision that names it."""
        decisions = [decision for decision in self._decisions[finding.label] if is_applicable(decision, finding)]
        named = [
            (decision, [get_match_key(concept, finding.kind) for concept in decision.concepts])
            for decision in decisions
        ]
        # Every text with "dr smith" has "dr". This is false for images: "ice cream" does not imply "ice".
        matches_substrings = self._is_text and finding.kind == "concept"

        def find_concept_decision(name: str) -> Decision | None:
            exact = [decision for decision, names in named if name in names]
            partial = [decision for decision, names in named if matches_substrings and f" {names[0]} " in f" {name} "]
            return next(iter(exact + partial), None)

        return {
            concept: find_concept_decision(get_match_key(concept, finding.kind))
            for concept in finding.concepts[:LEADING_CONCEPT_COUNT]
        }
