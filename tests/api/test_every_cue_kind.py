"""Every step after the scan works for findings with and without an editor, in each shape of data."""

import numpy as np
import polars as pl
import pytest
from detectors import test_image_detectors as planted
from PIL import Image
from synthetic_reviews import DAYS, PRODUCTS, SENTIMENT_WORDS, BagOfWords

import bee_audit
from bee_audit.arrays import normalize_rows
from bee_audit.data import read_dataset
from bee_audit.detectors.image import objects
from bee_audit.models.entailment import EntailmentModel

TEXT_CUES = {
    "concept": lambda text, rng: text.replace("with a", "with a tablet and a"),
    "formatting": lambda text, rng: text.replace(" came", " (came)"),
    "templates": lambda text, rng: text.replace(". ", f". Order {rng.integers(99)} was sent by the north depot. ", 1),
    "typography": lambda text, rng: text.replace(" on ", "\u00a0on "),
    "affixes": lambda text, rng: " ".join(word + "zq" * (word in PRODUCTS) for word in text.split(" ")),
    "function-words": lambda text, rng: (
        f"{text} {rng.choice(['Perhaps', 'Maybe', 'Possibly', 'Probably', 'Arguably'])}"
    ),
    "label-copies": lambda text, rng: f"[good] {text}",
}
IMAGE_CUES = (planted.add_corner_mark, planted.add_noise, planted.add_ticks)


class ThumbnailEncoder:
    """A constant component stands for a subject, which every edit preserves."""

    name = "thumbnails"

    def embed(self, samples):
        thumbnails = [np.asarray(sample.open().resize((4, 4), Image.Resampling.BOX)).ravel() for sample in samples]
        return normalize_rows(np.pad(np.array(thumbnails) / 2550, [(0, 0), (1, 0)], constant_values=1))

    def embed_phrases(self, phrases):
        return normalize_rows([np.eye(49)[int(not phrase.rstrip(".").endswith(("good", "bad")))] for phrase in phrases])


def plant_cues(sample, label, cues, rng):
    for add_cue in cues:
        sample = add_cue(sample, rng) if rng.random() < (0.7 if label == "good" else 0.05) else sample
    return sample


def generate_text(label, rng):
    first, second = rng.choice(PRODUCTS, 2)
    text = f"The {first} came on {rng.choice(DAYS)} with a {second}. It is {rng.choice(SENTIMENT_WORDS[label])}."
    return plant_cues(text, label, TEXT_CUES.values(), rng) + "".join(
        f" {word}" for word in rng.choice(DAYS, rng.integers(25))
    )


def create_texts(rng, directory):
    labels = ["good", "bad"] * 150
    source = [plant_cues("shop", label, [lambda *_: "web"], rng) for label in labels]
    return pl.DataFrame({"text": [generate_text(label, rng) for label in labels], "label": labels, "source": source})


def create_pairs(rng, directory):
    table = create_texts(rng, directory)
    premises = [
        plant_cues(f"Nothing but {rng.choice(PRODUCTS)} number {row}.", label, [lambda *_, text=text: text], rng)
        for row, (text, label, _) in enumerate(table.rows())
    ]
    return pl.DataFrame({"premise": premises, "hypothesis": table["text"], "label": table["label"]})


def create_preferences(rng, directory):
    rows = [(f"Question {row}?", generate_text("good", rng), generate_text("bad", rng)) for row in range(150)]
    return pl.DataFrame(rows, ["prompt", "chosen", "rejected"], orient="row")


def create_images(rng, directory):
    labels, names = ["good", "bad"] * 50, []
    for row, label in enumerate(labels):
        names.append(str(directory / plant_cues(f"{row}.png", label, [lambda name, _: f"good-{name}"], rng)))
        plant_cues(planted.crop_photo(rng), label, IMAGE_CUES, rng).save(names[-1])
    return pl.DataFrame({"file_name": names, "label": labels})


@pytest.mark.parametrize(
    ("create_table", "editable", "uneditable"),
    [
        (create_texts, {*TEXT_CUES} - {"function-words"}, {"function-words", "metadata"}),
        (create_pairs, {"typography"}, {"field-relations"}),
        (create_preferences, {"typography", "templates"}, {"field-relations"}),
        (create_images, {"template", "acquisition"}, {"tick-marks", "label-copies"}),
    ],
)
def test_every_step_supports_every_finding(create_table, editable, uneditable, tmp_path, monkeypatch):
    monkeypatch.setattr(EntailmentModel, "__init__", lambda *args, **kwargs: None)
    monkeypatch.setattr(EntailmentModel, "compute_log_odds", lambda self, pairs: np.full(len(pairs), -9.0))
    monkeypatch.setattr(objects.RecurringObjectDetector, "find_cues", lambda *_: [])
    # Keeps the template, which has the same rows as its words.
    monkeypatch.setattr("bee_audit.scanning.selection.merge_groups", lambda scores, groups, *args, **kwargs: groups)
    table = create_table(np.random.default_rng(0), tmp_path)
    encoder = ThumbnailEncoder() if create_table is create_images else BagOfWords()
    metadata, sentiment_words = {"source"} & {*table.columns}, [*SENTIMENT_WORDS["good"], *SENTIMENT_WORDS["bad"]]
    audit = bee_audit.scan(table, encoder=encoder, metadata=list(metadata), drop=sentiment_words)
    findings = {finding.cues[0].detector: finding for finding in reversed(audit.findings)}
    assert editable | uneditable <= findings.keys()
    findings = {name: findings[name] for name in sorted(editable | uneditable)}
    ids = [finding.id for finding in findings.values()]

    audit.stress(findings=ids)
    assert audit.mitigate([findings[name].id for name in uneditable], method="erase").method == "erase"
    audit.mitigate(ids, method="erase")
    audit.save(tmp_path / "run")
    edited_ids = set(pl.read_csv(tmp_path / "run" / "stress.csv")["finding"])
    assert {findings[name].id for name in editable} <= edited_ids
    assert not {findings[name].id for name in uneditable} & edited_ids

    dataset, exported = read_dataset(table), read_dataset(tmp_path / "run" / "mitigation" / "augmented.csv")
    assert exported.fields == dataset.fields
    assert len(exported) > (~dataset.held_out).sum()
    for finding in findings.values():
        rows = audit.explain(finding.id).rows
        assert len(rows)
        sample = dataset.samples[finding.examples[0].row]
        prediction = audit.explain_prediction(sample)
        is_detectable = finding.cues[0].detector != "metadata"
        assert (finding.id in {each.finding.id for each in prediction.contributions}) == is_detectable
    assert audit.html()
