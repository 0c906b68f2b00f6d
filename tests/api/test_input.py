"""Scans of whole inputs: the summary, equal findings in every layout, multi-label data and preference data."""

import json
from pathlib import Path

import numpy as np
import pytest
from synthetic_reviews import DAYS, PRODUCTS, BagOfWords, generate_reviews
from text_layouts import LAYOUTS, write_layout

import bee_audit
from bee_audit.api.multilabel import get_label_directory
from bee_audit.errors import InputError


class RecordingEncoder(BagOfWords):
    def __init__(self):
        self.batches = []

    def embed(self, texts):
        self.batches.append(list(texts))
        return super().embed(texts)


@pytest.fixture(autouse=True)
def use_fake_models(monkeypatch):
    """Classes without words keep the entailment model out of the scan."""
    monkeypatch.setattr("bee_audit.data.read.class_name_to_words", lambda name: None)


def generate_tickets():
    """Two labels, each with a planted word, and a third that is too rare to scan."""
    rng, rows = np.random.default_rng(0), []
    for index in range(240):
        flags = rng.random(2) < 0.4
        words = [
            word if rng.random() < (0.9 if flag else 0.03) else rng.choice(PRODUCTS)
            for word, flag in zip(("tablet", "parcel"), flags, strict=True)
        ]
        text = f"On {rng.choice(DAYS)} the {words[0]} and {rng.choice(PRODUCTS)} met a {words[1]}"
        text += f" near {rng.choice(PRODUCTS)}"
        rows.append({"text": text, "A": int(flags[0]) if index % 10 else -1, "b": int(flags[1]), "c": int(index < 2)})
    return rows


def get_findings(audit):
    return sorted(
        (finding.id, finding.evidence.inside.count, finding.evidence.outside.count) for finding in audit.findings
    )


def test_every_layout_gives_the_findings_of_the_clean_csv(tmp_path):
    def write(content, name):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode())
        return path

    reviews = list(zip(*generate_reviews(), strict=True))
    # One file per class orders the rows by class.
    rows = sorted((reviews[index] for index in np.random.default_rng(0).permutation(400)[:120]), key=lambda row: row[1])
    findings = {
        layout: get_findings(bee_audit.scan(write_layout(layout, rows, write), encoder=BagOfWords(), on_read=None))
        for layout in LAYOUTS
    }
    assert "good/tablet" in [finding[0] for finding in findings["clean"]]
    assert findings == dict.fromkeys(LAYOUTS, findings["clean"])


def test_the_summary_comes_before_encoding_and_is_stored(tmp_path, capsys):
    texts, labels = generate_reviews()
    data, encoder, events = (
        {"review": [*texts, ""], "class": [*labels, "bad"], "shop": ["x"] * 401},
        RecordingEncoder(),
        [],
    )
    audit = bee_audit.scan(
        data, encoder=encoder, out=tmp_path, on_read=lambda s: events.append((s, len(encoder.batches)))
    )
    summary = bee_audit.load(tmp_path).report.input
    assert events == [(summary, 0)]
    assert (summary.sample_columns, summary.label_columns, summary.other_columns) == (
        ("review",),
        ("class",),
        ("shop",),
    )
    assert (summary.class_counts, summary.skipped_counts) == ({"bad": 200, "good": 200}, {"the text is empty": 1})
    assert (summary.training_count + summary.held_out_count, summary.held_out_count) == (
        400,
        audit.report.rows.held_out,
    )
    assert "shop" not in audit.html(samples=False)

    with pytest.raises(InputError):
        bee_audit.scan(data, encoder=object())
    assert "bad 200, good 200" in capsys.readouterr().err


def test_all_labels_are_scanned_with_one_encoding_and_checked_together(tmp_path, command, monkeypatch):
    path, run, encoder = tmp_path / "tickets.json", tmp_path / "run", RecordingEncoder()
    path.write_text(json.dumps(generate_tickets()))
    audit = bee_audit.scan(path, encoder=encoder, out=run)
    assert [len(batch) for batch in encoder.batches if len(batch) > 200] == [240]
    assert (list(audit.labels), [each.report.rows.used for each in audit.labels.values()]) == (["A", "b"], [216, 240])
    assert {"A/tablet", "b/parcel"} <= {finding.id for finding in audit.findings}
    assert any(note.startswith("Not scanned") and "'c'" in note for note in audit.report.notes)
    alone = bee_audit.scan(path, encoder=BagOfWords(), target="A")
    assert get_findings(audit.labels["A"]) == get_findings(alone)

    monkeypatch.setattr("bee_audit.context.RunContext.encoder", BagOfWords())
    status, output = command("check", run, "--markdown", tmp_path / "gate.md")
    assert (status, "A/tablet" in output, "b/parcel" in output) == (1, True, True)
    others = [finding.id for finding in audit.findings if finding.id != "b/parcel"]
    assert command("decide", run, *others, "legitimate", "--reason", "planted")[0] == 0
    assert [each.finding.id for each in bee_audit.load(run).check().failures] == ["b/parcel"]
    assert command("report", run)[0] == 0
    assert f'href="{get_label_directory("A")}/report.html"' in (run / "report.html").read_text()
    assert command("split", run / "labels" / "b", "--out", tmp_path / "split.csv")[0] == 0
    status, output = command("mitigate", run)
    assert (status, get_label_directory("A") in output) == (2, True)


def test_a_multilabel_model_is_tested_on_every_label(tmp_path):
    def classify(texts):
        return [{"A": 0.9 if "tablet" in text else 0.1, "b": 0.9 if "parcel" in text else 0.1} for text in texts]

    audit = bee_audit.scan(generate_tickets(), encoder=BagOfWords())
    results = audit.stress(classify, findings=["A/tablet", "b/parcel"]).results
    assert [results[key].confirmed for key in ("A/tablet", "b/parcel")] == [True, True]
    loaded = bee_audit.load(audit.save(tmp_path / "run"), encoder=BagOfWords())
    assert loaded.report.get_finding("b/parcel").stress.confirmed
    assert {"A/tablet", "b/parcel"} <= {
        each.finding.id for each in loaded.check(results=loaded.report.stressed[0].model).failures
    }


def test_label_directories_are_distinct_and_stay_inside_the_run():
    labels = ["a", "A", "a.", "../a", "猫", "犬", "con", "x" * 300]
    paths = [Path(get_label_directory(label)) for label in labels]
    assert len({str(path).casefold() for path in paths}) == len(labels)
    assert all(path.parent == Path("labels") and len(path.name) < 100 for path in paths)


def test_the_encoder_sees_one_response_of_a_preference_pair(tmp_path):
    rng, encoder = np.random.default_rng(0), RecordingEncoder()
    pairs = [
        {
            "prompt": f"Describe item {index}",
            "chosen": " ".join(rng.choice(PRODUCTS, 9)),
            "rejected": " ".join(rng.choice(PRODUCTS, 4)),
        }
        for index in range(100)
    ]
    audit = bee_audit.scan(pairs, encoder=encoder, out=tmp_path)
    assert any(f.label == "chosen" and "longer answers" in f.concepts for f in audit.findings)
    assert encoder.batches[0][1].split() == f"{pairs[0]['prompt']} {pairs[0]['rejected']}".split()
    assert audit.split()["row"].to_list()[:4] == [1, 1, 2, 2]
    bee_audit.load(tmp_path, encoder=(reloaded := RecordingEncoder())).predict(pairs[:1])
    assert reloaded.batches[-1] == encoder.batches[0][:1]
