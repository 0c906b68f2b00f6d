"""The pattern editor, on cues that the detectors propose for planted features."""

import polars as pl
import pytest
import regex

from bee_audit.data import FIELD_SEPARATOR, read_dataset
from bee_audit.detectors.text.affixes import AffixDetector
from bee_audit.detectors.text.fields import Field
from bee_audit.detectors.text.function_words import FunctionWordDetector
from bee_audit.detectors.text.label_copies import LabelCopyDetector
from bee_audit.detectors.text.patterns import bind_field
from bee_audit.detectors.text.templates import TemplateDetector
from bee_audit.detectors.text.typography import TypographyDetector
from bee_audit.editors.text.patterns import PatternEditor

NOUNS = "kettle chair radio scarf clock spoon towel brush plate table mirror basket".split()  # noqa: SIM905
TEXTS = [f"The {first} isn't broken. Its {second} looks good, at the cafe." for first in NOUNS for second in NOUNS[:3]]
EDITOR = PatternEditor(is_neutral=lambda text: True)


def propose_cue(detector, plant_cue, description):
    texts = pl.Series("text", [*TEXTS, *map(plant_cue, TEXTS)])
    return next(cue for cue in detector.propose_cues(texts) if description in cue.description)


@pytest.mark.parametrize(
    ("detector", "plant_cue", "description"),
    [
        (TypographyDetector(), lambda text: text.replace("'", "’"), "curly quotes"),
        (TypographyDetector(), lambda text: text.replace(" ", "\u00a0", 1), "non-breaking"),
        (TypographyDetector(), lambda text: text.replace(" ", "\u200b ", 1), "zero-width"),
        (TypographyDetector(), lambda text: text.replace("cafe", "café"), "accented"),
        (TypographyDetector(), lambda text: text.replace(",", " ,"), "space before punctuation"),
        (TypographyDetector(), lambda text: text.replace(", ", ","), "no space after punctuation"),
        (TypographyDetector(), lambda text: text.replace("The", "the"), "lower-case sentence starts"),
        (TypographyDetector(), lambda text: text.replace("good", "gooood"), "elongated"),
        (TypographyDetector(), lambda text: text + " ", "trailing white space"),
        (TypographyDetector(), lambda text: text.replace(" at", " ~~ at"), "the symbols ~~"),
        (AffixDetector(), lambda text: text.replace(" isn", "zq isn"), "ending -zq"),
    ],
)
def test_removal_restores_the_text_and_addition_is_detected(detector, plant_cue, description):
    cue = propose_cue(detector, plant_cue, description)
    assert EDITOR.supports_cue(cue)
    assert [text.split() for text in EDITOR.remove_cue(cue, list(map(plant_cue, TEXTS)))] == [t.split() for t in TEXTS]
    added = EDITOR.add_cue(cue, TEXTS)
    assert detector.detect_cue(cue, added).all()
    assert all(abs(len(new) - len(old)) <= 9 for new, old in zip(added, TEXTS, strict=True))


def test_template_removal_keeps_slots_and_refuses_to_delete_most_of_a_text():
    credits = [f"Photo by {noun} for the Daily Planet" for noun in NOUNS]
    cue = next(iter(TemplateDetector().propose_cues(pl.Series("text", credits * 2))))
    assert EDITOR.remove_cue(cue, [f"{TEXTS[0]} {credits[1]}", credits[0]]) == [f"{TEXTS[0]} chair", None]
    assert regex.fullmatch(rf"Photo by \w+ for the Daily Planet {TEXTS[0]}", EDITOR.add_cue(cue, TEXTS[:1])[0])
    assert not PatternEditor(is_neutral=lambda text: False).supports_cue(cue)


def test_label_copy_is_edited_in_its_field_only():
    dataset = read_dataset([f"[spam] {text}" for text in TEXTS] + TEXTS, ["spam"] * len(TEXTS) + ["ham"] * len(TEXTS))
    cue = bind_field(LabelCopyDetector().find_cues(dataset)[0], Field("body", 1))
    plain, marked = (FIELD_SEPARATOR.join(["[spam] Subject", body]) for body in ("Hello.", "[spam] Hello."))
    assert (EDITOR.add_cue(cue, [plain]), EDITOR.remove_cue(cue, [marked])) == ([marked], [plain])


@pytest.mark.parametrize(
    ("detector", "plant_cue", "description"),
    [
        (FunctionWordDetector(), str, "negation"),
        (FunctionWordDetector(), str, "hedging"),
        (TypographyDetector(), lambda text: text + " 😡", "😡"),
        (TypographyDetector(), lambda text: text + " :-(", ":-("),
        (TypographyDetector(), lambda text: text + " плохо", "Cyrillic"),
        (AffixDetector(), lambda text: text.replace("The ", "The non"), "starting non-"),
    ],
)
def test_cue_that_can_determine_the_label_has_no_editor(detector, plant_cue, description):
    assert not EDITOR.supports_cue(propose_cue(detector, plant_cue, description))
