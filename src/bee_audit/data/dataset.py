"""The validated dataset that a scan reads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from bee_audit.arrays import Ints, Mask
from bee_audit.data.options import Source
from bee_audit.data.preference import PREFERENCE_FIELDS
from bee_audit.data.samples import Modality, Sample
from bee_audit.data.table import Column, Table, TableFormat
from bee_audit.results import SkippedRow


@dataclass(frozen=True)
class InputLayout:
    """The input's columns and format, for writing exports."""

    columns: Mapping[str, Column] = field(repr=False)
    """Indexed by `Dataset.rows`."""
    sample_columns: tuple[str, ...]
    label_columns: tuple[str, ...]
    style: TableFormat


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Every sequence and array has one entry for each row that is used."""

    modality: Modality
    samples: Sequence[Sample]
    labels: Ints
    """Indices into `classes`."""
    classes: tuple[str, ...]
    class_words: tuple[str | None, ...]
    """Each class in plain words. None for a code."""
    rows: Ints
    """Zero-based input row indices. Separate validation data follows the training data."""
    ids: Sequence[str]
    held_out: Mask
    own_validation: bool
    """Whether `held_out` is the user's split."""
    original: Ints
    """The index of the first sample with the same, or nearly the same, content."""
    fields: tuple[str, ...]
    """The text columns, in the order in which FIELD_SEPARATOR joins them."""
    metadata: Mapping[str, Sequence[str]]
    """Columns that the user asked to have audited."""
    extras: Mapping[str, Sequence[str]]
    """Other columns with few values, used for provenance."""
    groups: Sequence[str] | None
    read: int
    skipped: tuple[SkippedRow, ...]
    notes: tuple[str, ...]
    fingerprint: str
    """A hash of the samples, their classes and the split, in order."""
    source: Source | None
    """None for data in memory."""
    layout: InputLayout
    test_tables: Sequence[Table] = ()
    """The user's test split, for leakage checks alone. It is not stored with a run."""

    @property
    def is_preference(self) -> bool:
        """Whether each input row is a preference pair, which gives two adjacent rows that share a group."""
        return self.fields == PREFERENCE_FIELDS

    @property
    def true_groups(self) -> Sequence[str] | None:
        """The user's groups. Those of preference data only keep the rows of a pair together."""
        return None if self.is_preference else self.groups

    def __len__(self) -> int:
        return len(self.samples)

    def __repr__(self) -> str:
        return f"<Dataset: {len(self):,} {self.modality}s in {len(self.classes):,} classes>"
