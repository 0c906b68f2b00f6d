"""Select the rows of the exported datasets, and measure the balance of the cues across classes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from bee_audit.arrays import Floats, Ints, Mask
from bee_audit.context import RunContext
from bee_audit.data import Dataset
from bee_audit.editors.protocol import Edits
from bee_audit.mitigation.counterfactuals import Counterfactual, collect_counterfactuals
from bee_audit.mitigation.groups import Groups
from bee_audit.mitigation.resampling import compute_class_shares, compute_repeat_counts, detect_balanced_features
from bee_audit.mitigation.text_augmentation import generate_text_counterfactuals
from bee_audit.results import Finding, Note

_MAX_FINDINGS = 20
_MAX_DESCRIBED = 8
_EDITED_WEIGHT = 0.5  # lower than a cue's: balancing cues has priority over balancing edits


@dataclass(frozen=True)
class Augmentation:
    """`copies` are appended to the training rows. `before` and `after` are cue shares, as [classes, findings]."""

    copies: Sequence[Counterfactual]
    findings: Sequence[str]
    before: Floats
    after: Floats
    notes: Sequence[str]

    def describe_shares(self) -> Iterator[str]:
        for key, before, after in zip(self.findings[:_MAX_DESCRIBED], self.before.T, self.after.T, strict=False):
            yield f"The cue of {key} is in {_format_range(after)} of each class (before: {_format_range(before)})."


def build_augmentation(context: RunContext, targets: Sequence[Finding], edits: Edits) -> Augmentation | None:
    """None if no finding can be edited. `edits` are the training edits, which are reused for images."""
    dataset, training = context.dataset, np.flatnonzero(~context.dataset.held_out)
    if not (findings := [finding for finding in targets if edits[finding.id]][:_MAX_FINDINGS]):
        return None
    is_text = dataset.modality == "text"
    edited = generate_text_counterfactuals(context, findings) if is_text else collect_counterfactuals(edits)
    ids, rows = [finding.id for finding in findings], np.array([*training, *(copy.row for copy in edited)])
    labels, is_original = dataset.labels[rows], np.arange(len(rows)) < len(training)

    cues = np.column_stack([context.get_match_mask(finding) for finding in findings])[rows]
    flags = np.zeros((len(rows), len(ids) + 1), dtype=bool)
    if samples := [copy.sample for copy in edited]:
        cues[~is_original] = np.column_stack([context.detect_cue(finding, samples) for finding in findings])
        flags[~is_original] = [[*(key in copy.placebo_findings for key in ids), True] for copy in edited]
    weights, rng = np.array([1] * 2 * len(ids) + [_EDITED_WEIGHT]), np.random.default_rng(context.report.settings.seed)
    repeat_counts = compute_repeat_counts(np.hstack([cues, flags]), labels, is_original, weights, rng)
    added = np.repeat(np.arange(len(rows)), repeat_counts)

    selected = np.r_[np.flatnonzero(is_original), added]
    after, flag_shares = (compute_class_shares(features[selected], labels[selected]) for features in (cues, flags))
    sources = [*(Counterfactual(row, dataset.samples[row]) for row in training.tolist()), *edited]
    copies = [sources[index] for index in rng.permutation(added)]
    unbalanced = [*compress(ids, ~detect_balanced_features(after)), *(f.id for f in targets if f.id not in ids)]
    notes = tuple(_generate_notes(unbalanced, flag_shares[:, -1]))
    return Augmentation(copies, ids, compute_class_shares(cues[is_original], labels[is_original]), after, notes)


def select_balanced_rows(dataset: Dataset, cues: Mask, groups: Groups, seed: int) -> Ints | None:
    """Training rows that are half counterexamples in each class. None unless that balances all `cues` (columns)."""
    rows = groups.sample_balanced_rows(np.flatnonzero(~dataset.held_out), np.random.default_rng(seed))
    is_half = (compute_class_shares(groups.counterexample_mask[rows], dataset.labels[rows]) == 0.5).all()
    is_balanced = detect_balanced_features(compute_class_shares(cues[rows], dataset.labels[rows])).all()
    return rows if is_half and is_balanced else None


def _generate_notes(unbalanced: Sequence[str], edited: Floats) -> Iterator[str]:
    if unbalanced:
        text = "The augmented data could not even out these, so a model can still learn them"
        yield Note(f"{text}: {', '.join(unbalanced)}.", shareable=f"{text}: {len(unbalanced):,} of the findings.")
    if not detect_balanced_features(edited):
        shares = _format_range(edited)
        yield Note(f"Edited rows are {shares} of each class in the augmented data, so a model may learn the edits.")


def _format_range(shares: Floats) -> str:
    return " to ".join(dict.fromkeys(f"{share:.0%}" for share in (shares.min(), shares.max())))
