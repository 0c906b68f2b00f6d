"""The results of `explain`, `explain_prediction` and `compare`. They are not stored."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from bee_audit.results.base import CustomRepr, Share
from bee_audit.results.findings import Finding

if TYPE_CHECKING:
    import polars as pl

ChangeStatus = Literal["new", "stronger", "weaker", "gone", "unchanged"]
RemovalMethod = Literal["deleted", "projected"]


@dataclass(frozen=True, eq=False, repr=False)
class Explanation(CustomRepr):
    """`finding` is the requested finding, or the requested concept in the class where it scores highest.

    `status` says how the scan treated it. `shares` is its frequency in each class, highest first, and `rows` lists
    the matching rows.
    """

    finding: Finding
    status: tuple[str, ...]
    shares: tuple[tuple[str, Share], ...]
    rows: "pl.DataFrame"


@dataclass(frozen=True, repr=False)
class Contribution:
    """A cue's contribution to the log-odds of the predicted class, and the prediction without the cue.

    Words are `deleted` from the text. Any other cue is `projected` out of the embedding, which is only an estimate.
    The values are None for a cue that is perfectly confounded with its class.
    """

    finding: Finding
    method: RemovalMethod
    log_odds: float | None = None
    probability_without: float | None = None
    prediction_without: str | None = None

    def __repr__(self) -> str:
        return f"Contribution({self.finding.id!r}, log_odds={self.log_odds and round(self.log_odds, 2)})"


@dataclass(frozen=True, repr=False)
class Prediction(CustomRepr):
    """`contributions` covers the findings of the most probable classes, largest first."""

    label: str
    probability: float
    contributions: tuple[Contribution, ...]


@dataclass(frozen=True, repr=False)
class Change:
    """One finding in two runs. `finding` is `after` or, if that is None, `before`."""

    status: ChangeStatus
    finding: Finding
    before: Finding | None
    after: Finding | None

    def __repr__(self) -> str:
        return f"Change({self.status}, {self.finding.id!r})"


@dataclass(frozen=True, repr=False)
class Comparison(CustomRepr):
    changes: tuple[Change, ...]
    notes: tuple[str, ...]

    @property
    def new(self) -> tuple[Change, ...]:
        return self._filter_changes("new")

    @property
    def gone(self) -> tuple[Change, ...]:
        return self._filter_changes("gone")

    @property
    def stronger(self) -> tuple[Change, ...]:
        return self._filter_changes("stronger")

    @property
    def weaker(self) -> tuple[Change, ...]:
        return self._filter_changes("weaker")

    @property
    def unchanged(self) -> tuple[Change, ...]:
        return self._filter_changes("unchanged")

    def _filter_changes(self, status: ChangeStatus) -> tuple[Change, ...]:
        return tuple(change for change in self.changes if change.status == status)
