"""Look up any concept or finding in the data."""

import numpy as np
import polars as pl

from bee_audit.analysis.provenance import ProvenanceTracer
from bee_audit.analysis.rows import build_matching_rows_table
from bee_audit.context import RunContext, read_concept_table
from bee_audit.policy.matching import get_match_key
from bee_audit.results import Finding
from bee_audit.results.analysis import Explanation
from bee_audit.stats import compute_share
from bee_audit.stress.selection import create_user_finding


def explain_concept(context: RunContext, concept: str) -> Explanation:
    """`concept` is any word or phrase, a finding's id, or the description of a property that was found."""
    findings = context.report.all_findings
    ids = {key: finding for finding in findings for key in (finding.id, context.report.compute_redacted_id(finding))}
    existing = ids.get(concept) or next(
        (finding for finding in findings if finding.kind != "concept" and _contains_concept(finding, concept)), None
    )
    finding, label_counts = existing or create_user_finding(context, concept), context.label_counts
    match_mask = context.get_match_mask(finding)
    counts = np.bincount(label_counts.labels[match_mask & label_counts.distinct], minlength=label_counts.class_count)
    shares = zip(context.dataset.classes, map(compute_share, counts.tolist(), label_counts.sizes.tolist()), strict=True)
    if not finding.provenance and counts[context.dataset.classes.index(finding.label)]:
        finding = ProvenanceTracer(context, 1).trace_finding(finding, np.flatnonzero(match_mask))
    status = () if existing else _describe_status(context, concept, bool(match_mask.any()))
    sorted_shares = tuple(sorted(shares, key=lambda pair: -pair[1].value))
    rows = build_matching_rows_table(context.dataset, match_mask, finding.label)
    return Explanation(finding, status, sorted_shares, rows)


def _contains_concept(finding: Finding, concept: str) -> bool:
    return get_match_key(concept, finding.kind) in {get_match_key(name, finding.kind) for name in finding.concepts}


def _describe_status(context: RunContext, concept: str, has_matches: bool) -> tuple[str, ...]:
    if finding_ids := [finding.id for finding in context.report.findings if _contains_concept(finding, concept)]:
        return (f"The scan reports it in {', '.join(finding_ids)}.",)
    if not has_matches:
        return (f"No {context.report.modality} in the data matches it.",)
    is_concept = pl.col("concept").str.to_lowercase() == " ".join(concept.lower().split())
    scored = read_concept_table(context.run).filter(is_concept)
    reasons = scored.sort("score", descending=True).select("class", "dropped").drop_nulls().head(3).rows()
    return tuple(f"It is not a finding for {label}: {reason}." for label, reason in reasons) or (
        "The scan did not score it. Add it with scan --concepts, or test it with stress --concept.",
    )
