"""One dataset for each label of multi-label data."""

from collections import Counter

from bee_audit.data.cells import format_list
from bee_audit.data.dataset import Dataset
from bee_audit.data.limits import MAX_LABELS
from bee_audit.data.read import DatasetReader
from bee_audit.errors import InputError, Parameter
from bee_audit.results import Note

_MIN_CLASS_SIZE = 5


def build_datasets(reader: DatasetReader) -> tuple[dict[str | None, Dataset], list[str]]:
    """The datasets by target, and the notes that hold for all. Single-label data has the target of `reader.options`."""
    if not (reader.labels and reader.needs_target):
        dataset = reader.build_dataset()
        return {reader.options.target: dataset}, list(dataset.notes)
    labels, targets = reader.labels, []
    if len(labels.names) > MAX_LABELS:
        raise InputError(
            f"There are {len(labels.names):,} labels in {labels.source}, over the limit of {MAX_LABELS} for one scan. "
            "Choose one with ",
            Parameter("target"),
            ".",
        )
    for name in labels.names:
        rows = zip(labels.rows, labels.assign_classes(name), strict=True)
        counts = Counter(label for row, label in rows if reader.splits[row] == "train")
        if min(counts[name], counts[f"not {name}"]) >= _MIN_CLASS_SIZE:
            targets.append(name)
    problem = f"fewer than {_MIN_CLASS_SIZE} training rows with or without the label"
    if not targets:
        raise InputError(
            f"Every label in {labels.source} has {problem}. If a blank cell means that a label is absent, set ",
            Parameter("blank_as_negative"),
            ". To scan a label nevertheless, choose it with ",
            Parameter("target"),
            ".",
        )
    datasets: dict[str | None, Dataset] = {target: reader.build_dataset(target) for target in targets}
    notes = [note for note in datasets[targets[0]].notes if all(note in each.notes for each in datasets.values())]
    if unscanned := [name for name in labels.names if name not in datasets]:
        notes.append(Note(f"Not scanned, with {problem}: {format_list(unscanned, MAX_LABELS)}."))
    if unknown_count := sum(labels.tags[i] is not None for each in labels.unknown_indices.values() for i in each):
        notes.append(Note(f"{unknown_count:,} blank or uncertain cells count as neither positive nor negative."))
    return datasets, notes
