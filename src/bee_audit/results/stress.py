"""What `stress` measured."""

from typing import Literal

from bee_audit.results.base import FrozenModel, Share

SIGNIFICANCE_LEVEL = 0.05
LARGE_EFFECT = 0.1
MAX_GAP = 0.2
"""The bound that the interval of a gap must stay under. It is wider than for edits, which are paired."""

REFERENCE_NAME = "small-reference"
PROXY_MODELS = ("probe", REFERENCE_NAME)
"""The models that are tested in place of the user's."""

# In descending order of authority.
GapSource = Literal["groups", "rows", "fragments", "class-fragments"]
InconclusiveCause = Literal[
    "chance",
    "labels",
    "unmeasured",
    "seen",
    "margin",
    "placebos",
    "reversed",
    "removal",
    "samples",
    "counterexamples",
    "topic",
]


class Flip(FrozenModel):
    """One sample before and after an edit. Images are paths relative to the run directory.

    The probabilities are those of the finding's class. `added` is false where the edit removed the cue.
    """

    row: int
    label: str
    before: str
    after: str
    predicted_before: str
    predicted_after: str
    probability_before: float | None = None
    probability_after: float | None = None
    added: bool = True


class ClassEffect(FrozenModel):
    """The change in the share of samples predicted as `label`, with its 95% interval."""

    label: str
    effect: float
    low: float
    high: float


class Accuracy(FrozenModel):
    """Balanced accuracy on `rows` unedited held-out rows, with its 95% interval.

    `swapped_classes` are the classes whose predictions fit the rows significantly better once permuted.
    """

    value: float
    low: float
    high: float
    chance: float
    rows: int
    swapped_classes: tuple[str, ...] = ()
    lowest_recall: float | None = None


class StressResult(FrozenModel):
    """One finding tested on one model. `effect` is a share: 0.23 is 23 points.

    Every figure compares samples that carry the cue with their controls. `p_value` is corrected for the findings
    `tried` together. `effect_added` and `effect_removed` are the effect in each direction alone. `seen` says that the
    model was probably trained on the edited rows, so that `effect` understates what it would do on new ones.

    `effect_removed_low` is the lower 95% bound of `effect_removed`.
    `toward` is the class that `effect` is measured for, if that is not the finding's. `other_class` is the remaining
    class with the highest upper bound. `inconclusive` records the policy's cause for readers of `report.json`.
    `residual` is the share of a concept's topic that the encoder still detects once the edits have removed it.
    `estimates_gap` is true for edits that replace the cue throughout a sample, as those of images do. Edits of texts
    change a few words, and understate the gap on real samples about twofold.
    """

    effect: float
    low: float
    high: float
    confirmed: bool
    p_value: float
    samples: int
    placebos: int
    flip_rate: float
    probability_change: float | None
    accuracy_drop: float
    effect_added: float | None = None
    effect_removed: float | None = None
    examples: tuple[Flip, ...] = ()
    tried: int = 1
    seen: bool = False
    effect_removed_low: float | None = None
    toward: str | None = None
    other_class: ClassEffect | None = None
    inconclusive: InconclusiveCause | None = None
    residual: float | None = None
    estimates_gap: bool = False


class Cell(FrozenModel):
    """A model's accuracy on the samples inside or outside a finding's class, with or without its cue."""

    in_class: bool
    has_cue: bool
    accuracy: Share


class Misclassification(FrozenModel):
    """A real sample whose cue and label disagree. `sample` is its text, or a path relative to the run directory."""

    row: int
    sample: str
    label: str
    predicted: str


class Gap(FrozenModel):
    """How much more often a model predicts a finding's class for real samples with the cue, given their label.

    `low` and `high` bound a 95% interval. `p_value` is two-sided, and corrected for the findings tested together.
    `reference` is the gap of a reference model, which has been subtracted from `effect`.
    `can_confirm` is false if the gap may be due to another cue, and `can_clear` if it may understate this one's.
    """

    source: GapSource
    effect: float
    low: float
    high: float
    p_value: float
    cells: tuple[Cell, ...]
    examples: tuple[Misclassification, ...] = ()
    reference: float | None = None
    can_confirm: bool = True
    can_clear: bool = True


class GroupAccuracy(FrozenModel):
    """A model's accuracy on the held-out rows of one class and one value of the user's group column."""

    label: str
    group: str
    accuracy: Share


class ModelStress(FrozenModel):
    """Everything tested on one model, by finding id. `untested` says why a finding has no edits.

    `results` are from edits, and `gaps` from real samples, with the most authoritative source first. `groups` are in
    ascending order of accuracy. `seen` says that the model was probably trained on the held-out rows, and
    `seen_edits` that it was trained on their edits too.

    `identity` is a hash of the model's content, where known, and `fingerprint` a hash of its predictions on the
    unedited rows.
    """

    model: str
    accuracy: Accuracy | None = None
    identity: str | None = None
    fingerprint: str | None = None
    results: dict[str, StressResult]
    untested: dict[str, str] = {}
    gaps: dict[str, tuple[Gap, ...]] = {}
    groups: tuple[GroupAccuracy, ...] = ()
    seen_edits: bool = False
    seen: bool = False
