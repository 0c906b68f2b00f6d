"""Evidence from unedited held-out rows, split by the cue's detector or by the user's group column."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from bee_audit.arrays import Ints, Mask
from bee_audit.context import RunContext
from bee_audit.data import Dataset, Sample
from bee_audit.results import Finding
from bee_audit.results.stress import GapSource, GroupAccuracy
from bee_audit.stats import compute_share
from bee_audit.stress.accuracy import sample_rows
from bee_audit.stress.contrast import MIN_CELL_SIZE, Contrast, list_cell_masks
from bee_audit.stress.table import export_sample
from bee_audit.stress.topics import compute_topic_positions, has_topic

_MAX_CELL_SIZES = {"text": 200, "image": 60}
_MAX_GROUPS = 50
_MIN_GROUP_AGREEMENT = 0.5


class HeldOutRows:
    """The distinct held-out rows in one random order, `accuracy_rows` first, so that tests share their predictions."""

    def __init__(self, dataset: Dataset, seed: int) -> None:
        self.dataset, self.accuracy_rows = dataset, sample_rows(dataset, dataset.held_out, seed)
        rows = np.concatenate(
            [self.accuracy_rows, np.random.default_rng(seed).permutation(np.flatnonzero(dataset.held_out))]
        )
        self.order = rows[np.sort(np.unique(dataset.original[rows], return_index=True)[1])]
        self.get_sample = cache(lambda row: export_sample(dataset.samples[row]))

    def get_samples(self, rows: Ints) -> list[Sample]:
        return list(map(self.get_sample, rows.tolist()))

    def select_rows(self, mask: Mask) -> Ints:
        return self.order[mask[self.order]][: _MAX_CELL_SIZES[self.dataset.modality]]

    def build_contrast(
        self, source: GapSource, label: str, has_cue: Mask, eligible: Mask, *, can_clear: bool = True
    ) -> Contrast | None:
        target, labels = self.dataset.classes.index(label), self.dataset.labels
        cells = [self.select_rows(cell & eligible) for cell in list_cell_masks(labels == target, has_cue)]
        if min(map(len, cells)) < MIN_CELL_SIZE:
            return None
        rows = np.concatenate(cells)
        return Contrast(source, target, rows, self.get_samples(rows), labels[rows], has_cue[rows], can_clear=can_clear)


class RowSource:
    """Rows with and without the cue, as its detector finds it."""

    def __init__(self, context: RunContext, held_out: HeldOutRows) -> None:
        self._context, self._held_out = context, held_out

    def build_contrast(self, finding: Finding) -> Contrast | None:
        context, matches = self._context, self._context.get_match_mask(finding)
        contrast = self._held_out.build_contrast("rows", finding.label, matches, context.dataset.held_out)
        if contrast is None or not has_topic(finding):
            return contrast
        # A row counts only if its words and its topic agree. If most counterexamples mention a word in passing, those
        # that the encoder places on the topic are its own errors, and a model that uses the topic gets them right.
        is_on_topic = compute_topic_positions(context, finding, context.embeddings) > 0.5
        can_clear = bool(is_on_topic[matches & (context.dataset.labels != contrast.target)].mean() >= 0.5)
        return self._held_out.build_contrast(
            "rows", finding.label, matches, is_on_topic == matches, can_clear=can_clear
        )


class GroupSource:
    """Rows inside and outside the user's group that the finding stands for."""

    def __init__(self, context: RunContext, held_out: HeldOutRows) -> None:
        self._context, self._held_out = context, held_out
        self._groups = np.asarray(context.dataset.true_groups or (), str)
        names, counts = np.unique(self._groups[self._groups != ""], return_counts=True)
        self._names = names[np.argsort(-counts, kind="stable")[:_MAX_GROUPS]].tolist()

    def build_contrast(self, finding: Finding) -> Contrast | None:
        if not self._names:
            return None
        matches, is_known = self._context.get_match_mask(finding), self._groups != ""
        in_class = self._context.dataset.labels == self._context.dataset.classes.index(finding.label)

        def compute_agreement(name: str) -> float:
            """How much more often the group's rows match. Within strata, so that the label alone gives 0."""
            cells = [cell & is_known for cell in list_cell_masks(in_class, self._groups == name)]
            if min(cell.sum() for cell in cells) < MIN_CELL_SIZE:
                return 0.0
            return float(np.dot([matches[cell].mean() for cell in cells], [0.5, -0.5, 0.5, -0.5]))

        name = max(self._names, key=compute_agreement)
        if compute_agreement(name) < _MIN_GROUP_AGREEMENT:
            return None
        return self._held_out.build_contrast("groups", finding.label, self._groups == name, is_known)

    def select_group_rows(self) -> dict[tuple[str, str], Ints]:
        """The held-out rows to test for each pair of class and group."""
        dataset = self._context.dataset
        cells = {
            (label, name): self._held_out.select_rows(is_member & (dataset.labels == index))
            for name in self._names
            for is_member in [self._groups == name]
            for index, label in enumerate(dataset.classes)
        }
        return {key: rows for key, rows in cells.items() if len(rows)}

    def measure_groups(self, predict: Callable[[Sequence[Sample]], Ints]) -> tuple[GroupAccuracy, ...]:
        groups = []
        for (label, name), rows in self.select_group_rows().items():
            correct = predict(self._held_out.get_samples(rows)) == self._context.dataset.labels[rows]
            groups.append(GroupAccuracy(label=label, group=name, accuracy=compute_share(int(correct.sum()), len(rows))))
        return tuple(sorted(groups, key=lambda group: group.accuracy.value))
