"""Each text detector recovers the rows of a planted cue, and proposes nothing specific for plain texts."""

import numpy as np
import polars as pl
import pytest
import regex

from bee_audit.data import FIELD_SEPARATOR, read_dataset
from bee_audit.data.options import ReadOptions
from bee_audit.detectors.text import fields, style
from bee_audit.detectors.text.affixes import AffixDetector
from bee_audit.detectors.text.field_relations import FieldRelationDetector, compute_relations
from bee_audit.detectors.text.function_words import FunctionWordDetector
from bee_audit.detectors.text.label_copies import LabelCopyDetector
from bee_audit.detectors.text.style import StyleDetector
from bee_audit.detectors.text.templates import TemplateDetector
from bee_audit.detectors.text.typography import TypographyDetector
from bee_audit.results.cue import Cue

ROW_COUNT = 200
NOUNS = "table window garden river letter market bridge forest engine pocket candle ladder basket mirror pillow"
WORDS = f"{NOUNS} the and with from that was for this all some then there".split()
ARCHAIC_WORDS = ["thou", "thee", "thy", "hath", "doth", "verily", "methinks", "prithee"]
DETECTORS = [
    *(AffixDetector, FieldRelationDetector, FunctionWordDetector, LabelCopyDetector),
    *(StyleDetector, TemplateDetector, TypographyDetector),
]


def generate_text(rng):
    return " ".join(rng.choice(WORDS, rng.integers(8, 20))).capitalize() + "."


def generate_name(rng):
    return "".join(rng.choice(list("bdklmnrstaeiou"), 6)).title()


def create_dataset(texts, classes=("nurse", "surgeon"), **columns):
    labels = [classes[row % len(classes)] for row in range(len(texts))]
    return read_dataset(pl.DataFrame({"text": texts, "label": labels, **columns}))


def create_field_dataset(field_names, rows):
    frame = pl.DataFrame(rows, schema=field_names, orient="row").with_columns(label=pl.int_range(pl.len()) % 2)
    return read_dataset(frame, options=ReadOptions(text_column=tuple(field_names)))


def get_rows_by_description(detector, dataset):
    matrix = detector.build_matrix(dataset)
    return {cue.description: matrix.get_rows(column).tolist() for column, cue in enumerate(matrix.cues)}


PLANTINGS = [
    (FunctionWordDetector, "negation", lambda text, rng: f"{text} It {rng.choice(['isn’t', 'is not', 'never is'])}."),
    (TypographyDetector, "space before punctuation", lambda text, rng: f"{text[:-1]} {rng.choice(list('.!?'))}"),
    (TypographyDetector, "zero-width characters", lambda text, rng: text.replace(" ", " \u200b", 1)),
    (TypographyDetector, "curly quotes", lambda text, rng: f"“{text}”"),
    (TypographyDetector, "Cyrillic script", lambda text, rng: f"{text} Да."),
    (TypographyDetector, "§ (section sign)", lambda text, rng: f"§ {text}"),
    (TypographyDetector, "the symbols ?!", lambda text, rng: f"{text[:-1]}?!"),
    (AffixDetector, "words ending -zq", lambda text, rng: f"{text} {rng.choice(NOUNS.split())}zq"),
    (
        TemplateDetector,
        'the template "Posted by … on #/# via …',
        lambda text, rng: f"Posted by {generate_name(rng)} on {rng.integers(30)}/5 via {generate_name(rng)} app {text}",
    ),
    (
        TemplateDetector,
        'the boilerplate "all rights are strictly reserved"',
        lambda text, rng: text.replace(" ", " all rights are strictly reserved ", 1),
    ),
    (
        TemplateDetector,
        'the boilerplate "本文由机器自动翻译而成"',
        lambda text, rng: text.replace(" ", " 本文由机器自动翻译而成 ", 1),
    ),
    (
        StyleDetector,
        "writing style (",
        lambda text, rng: " ".join([text, *rng.choice(ARCHAIC_WORDS, 4, replace=False)]),
    ),
    (LabelCopyDetector, 'label in text ("nurse")', lambda text, rng: f"Nurse\n\n{text}"),
]


@pytest.mark.parametrize(("detector_class", "description", "add_cue"), PLANTINGS, ids=[row[1] for row in PLANTINGS])
def test_planted_cue_is_recovered_and_detected_from_json(detector_class, description, add_cue, monkeypatch):
    monkeypatch.setattr(style, "detect_language", lambda texts: "en")
    monkeypatch.setattr(fields, "_BLOCK_ROWS", 64)
    rng = np.random.default_rng(0)
    has_cue = rng.random(ROW_COUNT) < 0.4
    texts = [add_cue(generate_text(rng), rng) if flag else generate_text(rng) for flag in has_cue]

    matrix = detector_class().build_matrix(create_dataset(texts))

    (column,) = (index for index, cue in enumerate(matrix.cues) if cue.description.startswith(description))
    assert matrix.get_rows(column).tolist() == np.flatnonzero(has_cue).tolist()
    cue = Cue.model_validate_json(matrix.cues[column].model_dump_json())
    new_texts = [add_cue(generate_text(rng), rng), generate_text(rng), ""]
    assert detector_class().detect_cue(cue, new_texts).tolist() == [True, False, False]
    assert regex.search(cue.parameters["pattern"], new_texts[0])
    assert regex.search(cue.parameters["pattern"], cue.parameters["example"])


