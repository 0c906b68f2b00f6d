"""Which rows to edit for a finding."""

import zlib
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from bee_audit.arrays import Floats, Ints, Mask, normalize_rows
from bee_audit.context import RunContext
from bee_audit.editors.protocol import Edit, RowEditor, UntestableError
from bee_audit.results import Finding
from bee_audit.stress.inference import MIN_PLACEBOS

MIN_EDITS = 6
_FINDINGS_AT_FULL_BUDGET = 12
_MIN_ROW_COUNT = 32
_NEIGHBOR_CLASS_COUNT = 4


def compute_rows_per_finding(editor: RowEditor, finding_count: int) -> int:
    """Many findings share the budget, down to `_MIN_ROW_COUNT` rows each."""
    shared = editor.budget.rows * _FINDINGS_AT_FULL_BUDGET // max(finding_count, 1)
    return min(editor.budget.rows, max(shared, _MIN_ROW_COUNT))


def create_finding_rng(context: RunContext, finding: Finding, *purpose: int) -> np.random.Generator:
    """Random numbers that do not depend on which other findings are edited."""
    return np.random.default_rng([context.report.settings.seed, zlib.crc32(finding.id.encode()), *purpose])


def select_rows_to_edit(
    context: RunContext, finding: Finding, eligible: Mask, others: Mask, count: int, rng: np.random.Generator
) -> tuple[Ints, Ints]:
    """Up to `count` distinct `eligible` rows of `others` without the cue, and of the finding's class with it."""
    dataset = context.dataset
    usable = eligible & (dataset.original == np.arange(len(dataset)))
    inside, matches = dataset.labels == dataset.classes.index(finding.label), context.get_match_mask(finding)
    rows_without_cue, rows_with_cue = (
        rng.permutation(np.flatnonzero(usable & kind))[:count] for kind in (others & ~matches, inside & matches)
    )
    return rows_without_cue, rows_with_cue


def make_edits(context: RunContext, editor: RowEditor, finding: Finding, rows: int) -> list[Edit]:
    """Edits of up to `rows` held-out rows in each direction. Raises UntestableError."""
    rng = create_finding_rng(context, finding)
    rows_without_cue, rows_with_cue = _select_rows(context, finding, rows, rng)
    edits = _edit_rows(editor, finding, rows_without_cue, rows_with_cue, rng)
    if len(edits) < MIN_EDITS:
        tried = len(rows_without_cue) + len(rows_with_cue)
        raise UntestableError(
            f"Only {len(edits)} of {tried} held-out samples could be edited; a test needs {MIN_EDITS}."
        )
    names = [
        {name for edit in edits if edit.direction == direction for name in edit.placebos}
        for direction in ("add", "remove")
    ]
    if max(map(len, names)) < MIN_PLACEBOS:
        raise UntestableError("Too few placebo edits could be made to separate the cue from editing artifacts.")
    return edits


def extend_edits(
    context: RunContext, editor: RowEditor, finding: Finding, edits: Sequence[Edit], row_count: int
) -> list[Edit]:
    """Further edits, of the rows that follow those of `edits` among the first `row_count` in each direction."""
    edited_rows = [edit.row for edit in edits]
    rows_without_cue, rows_with_cue = (
        rows[np.flatnonzero(np.isin(rows, edited_rows)).max(initial=-1) + 1 :]
        for rows in _select_rows(context, finding, row_count, create_finding_rng(context, finding))
    )
    with suppress(UntestableError):
        return _edit_rows(editor, finding, rows_without_cue, rows_with_cue, create_finding_rng(context, finding))
    return []


def _select_rows(context: RunContext, finding: Finding, row_count: int, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """A user-supplied concept may push toward any class, so it is added to rows of its own class too."""
    dataset = context.dataset
    label = dataset.classes.index(finding.label)
    mask = np.isin(dataset.labels, list_neighbor_classes(context.probe.weight, label))
    if finding.id not in {each.id for each in context.report.findings}:
        mask, row_count = mask | (dataset.labels == label), 2 * row_count
    return select_rows_to_edit(context, finding, dataset.held_out, mask, row_count, rng)


def _edit_rows(
    editor: RowEditor, finding: Finding, rows_without_cue: Ints, rows_with_cue: Ints, rng: np.random.Generator
) -> list[Edit]:
    edits = (
        editor.add_to_rows(finding, rows_without_cue, rng, placebos=editor.budget.placebos)
        if len(rows_without_cue)
        else []
    )
    return edits + (editor.remove_from_rows(finding, rows_with_cue, rng) if len(rows_with_cue) else [])


def list_neighbor_classes(probe_weight: Floats, label: int) -> list[int]:
    """The classes whose probe weights are nearest to those of `label`, which are the most often confused with it."""
    weights = normalize_rows(probe_weight - probe_weight.mean(axis=0))
    order = np.argsort(-weights @ weights[label], kind="stable").tolist()
    return [other for other in order if other != label][:_NEIGHBOR_CLASS_COUNT]
