"""Secrets planted in the data reach no shareable output, after any step."""

import html
import re

import numpy as np
import polars as pl
import pytest
from synthetic_reviews import PRODUCTS, SENTIMENT_WORDS, BagOfWords

import bee_audit
from bee_audit.arrays import normalize_rows
from bee_audit.results import Note

# None of these words is in the page's own text, style sheet or script.
DICTIONARY_NAMES = ("Rose Baker", "Hazel Potter", "Daisy Mason", "Holly Carpenter")


class NarrowEncoder(BagOfWords):
    """64 dimensions keep the many probe fits of `mitigate` fast."""

    def embed(self, texts):
        return normalize_rows(super().embed(texts).reshape(len(texts), 8, 64).sum(axis=1))

    embed_phrases = embed


def create_token(rng):
    return "".join(rng.choice(list("bdfgkmpvz")) + rng.choice(list("aeiou")) for _ in range(5))


def create_secrets(rng):
    names = ("surname", "mailbox", "handle", "header", "footer", "site", "column", "file", "row", "model", "reason")
    secrets = {name: create_token(rng) for name in names}
    return secrets | {"name": str(rng.choice(DICTIONARY_NAMES)), "phone": str(rng.integers(10**9, 10**10))}


def create_rows(rng, secrets, lowercase):
    """Each planted phrase has its own class, so that it leads a finding."""
    phrases = {
        "good": "{} Ask {name} about it.",
        "bad": "{} Ring {phone} or {surname} today.",
        "fair": "Sent for the {header} office only. {} Write to {mailbox}@example.com or @{handle}.",
        "poor": "{} This is the property of {footer} and no other.",
    }
    rows = []
    for index in range(240):
        label = list(phrases)[index % 4]
        things = rng.choice(PRODUCTS, 3)
        extra = "tablet" if label == "good" and rng.random() < 0.7 else things[2]
        text = f"The {things[0]} and the {things[1]} came with a {extra}. It is {SENTIMENT_WORDS['good'][index % 2]}."
        text = phrases[label].format(text, **secrets) if rng.random() < 0.7 else text
        site = secrets["site"] if label == "poor" and rng.random() < 0.8 else "shop"
        rows.append((f"{secrets['row']}{index}", text.lower() if lowercase else text, label, site))
    rows += [(f"{secrets['row']}-copy", rows[0][1], "bad", "shop"), (f"{secrets['row']}-empty", "", "bad", "shop")]
    return pl.DataFrame(rows, schema=["id", "text", "label", secrets["column"]], orient="row")


def get_shareable_outputs(audit, gate):
    return {"page": html.unescape(audit.html(samples=False)), "markdown": gate.markdown(), "junit": gate.junit()}


@pytest.mark.parametrize(("seed", "lowercase"), [(0, False), (1, True)])
def test_no_planted_secret_is_in_a_shareable_output(seed, lowercase, tmp_path, monkeypatch):
    monkeypatch.setattr("bee_audit.models.entailment.EntailmentModel.__init__", lambda *_, **__: None)
    monkeypatch.setattr(
        "bee_audit.models.entailment.EntailmentModel.compute_log_odds", lambda _, pairs: np.full(len(pairs), -9.0)
    )
    rng = np.random.default_rng(seed)
    secrets = create_secrets(rng)
    data_path, run_directory = tmp_path / f"{secrets['file']}.csv", tmp_path / secrets["file"]
    create_rows(rng, secrets, lowercase).write_csv(data_path)
    pattern = re.compile("|".join(rf"\b{word}" for secret in secrets.values() for word in secret.lower().split()))

    audit = bee_audit.scan(data_path, encoder=NarrowEncoder(), id_column="id", metadata=[secrets["column"]])
    audit.save(run_directory)
    assert sum(bool(pattern.search(found.id)) for found in audit.findings) >= 3
    outputs = [get_shareable_outputs(audit, audit.check())]

    def classify(texts):
        return ["bad" if secrets["phone"] in text else "good" if "tablet" in text else "fair" for text in texts]

    audit.stress(classify, concepts=[secrets["name"]], name=secrets["model"])
    audit.mitigate([found.id for found in audit.findings[:2]], method="erase")
    redacted_id = re.search(r"\w+/withheld-\w+", outputs[0]["markdown"])[0]
    audit.decide(redacted_id, "legitimate", f"Agreed with {secrets['reason']}.")
    assert audit.report.get_finding(redacted_id).decision == "legitimate"
    audit.save()
    audit = bee_audit.load(run_directory, encoder=NarrowEncoder())
    outputs += [get_shareable_outputs(audit, gate) for gate in (audit.check(), audit.check(results=secrets["model"]))]

    assert set(pattern.findall(audit.html().lower())) >= {secrets[name] for name in ("phone", "footer", "site", "row")}
    assert audit.report.notes
    assert all(isinstance(note, Note) for note in (*audit.report.notes, *audit.report.mitigation.notes))
    for name, output in (item for formats in outputs for item in formats.items()):
        assert not pattern.findall(output.lower()), name
        assert "tablet" in output, name
        assert all(note.shareable in output for note in audit.report.notes), name
        assert name == "page" or "A message is withheld" not in output, name
