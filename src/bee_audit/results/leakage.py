"""Overlap between the user's splits."""

from typing import Literal

from bee_audit.results.base import FrozenModel, Share
from bee_audit.results.cue import Cue
from bee_audit.results.findings import Finding
from bee_audit.results.review import Verdict

LEAKAGE_LABEL = "data splits"
"""The `class` under which the decisions file lists a decision on leakage."""


class SplitLeakage(FrozenModel):
    """Rows of an evaluation split that are not independent of an earlier split, which inflates accuracy on it.

    Attributes
    ----------
    kind
        "duplicates" for exact or near copies. "group" for one patient, author or source on both sides.
    split, source_split
        The split whose rows are counted, and the split in which they recur.
    column
        For "group", the column that identifies the groups.
    share
        The affected rows among all rows of `split`.
    example_rows
        Up to 5 rows of `source_split` that recur in `split`, numbered from 1 as in the input.
    decision
        The user's verdict.
    """

    kind: Literal["duplicates", "group"]
    split: Literal["validation", "test"]
    source_split: Literal["training", "validation"]
    column: str | None = None
    share: Share
    example_rows: tuple[int, ...]
    decision: Verdict | None = None

    @property
    def description(self) -> str:
        shared = "duplicates" if self.column is None else f"values of {self.column}"
        return f"{shared} shared by {self.source_split} and {self.split}"

    def describe_share(self) -> str:
        return f"{self.share.count:,} of {self.share.total:,} {self.split} rows ({self.share.value:.1%})"

    def to_finding(self, column_index: int) -> Finding:
        """Express the leakage as a finding, for decisions and the gate. The id quotes no column name."""
        key = f"{self.kind}-{self.source_split}-{self.split}" + (f"-{column_index + 1}" if column_index else "")
        return Finding(
            id=f"split/{key}",
            label=LEAKAGE_LABEL,
            kind="property",
            concepts=(self.description,),
            score=self.share.value,
            cues=(Cue(detector="leakage", key=key, description=self.description),),
            decision=self.decision,
        )
