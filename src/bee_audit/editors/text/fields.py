"""Restrict an edit to one field of a multi-field sample."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from bee_audit.data import FIELD_SEPARATOR, Dataset
from bee_audit.results import Finding


@dataclass(frozen=True)
class FieldSelector:
    """One field of each sample, or all of them if `index` is None."""

    index: int | None

    @classmethod
    def from_finding(cls, dataset: Dataset, finding: Finding) -> Self:
        return cls(dataset.fields.index(finding.field) if finding.field in dataset.fields else None)

    def get_text(self, text: str) -> str:
        return text if self.index is None else text.split(FIELD_SEPARATOR)[self.index]

    def edit_all(self, text: str, edit: Callable[[str], str]) -> str:
        fields = enumerate(text.split(FIELD_SEPARATOR))
        return FIELD_SEPARATOR.join(edit(field) if self.index in (None, index) else field for index, field in fields)

    def edit_one(self, text: str, edit: Callable[[str], str], rng: np.random.Generator) -> str:
        index = int(rng.integers(text.count(FIELD_SEPARATOR) + 1)) if self.index is None else self.index
        return FieldSelector(index).edit_all(text, edit)