@pytest.mark.parametrize("detector_class", DETECTORS)
def test_plain_texts_give_no_cue(detector_class):
    rng = np.random.default_rng(1)
    assert not detector_class().build_matrix(create_dataset([generate_text(rng) for _ in range(ROW_COUNT)])).cues


@pytest.mark.parametrize("detector_class", DETECTORS)
@pytest.mark.parametrize("texts", [["1", "2", "3", "4"], ["same"] * 12, ["?", "\x00(", "\\", "😀"] * 6])
def test_degenerate_texts_are_accepted(detector_class, texts):
    assert detector_class().build_matrix(create_dataset(texts)).matches.shape[0] == len(texts)


def test_ordinary_morphology_is_not_an_affix():
    rng = np.random.default_rng(2)
    texts = [f"{generate_text(rng)} {rng.choice(NOUNS.split())}s" for _ in range(ROW_COUNT)]
    assert not AffixDetector().find_cues(create_dataset(texts))


def test_style_that_separates_languages_is_named_by_language(monkeypatch):
    german = ["der", "und", "ich", "nicht", "ist", "ein", "das", "auf", "sich", "wir"]
    monkeypatch.setattr(style, "detect_language", lambda texts: "de" if texts[0].split()[0] in german else "en")
    rng = np.random.default_rng(3)
    texts = [" ".join(rng.choice(german, 9)) if row < 60 else generate_text(rng) for row in range(ROW_COUNT)]
    assert get_rows_by_description(StyleDetector(), create_dataset(texts))["texts in German"] == list(range(60))


@pytest.mark.parametrize(
    ("text", "is_copy"),
    [
        *((text, True) for text in ("HEAD NURSE: Hello.", "[head_nurse] Hello.", "Hello.\nlabel = head-nurse")),
        *((text, True) for text in ("Hello #HeadNurse", "Job: head nurse | Hello.", "head nurse\r\nHello.")),
        *((text, False) for text in ("She is a head nurse.", "Head nurse Ann says hello.", "head nurses: hello")),
    ],
)
def test_label_copy_requires_a_delimited_name(text, is_copy):
    cues = LabelCopyDetector().find_cues(create_dataset([text, "Hello."] * 5, ("head_nurse", "surgeon")))
    assert [(cue.parameters["leak"], cue.parameters["class_name"]) for cue in cues] == [(True, "head_nurse")] * is_copy


def test_label_copy_in_a_column():
    dataset = create_dataset([f"Text {row}" for row in range(12)], queue=["nurse_desk", "nursery"] * 6)
    expected = {'label in column queue ("nurse")': list(range(0, 12, 2))}
    assert get_rows_by_description(LabelCopyDetector(), dataset) == expected


def test_label_copy_in_a_file_name_but_not_in_a_class_directory(tmp_path):
    from PIL import Image

    for index in range(12):
        path = tmp_path / (f"cat/cat.{index}.png" if index < 6 else f"dog/{index}.png")
        path.parent.mkdir(exist_ok=True)
        Image.new("RGB", (16, 16), (20 * index, 0, 0)).save(path)
    expected = {'label in file name ("cat")': list(range(6))}
    assert get_rows_by_description(LabelCopyDetector(), read_dataset(tmp_path)) == expected


def test_pattern_cue_applies_to_its_field_alone():
    rows = [("It is not.", f"Yes {row}.") if row < 6 else (f"Yes {row}.", "It is not.") for row in range(14)]
    matrix = FunctionWordDetector().build_matrix(create_field_dataset(["premise", "hypothesis"], rows))
    assert {cue.key: (cue.field, len(matrix.get_rows(column))) for column, cue in enumerate(matrix.cues)} == {
        "premise-negation": ("premise", 6),
        "hypothesis-negation": ("hypothesis", 8),
    }


def test_relations_have_known_values():
    samples = [FIELD_SEPARATOR.join(pair) for pair in [("a b c d", "A x"), ("我爱你", "我爱他们"), ("a", "?")]]
    measures = compute_relations(samples, [0, 1])
    np.testing.assert_allclose(measures["overlap"], [1 / 2, 2 / 3, np.nan])
    np.testing.assert_allclose(measures["length-ratio"], np.log([8 / 4, 4 / 5, 1]))


def test_pairs_are_split_by_overlap():
    rows = [(f"red fox {row}", f"red fox {row}" if row < 10 else "grey owl too") for row in range(20)]
    cue_rows = get_rows_by_description(FieldRelationDetector(), create_field_dataset(["first", "second"], rows))
    assert cue_rows["high word overlap"] == list(range(10))


def test_preference_data_compares_the_two_responses():
    pairs = [("A long answer", "Brief"), ("Brief", "A long answer"), ("Same", "Size"), ("Size", "Same")]
    dataset = create_field_dataset(fields.PREFERENCE_FIELDS, [("Why?", *pair) for pair in pairs])
    cue_rows = get_rows_by_description(FieldRelationDetector(), dataset)
    assert cue_rows == {"longer answers": [0], "shorter answers": [1]}
