"""Copy and edit training texts for all findings at once, so that neither a cue nor an edit predicts the class."""

from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from bee_audit.arrays import Ints, Mask
from bee_audit.context import RunContext
from bee_audit.editors.protocol import UntestableError
from bee_audit.editors.text.concept_edits import ConceptEdits
from bee_audit.editors.text.editor import TextEditor
from bee_audit.editors.text.splicing import split_sentences
from bee_audit.mitigation.counterfactuals import Counterfactual
from bee_audit.progress import track_progress
from bee_audit.results import Finding
from bee_audit.stress.design import create_finding_rng

_MAX_ROWS = 20_000
_MAX_INSERTIONS = 4  # findings that may insert sentences into one text
_SUBSTITUTE_COUNT = 400  # large enough that no substitute becomes a cue
_EXPORT_STREAM = 2  # separates these random draws from those of the stress test and of training

_TextEdit = Callable[[str], str | None]


def generate_text_counterfactuals(context: RunContext, findings: Sequence[Finding]) -> list[Counterfactual]:
    training = np.flatnonzero(~context.dataset.held_out)
    rows = np.random.default_rng(context.report.settings.seed).permutation(training)[:_MAX_ROWS]
    balancer = _CopyBalancer(context, rows)
    with track_progress("Editing rows to export", len(findings)) as advance:
        for finding in findings:
            with suppress(UntestableError):
                balancer.balance_finding(finding)
            advance(1)
    return [copy for copy in balancer.copies if copy.steps]


class _CopyBalancer:
    def __init__(self, context: RunContext, rows: Ints) -> None:
        self._editor, self._context, self._rows = TextEditor(context), context, rows
        labels = self._context.dataset.labels[rows]
        self._class_members = [np.flatnonzero(labels == label) for label in np.unique(labels)]
        self.copies = [Counterfactual(row, context.dataset.samples[row]) for row in rows.tolist()]

    def balance_finding(self, finding: Finding) -> None:
        """Give each class's copies the cue share that complements the share of its original rows."""
        context, rng = self._context, create_finding_rng(self._context, finding, _EXPORT_STREAM)
        edits = self._editor.create_edits(finding, rng, _SUBSTITUTE_COUNT)

        def add_cue(text: str) -> str | None:
            return next(iter(edits.add_to_text(text, []) or ()), None)

        before = context.get_match_mask(finding)[self._rows]
        matches = context.detect_cue(finding, [copy.sample for copy in self.copies])
        shares = np.array([before[members].mean() for members in self._class_members])
        for members, target in zip(self._class_members, shares.max() + shares.min() - shares, strict=True):
            order, deficit = rng.permutation(members), round(target * len(members)) - matches[members].sum()
            self._edit_copies(finding, "add", add_cue, self._filter_insertable(order[~matches[order]]), deficit)
            self._edit_copies(finding, "remove", edits.remove_from_text, order[matches[order]], -deficit)
        if isinstance(edits, ConceptEdits):
            self._balance_insertions(finding, edits, matches, rng)

    def _balance_insertions(
        self, finding: Finding, edits: ConceptEdits, matches: Mask, rng: np.random.Generator
    ) -> None:
        """Insert the sentences that added the cue to some classes into the others too, with placebos."""
        is_padded = np.array([finding.id in copy.placebo_findings for copy in self.copies])
        share = max(is_padded[members].mean() for members in self._class_members)
        for members in self._class_members:
            order = rng.permutation(members[~is_padded[members]])
            # Prefer copies that matched the cue, which are edited already.
            order = self._filter_insertable(order[np.argsort(~matches[order], kind="stable")])
            deficit = round(share * len(members)) - is_padded[members].sum()
            self._edit_copies(finding, "placebo", edits.pad_with_placebo, order, deficit)

    def _filter_insertable(self, indices: Ints) -> Ints:
        return indices[[len(self.copies[index].placebo_findings) < _MAX_INSERTIONS for index in indices]]

    def _edit_copies(self, finding: Finding, step: str, edit: _TextEdit, indices: Ints, count: int) -> None:
        """Edit the first `count` editable copies among `indices`."""
        for index in indices:
            if count <= 0:
                return
            copy, old = self.copies[index], str(self.copies[index].sample)
            new = edit(old)
            if new and (new != old or step == "placebo"):
                has_new_sentence = len(split_sentences(new)) > len(split_sentences(old))
                is_padded = step == "placebo" or (finding.kind == "concept" and has_new_sentence)
                padded_ids = (*copy.placebo_findings, finding.id) if is_padded else copy.placebo_findings
                steps = (*copy.steps, f"{step} {finding.id}") if new != old else copy.steps
                self.copies[index], count = Counterfactual(copy.row, new, steps, padded_ids), count - 1
