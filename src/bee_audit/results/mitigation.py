"""What `mitigate` chose, and what that changed."""

from typing import Literal

from bee_audit.results.base import FrozenModel
from bee_audit.results.notes import ResultWithNotes

SelectionBasis = Literal["named", "marked", "confirmed"]


class Performance(FrozenModel):
    """Held-out figures of one classifier, as shares. `effects` are stress effects, by finding id."""

    accuracy: float
    estimated_worst_group: float | None
    true_worst_group: float | None = None
    effects: dict[str, float] = {}


class Candidate(FrozenModel):
    """`score` is the estimated worst-group accuracy, and `strength` the pull toward the class names."""

    method: str
    strength: float | None
    score: float
    accuracy: float | None = None


class Shortfall(FrozenModel):
    """Counterexamples to collect: samples of `label` with (or without) a finding's cue."""

    finding: str
    label: str
    with_cue: bool
    have: int
    of: int
    add: int


class Mitigation(ResultWithNotes):
    """`basis` says how `findings` were chosen, and `selection` how `candidates`, best first, were scored.

    `files` says what each of the run's files under `mitigation/` holds, by its name.
    """

    findings: tuple[str, ...]
    basis: SelectionBasis = "named"
    selection: str
    method: str
    strength: float | None = None
    reason: str
    candidates: tuple[Candidate, ...]
    before: Performance
    after: Performance
    plan: tuple[Shortfall, ...] = ()
    files: dict[str, str] = {}


class BenchmarkResult(FrozenModel):
    """One method's test figures in one of the paper's comparisons."""

    comparison: str
    method: str
    worst_group: float
    accuracy: float
