"""Mistakes that must not pass the gate or disclose data, through the public API."""

import numpy as np
import polars as pl
import pytest
from synthetic_reviews import PRODUCTS, BagOfWords, classify_by_sentiment

import bee_audit
from bee_audit import InputError
from bee_audit.stress.recording import refile_finding

LABELS = ["LABEL_0", "LABEL_1"] * 150


def generate_texts(suffix="", seed=0):
    """Texts of one length. `suffix` is appended to 70% of those of LABEL_1."""
    rng = np.random.default_rng(seed)
    return [
        "The {} and the {} came with a {} and a {}".format(*rng.choice(PRODUCTS, 4))
        + suffix * (label == "LABEL_1" and rng.random() < 0.7)
        for label in LABELS
    ]


def scan_data(*arguments, encoder=None, **options):
    return bee_audit.scan(*arguments, encoder=encoder or BagOfWords(), on_read=None, **options)


def render_shareable_outputs(audit):
    gate = audit.check()
    return (audit.html(samples=False) + gate.markdown() + gate.junit()).lower()


@pytest.mark.parametrize("has_checksum", [True, False])
def test_check_refuses_a_run_whose_data_has_changed(tmp_path, monkeypatch, has_checksum):
    if not has_checksum:
        monkeypatch.setattr("bee_audit.api.scanning.compute_source_checksum", lambda source: None)
    path = tmp_path / "data.csv"
    pl.DataFrame({"text": generate_texts(), "label": LABELS}).write_csv(path)
    scan_data(path, out=tmp_path / "run")
    assert bee_audit.load(tmp_path / "run").check()
    pl.DataFrame({"text": generate_texts(" tablet"), "label": LABELS}).write_csv(path)
    with pytest.raises(InputError, match="has changed"):
        bee_audit.load(tmp_path / "run").check()
    path.unlink()
    assert bee_audit.load(tmp_path / "run").check()


def test_check_refuses_a_label_run_of_other_data(tmp_path):
    columns = {"L1": [0, 1] * 150, "L2": [0, 0, 1, 1] * 75, "L3": [1] + [0] * 299}
    audit = scan_data(pl.DataFrame({"text": generate_texts(" tablet"), **columns}), out=tmp_path / "run")
    assert not audit.check()
    assert "<p>" in audit.html(samples=False)  # the note that L3 was not scanned
    scan_data(generate_texts(), LABELS, out=next(tmp_path.glob("run/labels/l1*")))
    with pytest.raises(InputError, match="other data"):
        bee_audit.load(tmp_path / "run").check()


def test_a_scan_without_power_fails():
    gate = scan_data(generate_texts(" tablet")[:10], LABELS[:10]).check()
    assert not gate and not gate.failures
    assert "too few distinct rows" in gate.markdown() and "<failure" in gate.junit()


def test_a_phrase_and_the_length_that_it_adds_are_not_both_dropped():
    audit = scan_data(generate_texts(" via my old tablet today"), LABELS)
    assert any("tablet" in concept for finding in audit.findings for concept in finding.concepts)


def test_a_decision_does_not_accept_the_unnamed_pattern_of_other_data(tmp_path):
    def scan_with_pattern(seed):
        texts, rng = generate_texts(seed=seed), np.random.default_rng(seed)
        has_pattern = dict(zip(texts, rng.random(300) < np.tile([0.15, 0.8], 150), strict=True))

        class PatternEncoder(BagOfWords):
            def embed(self, samples):
                vectors = super().embed(samples)
                vectors[:, seed] += [has_pattern.get(sample, 0) for sample in samples]
                return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

        return scan_data(texts, LABELS, encoder=PatternEncoder(), out=tmp_path / "run")

    first = scan_with_pattern(0)
    first.decide([finding.id for finding in first.findings], "legitimate", "Intended.")
    assert scan_with_pattern(0).check()
    assert [entry.finding.kind for entry in scan_with_pattern(1).check().failures] == ["pattern"]


def test_data_thresholds_do_not_pass_a_user_concept(audit):
    def classify_by_phone(texts):
        return ["good" if "phone" in text else classify_by_sentiment([text])[0] for text in texts]

    audit.stress(classify_by_phone, concepts=["sent from my phone"])
    gate = audit.check(classify_by_phone, min_score=0.01, min_share=0.01)
    assert audit.report.asked[0].id in [entry.finding.id for entry in gate.failures]


def test_a_user_model_does_not_replace_the_results_of_the_probe(audit):
    assert audit.stress(classify_by_sentiment, name="probe").model == "probe (user)"


def test_a_refiled_property_keeps_its_cue(audit):
    audit.stress(classify_by_sentiment, concepts=["long texts"])
    [finding] = audit.report.asked
    assert refile_finding(audit.report, finding, "other")[0].asked[0].cues == finding.cues


def test_the_paper_method_refuses_detectors():
    with pytest.raises(InputError, match="detectors"):
        scan_data(generate_texts(), LABELS, method="paper", detectors=[str.isupper])


def test_the_description_of_a_user_cue_is_withheld():
    class SignatureDetector(bee_audit.Detector):
        name = "signatures"

        def find_cues(self, dataset):
            return [bee_audit.Cue(detector=self.name, key="quixby", description="signed by Quixby")]

        def detect_cue(self, cue, samples):
            return np.array([sample.endswith(" qb") for sample in samples])

    audit = scan_data(generate_texts(" qb"), LABELS, detectors=[SignatureDetector()])
    assert "LABEL_1/quixby" in [finding.id for finding in audit.findings]
    assert "quixby" not in render_shareable_outputs(audit)


def test_a_column_name_in_a_description_is_withheld():
    texts = generate_texts(" via my old tablet today")
    frame = pl.DataFrame({"text": generate_texts(seed=1), "Quixby_reply": texts, "label": LABELS})
    audit = scan_data(frame, text_column=["text", "Quixby_reply"], drop=["via", "my", "old", "tablet", "today"])
    assert any("Quixby_reply" in finding.name for finding in audit.findings)
    assert "quixby" not in render_shareable_outputs(audit)
