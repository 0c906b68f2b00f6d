"""The summary of what was read."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from bee_audit.data.dataset import Dataset
from bee_audit.results import InputSummary

_MAX_REASON_COUNT = 3


def summarize_input(datasets: Sequence[Dataset], notes: Sequence[str]) -> InputSummary:
    """`datasets` were built from one input, one for each label. A row is skipped if none of them uses it."""
    first, layout = datasets[0], datasets[0].layout
    is_held_out = {
        row: held_out
        for dataset in datasets
        for row, held_out in zip(dataset.rows.tolist(), dataset.held_out.tolist(), strict=True)
    }
    reasons = Counter(skip.reason for skip in first.skipped if skip.row - 1 not in is_held_out)
    used_columns = (*layout.sample_columns, *layout.label_columns)
    return InputSummary(
        layout="preference" if first.is_preference else layout.style.layout,
        modality=first.modality,
        sample_columns=layout.sample_columns,
        label_columns=layout.label_columns,
        other_columns=tuple(name for name in layout.columns if name not in used_columns),
        class_counts={
            name: count
            for dataset in datasets
            for name, count in _count_classes(dataset, is_multilabel=len(datasets) > 1)
        },
        training_count=len(is_held_out) - sum(is_held_out.values()),
        held_out_count=sum(is_held_out.values()),
        own_validation=first.own_validation,
        read_count=first.read,
        skipped_count=reasons.total(),
        skipped_counts=dict(reasons.most_common(_MAX_REASON_COUNT)),
        notes=tuple(notes),
    )


def _count_classes(dataset: Dataset, *, is_multilabel: bool) -> list[tuple[str, int]]:
    """In multi-label data, `X` comes before `not X`."""
    counts = list(zip(dataset.classes, np.bincount(dataset.labels).tolist(), strict=True))
    return sorted(counts, key=lambda item: len(item[0])) if is_multilabel else counts
