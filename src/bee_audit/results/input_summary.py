"""What a scan read, which it shows before it encodes anything."""

from bee_audit.results.base import FrozenModel


class InputSummary(FrozenModel):
    """`class_counts` has both classes of each label in multi-label data. `skipped_counts` has the commonest reasons."""

    layout: str
    modality: str
    sample_columns: tuple[str, ...]
    label_columns: tuple[str, ...]
    other_columns: tuple[str, ...]
    class_counts: dict[str, int]
    training_count: int
    held_out_count: int
    own_validation: bool
    read_count: int
    skipped_count: int
    skipped_counts: dict[str, int]
    notes: tuple[str, ...]
