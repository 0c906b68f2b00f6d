import numpy as np
import polars as pl
import pytest
from synthetic_reviews import DAYS, FINDING_ID, PRODUCTS, SENTIMENT_WORDS, scan_texts

from bee_audit.mitigation import datasets, run_mitigation
from bee_audit.mitigation.counterfactuals import collect_counterfactuals, edit_training_rows
from bee_audit.mitigation.resampling import compute_class_shares, compute_repeat_counts
from bee_audit.report.terminal.console import render_to_text
from bee_audit.report.terminal.mitigation import render_mitigation


def notes_with(shares):
    """Twice as many bad notes as good, of which `shares` have each cue. No bad one has any."""
    rng, made = np.random.default_rng(0), {}
    while len(made) < 600:
        label = ("good", "bad", "bad")[len(made) % 3]
        things = [cue if label == "good" and rng.random() < p else rng.choice(PRODUCTS) for cue, p in shares.items()]
        text = f"Box {rng.integers(10**6)} came on {rng.choice(DAYS)} with a {' and a '.join(things)}."
        made.setdefault(f"{text} It is {rng.choice(SENTIMENT_WORDS[label])}.", label)
    context = scan_texts(list(made), list(made.values()))
    return context, [f.id for f in context.report.findings if shares.keys() & set(f.concepts)]


@pytest.mark.parametrize("seed", range(20))
def test_additions_and_removals_balance_any_cue(seed):
    rng = np.random.default_rng(seed)
    sizes, share = rng.integers(200, 600, rng.integers(2, 5)), rng.choice([0.05, 0.3, 0.9, 1])
    own = np.repeat(np.arange(len(sizes)), sizes)
    edited = np.repeat(np.arange(len(sizes)), rng.integers(40, 300, len(sizes)))
    labels, original = np.r_[own, edited], np.arange(len(own) + len(edited)) < len(own)
    traits = np.column_stack([np.r_[(own == 0) & (rng.random(len(own)) < share), edited != 0], ~original])
    rows = np.repeat(
        np.arange(len(labels)), original + compute_repeat_counts(traits, labels, original, np.array([1, 0.5]), rng)
    )
    assert np.ptp(compute_class_shares(traits[rows], labels[rows]), axis=0).max() < 0.01
    np.testing.assert_allclose(np.bincount(labels[rows]) / len(rows), sizes / sizes.sum(), atol=0.002)


@pytest.mark.parametrize("shares", [{"tablet": 0.15}, {"tablet": 1}, {"tablet": 1, "violin": 0.6, "ladder": 0.2}])
def test_exported_cues_and_edits_are_independent_of_class(shares):
    context, ids = notes_with(shares)
    run = run_mitigation(context, findings=ids, method="zero-shot")
    table, text = pl.read_csv(run.read_file("mitigation/augmented.csv")), pl.col("text")
    traits = [
        *(text.str.contains(f"(?i){cue}").alias(cue) for cue in shares),
        (text.str.count_matches(r"\.") > 2).alias("longer"),
        pl.col("edited"),
    ]
    by_class = table.group_by("label").agg(trait.mean() for trait in traits).drop("label").to_numpy()
    assert np.ptp(by_class, axis=0).max() < 0.05
    training_share = (context.dataset.labels[~context.dataset.held_out] == context.dataset.classes.index("good")).mean()
    assert (table["label"] == "good").mean() == pytest.approx(training_share, abs=0.005)
    assert f"The cue of {ids[0]} is in " in render_to_text(render_mitigation(run.report.mitigation))
    assert "mitigation/balanced.csv" not in run.file_names


def test_training_edits_balance_cue_or_note_is_added(context, monkeypatch):
    findings = [context.report.get_finding(FINDING_ID)]
    edits = edit_training_rows(context, findings)
    # As for images, which reuse the training edits.
    monkeypatch.setattr(datasets, "generate_text_counterfactuals", lambda *_: collect_counterfactuals(edits))
    made = datasets.build_augmentation(context, findings, edits)
    assert np.ptp(made.after) < 0.01
    assert not made.notes
    assert {copy.sample for copy in made.copies if copy.steps} <= {
        copy.sample for copy in collect_counterfactuals(edits)
    }

    edits = {FINDING_ID: [edit for edit in edits[FINDING_ID] if edit.direction == "add"]}
    one_way = datasets.build_augmentation(context, findings, edits)
    assert FINDING_ID in one_way.notes[0]
    assert "may learn the edits" in one_way.notes[1]
