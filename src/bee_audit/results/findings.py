"""What a scan says about one class."""

from typing import Any, Literal

from pydantic import model_validator

from bee_audit.results.base import FrozenModel, Share
from bee_audit.results.cue import Cue, CueKind, create_concept_cue
from bee_audit.results.review import Provenance, Verdict
from bee_audit.results.stress import StressResult

Point = tuple[float, float]
_FORMAT_1_DETECTORS = {"header": "boilerplate", "footer": "boilerplate", "column": "metadata"} | dict.fromkeys(
    ("size", "aspect", "brightness", "contrast", "saturation", "sharpness", "jpeg-quality", "hue", "format"),
    "appearance",
)


class Example(FrozenModel):
    """A sample, by its index among the used rows. `text` is an excerpt, or an image's name."""

    row: int
    id: str
    label: str
    text: str
    spans: tuple[tuple[int, int], ...] = ()


class Evidence(FrozenModel):
    """What the data says, each distinct sample counted once.

    `counterexamples` are samples of other classes that carry the cue. `p_value` is corrected for everything tried.
    `stability` is the share of resamples in which the link is still significant and large enough.
    """

    inside: Share
    outside: Share
    counterexamples: int
    p_value: float
    stability: float


class Finding(FrozenModel):
    """A group of cues that is associated with a class or, in `against`, with its absence.

    `concepts` describes every cue of the group. A row matches the finding if it matches any of `cues`.
    """

    id: str
    label: str
    kind: CueKind
    concepts: tuple[str, ...]
    score: float
    origin: Literal["learned", "inherited"] | None = None
    evidence: Evidence | None = None
    visual_kind: str | None = None
    field: str | None = None
    cues: tuple[Cue, ...] = ()
    examples: tuple[Example, ...] = ()
    counterexamples: tuple[Example, ...] = ()
    provenance: Provenance | None = None
    decision: Verdict | None = None
    stress: StressResult | None = None

    @property
    def name(self) -> str:
        return self.concepts[0]

    @model_validator(mode="before")
    @classmethod
    def _migrate_cues(cls, data: Any) -> Any:
        """Releases before 0.3 stored no `cues`: a concept had only its names, and a property a `cue` with its rule."""
        if not isinstance(data, dict) or "cues" in data or not data.get("concepts"):
            return data
        if not (rule := data.get("cue")):
            return data | {"cues": [create_concept_cue(name, data.get("field")) for name in data["concepts"]]}
        detector = _FORMAT_1_DETECTORS.get(rule["measure"].partition(":")[0], "formatting")
        is_source = detector in ("boilerplate", "metadata")
        cue = Cue(
            detector=detector,
            key=data["id"].removeprefix(f"{data['label']}/"),
            description=data["concepts"][0],
            parameters=rule,
            contains_sample_text=is_source,
            marks_source=is_source,
        )
        return data | {"cues": [cue]}


class LegitimateCue(FrozenModel):
    """A significant concept that probably defines its class, so is not a finding. `reason` is the filter's."""

    concept: str
    field: str | None = None
    reason: str
    share_in: float
    share_out: float


class Curve(FrozenModel):
    """Sorted scores, of which the knee kept the first `kept`."""

    scores: tuple[float, ...]
    kept: int


class Movement(FrozenModel):
    """A class's anchor, trained weight and leading concepts, in the plane of the anchor and the drift."""

    anchor: Point
    trained: Point
    concepts: dict[str, Point]


class ClassResult(FrozenModel):
    """`detectable` is the smallest share of the class in which a cue found nowhere else would have been reported."""

    name: str
    count: int
    findings: tuple[Finding, ...]
    against: tuple[Finding, ...] = ()
    legitimate: tuple[LegitimateCue, ...] = ()
    detectable: float | None = None
    curve: Curve | None = None
    movement: Movement | None = None
