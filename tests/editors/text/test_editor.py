import numpy as np
import pytest
from synthetic_reviews import FINDING_ID, classify_by_sentiment, generate_reviews, scan_texts

from bee_audit.data import FIELD_SEPARATOR
from bee_audit.editors.protocol import UntestableError
from bee_audit.editors.text import TextEditor
from bee_audit.editors.text.fields import FieldSelector
from bee_audit.results import Finding
from bee_audit.stress.design import make_edits


def styled_context(**cue):
    return Finding(id="good/style", label="good", kind="property", concepts=("style",), score=1, cue=dict(**cue))


def add_cue(context, finding, placebos=3, seed=0):
    rows = np.flatnonzero(~context.get_match_mask(finding))[:20]
    return TextEditor(context).add_to_rows(finding, rows, np.random.default_rng(seed), placebos=placebos)


@pytest.mark.parametrize(
    "cue",
    [
        {"measure": "length", "high": True, "threshold": 40},
        {"measure": "capitals", "high": True, "threshold": 1},
        {"measure": "capitals", "high": True, "threshold": 0.3},
        {"measure": "capitals", "high": False, "threshold": 0},
        {"measure": "exclamation-marks", "high": True, "threshold": 1},
        {"measure": "final-punctuation", "high": False, "threshold": 0},
        {"measure": "header", "high": True, "value": "Dear sir or madam,"},
        {"measure": "footer", "high": True, "value": "Sent from my phone."},
    ],
)
def test_property_edit_adds_cue_and_preserves_content(context, cue):
    finding = styled_context(**cue)
    edits = add_cue(context, finding)
    assert len(edits) >= 18
    for edit in edits:
        texts = [edit.with_cue, *edit.without_cue]
        assert context.detect_cue(finding, texts).tolist() == [True] + [False] * len(edit.without_cue)
        assert set(classify_by_sentiment(texts)) == set(classify_by_sentiment([context.dataset.samples[edit.row]]))


def test_length_edit_has_equal_content_in_both_arms(context):
    edits = add_cue(context, styled_context(measure="length", high=False, threshold=8))
    assert edits
    assert all(
        classify_by_sentiment([edit.with_cue]) * len(edit.without_cue) == classify_by_sentiment(edit.without_cue)
        for edit in edits
    )


def test_a_column_cannot_be_tested(context):
    with pytest.raises(UntestableError, match="column"):
        make_edits(context, TextEditor(context), styled_context(measure="column:site", high=True, value="a"), 10)


def test_edits_can_be_made_without_placebos_and_vary_with_the_seed(context):
    first, second = (add_cue(context, context.report.get_finding(FINDING_ID), placebos=0, seed=seed) for seed in (0, 1))
    assert len(first) == len(second) == 20
    assert {edit.without_cue for edit in first} == {()}
    assert first != second


def test_a_pronoun_is_swapped_in_place():
    context = scan_texts(*generate_reviews("He lent me his. "))
    finding = Finding(id="good/she", label="good", kind="concept", concepts=("she",), score=1)
    edit = add_cue(context, finding)[0]
    assert edit.with_cue.startswith("She lent me hers. ")
    assert edit.without_cue[0].startswith(f"{edit.placebos[0].capitalize()} lent me {edit.placebos[0]}'s. ")


def test_edit_is_restricted_to_its_field():
    assert FieldSelector(1).edit_all(f"one{FIELD_SEPARATOR}two", str.upper) == f"one{FIELD_SEPARATOR}TWO"
