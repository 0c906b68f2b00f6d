"""User-supplied detectors and editors, named properties, and selection with other thresholds."""

import pytest
from synthetic_reviews import BagOfWords, generate_reviews

import bee_audit


def has_marker(text):
    return "§" in text


class MarkerEditor:
    def supports_cue(self, cue):
        return cue.detector == "has_marker"

    def add_cue(self, cue, samples):
        return [f"{text} §" for text in samples]

    def remove_cue(self, cue, samples):
        return [text.replace(" §", "") for text in samples]


def classify_by_marker(texts):
    return ["1" if has_marker(text) else "0" for text in texts]


@pytest.fixture(scope="module")
def audit():
    texts, labels = generate_reviews()
    texts = [text + " §" * (labels[row] == "good" and row % 7 > 0) for row, text in enumerate(texts)]
    codes = [int(label == "good") for label in labels]
    return bee_audit.scan(texts, codes, encoder=BagOfWords(), detectors=[has_marker], editors=[MarkerEditor()])


def test_a_function_is_a_cue_like_any_other(audit):
    assert audit.report.get_finding("1/has-marker").evidence.outside.count == 0
    assert audit.stress(classify_by_marker, findings=["1/has-marker"]).results["1/has-marker"].effect == 1


def test_a_saved_run_keeps_the_rows_and_asks_for_the_function(audit, tmp_path):
    audit.save(tmp_path / "run")
    assert bee_audit.load(tmp_path / "run").rows("1/has-marker").equals(audit.rows("1/has-marker"))
    with pytest.raises(bee_audit.InputError, match="has_marker"):
        bee_audit.load(tmp_path / "run", encoder=BagOfWords()).explain_prediction("A lamp §")


def test_a_lambda_cannot_name_a_cue():
    with pytest.raises(bee_audit.InputError, match="def"):
        bee_audit.scan(*generate_reviews(), encoder=BagOfWords(), detectors=[lambda text: True])


@pytest.mark.parametrize(
    ("name", "predicate"),
    [("long texts", lambda text: len(text.split()) > 16), ("Text with emoji", lambda text: not text.isascii())],
)
def test_the_name_of_a_property_requests_that_property(name, predicate):
    texts, labels = generate_reviews()
    texts = [text + " So it goes." * (row % 3 == 0) for row, text in enumerate(texts)]
    audit = bee_audit.scan(texts, [int(label == "good") for label in labels], encoder=BagOfWords())
    results = audit.stress(lambda batch: [str(int(predicate(text))) for text in batch], concepts=[name]).results
    [asked] = audit.report.asked
    assert (asked.kind, results[asked.id].confirmed) == ("property", True)


def test_reselection_equals_a_scan_with_those_thresholds(audit):
    texts, labels = audit.split()["text"].to_list(), audit.split()["class"].to_list()
    scanned = bee_audit.scan(
        texts, labels, encoder=BagOfWords(), detectors=[has_marker], thresholds={"significance_level": 1e-60}
    )
    reselected = audit.reselect(significance_level=1e-60)
    assert reselected.report.classes == scanned.report.classes
    assert 0 < len(reselected.findings) < len(audit.findings)
    assert reselected.concepts.equals(scanned.concepts)


@pytest.mark.parametrize(("thresholds", "message"), [({"min_gap": 0.01}, "new scan"), ({"typo": 1}, "typo")])
def test_reselection_refuses_what_it_cannot_apply(audit, thresholds, message):
    with pytest.raises(bee_audit.InputError, match=message):
        audit.reselect(**thresholds)
