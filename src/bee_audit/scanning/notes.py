"""Warnings about how a scan was made."""

from collections.abc import Mapping

from bee_audit.data import Dataset
from bee_audit.detectors.concepts import has_class_names
from bee_audit.results import Note, Settings

_CHANCE_MARGIN = 1.05


def collect_notes(
    dataset: Dataset, settings: Settings, language: str, accuracy: Mapping[str, float]
) -> tuple[str, ...]:
    found = []
    if not (has_class_names(dataset) or dataset.is_preference):
        found.append(
            "Some labels are codes, so classes start from the means of their samples, and concepts that define a coded "
            "class cannot be told from its shortcuts. Name the classes with --class-names."
        )
    if language != "en":
        found.append(
            f"The texts are not all English (mostly '{language}'). The multilingual entailment model judged the "
            "concepts; WordNet applies only to English words."
        )
    if accuracy.get("probe", 1) <= _CHANCE_MARGIN / len(dataset.classes):
        found.append("The probe does no better than chance on held-out rows, so it has learned few cues.")
    if settings.method == "paper":
        missing = {
            "captions (--captioner)": dataset.modality == "image" and not settings.captioner,
            "the instruction-model filter (--instructor)": not settings.instructor,
        }
        if any(missing.values()):
            found.append(f"The paper's method ran without {', '.join(part for part in missing if missing[part])}.")
    return (*dataset.notes, *map(Note, found))  # `found` quotes no data
