"""Compare the findings of two runs."""

from collections.abc import Iterator
from math import hypot
from typing import get_args

from bee_audit.errors import InputError
from bee_audit.policy.matching import compute_overlap
from bee_audit.results import Evidence, Finding, Report
from bee_audit.results.analysis import Change, ChangeStatus, Comparison

_MIN_OVERLAP = 0.45


def compare_reports(before: Report, after: Report) -> Comparison:
    """Pair the findings of two reports. A difference within the sampling error counts as unchanged."""
    if before.modality != after.modality:
        raise InputError(f"One run is of {before.modality}s and the other of {after.modality}s: nothing to compare.")
    old_findings = {entry.name: entry.findings for entry in before.classes}
    pairs = {
        new.id: old
        for entry in after.classes
        for old, new in _pair_findings(old_findings.get(entry.name, ()), entry.findings)
    }
    paired_ids = {old.id for old in pairs.values()}
    changes = [Change(_classify_change(pairs.get(new.id), new), new, pairs.get(new.id), new) for new in after.findings]
    changes += [Change("gone", old, old, None) for old in before.findings if old.id not in paired_ids]
    changes.sort(key=lambda change: get_args(ChangeStatus).index(change.status))
    return Comparison(tuple(changes), tuple(_list_notes(before, after)))


def _pair_findings(before: tuple[Finding, ...], after: tuple[Finding, ...]) -> Iterator[tuple[Finding, Finding]]:
    """Pair findings greedily by overlap. Findings with the same id always qualify."""
    candidates = [(compute_overlap(old, new) + (old.id == new.id), old, new) for old in before for new in after]
    paired_old_ids, paired_new_ids = set(), set()
    for overlap, old, new in sorted(candidates, key=lambda triple: -triple[0]):
        if overlap >= _MIN_OVERLAP and old.id not in paired_old_ids and new.id not in paired_new_ids:
            paired_old_ids.add(old.id)
            paired_new_ids.add(new.id)
            yield old, new


def _classify_change(old: Finding | None, new: Finding) -> ChangeStatus:
    """Classify by the gap in the data or, if that is unchanged, by the effect on the last tested models."""
    if old is None:
        return "new"
    measurements = []
    if old.evidence and new.evidence:
        measurements.append((_compute_gap(old.evidence), _compute_gap(new.evidence)))
    if old.stress and new.stress:
        old_effect, new_effect = (
            (result.effect, (result.high - result.low) / 2) for result in (old.stress, new.stress)
        )
        measurements.append((old_effect, new_effect))
    for (old_value, old_margin), (new_value, new_margin) in measurements:
        if abs(new_value - old_value) > hypot(old_margin, new_margin):
            return "stronger" if new_value > old_value else "weaker"
    return "unchanged"


def _compute_gap(evidence: Evidence) -> tuple[float, float]:
    """Return the frequency in the class minus that outside it, and the half-width of its 95% interval."""
    inside, outside = evidence.inside, evidence.outside
    return inside.value - outside.value, hypot(inside.high - inside.low, outside.high - outside.low) / 2


def _list_notes(before: Report, after: Report) -> Iterator[str]:
    if before.fingerprint == after.fingerprint:
        yield "Both runs scanned the same data."
    old, new = ({entry.name for entry in report.classes} for report in (before, after))
    for names, run_name in ((old - new, "earlier"), (new - old, "later")):
        if names:
            yield f"Classes only in the {run_name} run: {', '.join(sorted(names)[:10])}{', …' * (len(names) > 10)}."
    if differing := [name for name, value in before.settings if value != getattr(after.settings, name)]:
        yield f"The runs' settings differ, which can itself change findings: {', '.join(differing)}."
    if after.rows.used < 0.8 * before.rows.used:
        yield "The later run has fewer rows, so a finding can be gone only because there is less evidence for it."
