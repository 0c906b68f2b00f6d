"""The built-in detectors of each modality, and the user's own."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from bee_audit.arrays import Mask
from bee_audit.data import Dataset, Modality, Sample
from bee_audit.detectors.base import CueMatrix, Detector
from bee_audit.detectors.concepts import ConceptDetector
from bee_audit.detectors.image.acquisition import AcquisitionDetector
from bee_audit.detectors.image.appearance import AppearanceDetector
from bee_audit.detectors.image.objects import RecurringObjectDetector
from bee_audit.detectors.image.templates import TemplateDetector
from bee_audit.detectors.image.ticks import TickMarkDetector
from bee_audit.detectors.image.vocabulary import VocabularyDetector
from bee_audit.detectors.measures import MeasureDetector, slugify_name
from bee_audit.detectors.metadata import MetadataDetector
from bee_audit.detectors.residual import ResidualDetector
from bee_audit.detectors.text.affixes import AffixDetector
from bee_audit.detectors.text.boilerplate import BoilerplateDetector
from bee_audit.detectors.text.field_relations import FieldRelationDetector
from bee_audit.detectors.text.formatting import FormattingDetector
from bee_audit.detectors.text.function_words import FunctionWordDetector
from bee_audit.detectors.text.label_copies import LabelCopyDetector
from bee_audit.detectors.text.phrases import PhraseDetector
from bee_audit.detectors.text.style import StyleDetector
from bee_audit.detectors.text.templates import TemplateDetector as TextTemplateDetector
from bee_audit.detectors.text.typography import TypographyDetector
from bee_audit.errors import InputError
from bee_audit.results.cue import CONCEPT_DETECTOR, Cue

CONCEPT_DETECTORS: Mapping[Modality, type[ConceptDetector]] = {"text": PhraseDetector, "image": VocabularyDetector}
DETECTORS: Mapping[Modality, list[Callable[[], Detector]]] = {
    "text": [
        FormattingDetector,
        BoilerplateDetector,
        TextTemplateDetector,
        FunctionWordDetector,
        TypographyDetector,
        AffixDetector,
        StyleDetector,
        FieldRelationDetector,
        LabelCopyDetector,
        MetadataDetector,
    ],
    "image": [
        AppearanceDetector,
        AcquisitionDetector,
        TickMarkDetector,
        TemplateDetector,
        RecurringObjectDetector,
        LabelCopyDetector,
        MetadataDetector,
    ],
}


class FunctionDetector(Detector):
    """One cue, named after a predicate that takes a text or a PIL image."""

    def __init__(self, predicate: Callable[[Any], object]) -> None:
        self.name, self._predicate = getattr(predicate, "__name__", "<callable>"), predicate
        if not self.name.isidentifier():
            raise InputError(f"A function in `detectors` names its cue, so define it with def, not as {self.name}.")

    def find_cues(self, dataset: Dataset) -> list[Cue]:
        description = self.name.replace("_", " ").strip()
        return [
            Cue(detector=self.name, key=slugify_name(description), description=description, contains_sample_text=False)
        ]

    def detect_cue(self, cue: Cue, samples: Sequence[Sample]) -> Mask:
        return np.array([bool(self._predicate(s if isinstance(s, str) else s.open())) for s in samples], dtype=bool)


def create_detectors(modality: Modality, user_detectors: Iterable[Any] = ()) -> dict[str, Detector]:
    """All detectors except the concept detector, by name. A user's is a Detector, a Detector class or a predicate."""
    detectors: dict[str, Detector] = {}
    for source in (*DETECTORS[modality], *user_detectors):
        detector: Any = source() if isinstance(source, type) else source
        if not isinstance(detector, Detector):
            if not callable(detector):
                raise InputError(f"`detectors` takes bee_audit.Detector objects and functions, not {detector!r}.")
            detector = FunctionDetector(detector)
        if detector.name in (*detectors, CONCEPT_DETECTOR, ResidualDetector.name):
            raise InputError(f"Two detectors are named {detector.name!r}. Rename the one in `detectors`.")
        detectors[detector.name] = detector
    return detectors


def match_named_property(name: str, detectors: Iterable[Detector], dataset: Dataset) -> CueMatrix | None:
    """The measured cues that `name` refers to, such as "long texts" or "dark image", even if no row matches them."""

    def normalize_name(text: str) -> list[str]:
        return [word.removesuffix("s") for word in slugify_name(text.partition(" (")[0]).split("-")]

    for detector in detectors:
        proposed = detector.find_cues(dataset) if isinstance(detector, MeasureDetector | FunctionDetector) else ()
        if cues := tuple(cue for cue in proposed if normalize_name(cue.key) == normalize_name(name)):
            masks = np.column_stack([detector.detect_cue(cue, dataset.samples) for cue in cues])
            return CueMatrix(cues, sparse.csc_array(masks))
    return None
