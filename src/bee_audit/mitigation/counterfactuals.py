"""Edit training rows with the stress test's editors, and embed the edits as pairs."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from bee_audit.context import RunContext
from bee_audit.data import Modality, Sample, hash_sample
from bee_audit.editors.protocol import Edit, Edits, RowEditor, UntestableError
from bee_audit.editors.registry import create_editor
from bee_audit.mitigation.inputs import EditPairs
from bee_audit.progress import track_progress
from bee_audit.results import Finding
from bee_audit.stress.design import create_finding_rng, select_rows_to_edit

# Rows to edit per direction, shared by all findings. Image edits need encoder inference.
_MAX_ROWS: Mapping[Modality, int] = {"text": 10_000, "image": 200}
_MAX_EMBEDDED_ROWS = 400
_MIN_ROWS = 12
_TRAINING_STREAM = 1  # separates these random draws from those of the stress test


@dataclass(frozen=True)
class Counterfactual:
    """A copy of a training row with the same label. `placebo_findings` are the findings that inserted sentences."""

    row: int
    sample: Sample
    steps: tuple[str, ...] = ()
    placebo_findings: tuple[str, ...] = ()


def edit_training_rows(context: RunContext, findings: Sequence[Finding]) -> Edits:
    """The stress test edits only held-out rows, so these edits are never used for evaluation."""
    editor, edits = create_editor(context), {}
    rows = max(min(_MAX_ROWS[context.dataset.modality], len(context.dataset)) // len(findings), _MIN_ROWS)
    with track_progress("Editing training rows", len(findings)) as advance:
        for finding in findings:
            edits[finding.id] = _edit_rows(context, editor, finding, rows)
            advance(1)
    return edits


def _edit_rows(context: RunContext, editor: RowEditor, finding: Finding, count: int) -> list[Edit]:
    dataset, rng = context.dataset, create_finding_rng(context, finding, _TRAINING_STREAM)
    others = dataset.labels != dataset.classes.index(finding.label)
    unmatched, matched = select_rows_to_edit(context, finding, ~dataset.held_out, others, count, rng)
    edits: list[Edit] = []
    # A finding without edits is still mitigated through its concepts and counterexamples.
    with suppress(UntestableError):
        edits += editor.add_to_rows(finding, unmatched, rng, placebos=1) if len(unmatched) else []
    with suppress(UntestableError):
        edits += editor.remove_from_rows(finding, matched, rng) if len(matched) else []
    return edits


def collect_counterfactuals(edits: Edits) -> list[Counterfactual]:
    """The distinct edited samples: adding one cue can equal removing its opposite."""
    copies = {}
    for key, group in edits.items():
        for edit in group:
            sample = edit.with_cue if edit.direction == "add" else edit.without_cue[0]
            copies[hash_sample(sample)] = Counterfactual(edit.row, sample, (f"{edit.direction} {key}",))
    return list(copies.values())


def embed_edit_pairs(context: RunContext, findings: Sequence[Finding], edits: Edits) -> EditPairs:
    """Embed each edit with its first control, up to a limit that the findings share."""
    limit = max(_MAX_EMBEDDED_ROWS // len(findings), _MIN_ROWS)
    chosen = [
        (index, edit)
        for index, finding in enumerate(findings)
        for direction in ("add", "remove")
        for edit in [each for each in edits.get(finding.id, ()) if each.direction == direction][:limit]
    ]
    samples = [sample for _, edit in chosen for sample in (edit.with_cue, edit.without_cue[0])]
    vectors = context.encoder.embed(samples) if samples else np.asarray(context.embeddings[:0])
    return EditPairs(
        finding=np.array([index for index, _ in chosen], dtype=np.int64),
        labels=context.dataset.labels[[edit.row for _, edit in chosen]],
        added=np.array([edit.direction == "add" for _, edit in chosen], dtype=bool),
        with_cue=vectors[::2],
        without_cue=vectors[1::2],
    )
