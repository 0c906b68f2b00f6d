"""The cue: a feature of samples that a detector can evaluate."""

from typing import Any, Literal

from bee_audit.results.base import FrozenModel

CueKind = Literal["concept", "property", "pattern"]
CONCEPT_DETECTOR = "concept"


class Cue(FrozenModel):
    """A detectable feature of samples. It is plain data, and is stored with the run.

    Attributes
    ----------
    detector
        Name of the detector that evaluates the cue.
    key
        Identifier within the detector. A finding's id is `class/key` of its leading cue.
    description
        Text shown to users.
    parameters
        JSON values that the detector needs to evaluate the cue on new samples.
    kind
        "concept" if the encoder can embed `description`, "property" if the cue is measured, and "pattern" if it has no
        reliable name.
    field
        The text column that the cue applies to, or None for the whole sample.
    family
        Cues of one detector and family are alternative thresholds or values of one measure. Only the strongest of
        them is reported for a class.
    contains_sample_text
        Whether `key` and `description` quote a sample or a cell. Shareable outputs redact both. For a cue of your own
        `Detector`, the scan takes it to be true unless you set it.
    marks_source
        Whether the cue identifies where rows came from, as a footer does, or is the user's own. Such a cue is reported
        even if another finding explains it.
    is_artifact
        Whether the cue is a trace of how the data was made, which cannot be a legitimate feature of a class. Its rank
        does not depend on whether the encoder represents it. The scan sets it from `Detector.finds_artifacts`.
    """

    detector: str
    key: str
    description: str
    parameters: dict[str, Any] = {}
    kind: CueKind = "property"
    field: str | None = None
    family: str | None = None
    contains_sample_text: bool = False
    marks_source: bool = False
    is_artifact: bool = False


def create_concept_cue(name: str, field: str | None = None, **parameters: Any) -> Cue:
    return Cue(
        detector=CONCEPT_DETECTOR, key=name, description=name, kind="concept", field=field, parameters=parameters
    )
