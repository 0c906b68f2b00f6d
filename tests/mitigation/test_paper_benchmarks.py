"""Small made-up files in the published layouts."""

import numpy as np
import polars as pl
import pytest
from synthetic_reviews import BagOfWords
from typer.testing import CliRunner

from bee_audit.cli import app
from bee_audit.errors import InputError
from bee_audit.mitigation.paper_benchmarks.comparison import compare_methods, score_predictions
from bee_audit.mitigation.paper_benchmarks.loaders import load_benchmark
from bee_audit.report.terminal.console import render_to_text
from bee_audit.report.terminal.mitigation import render_benchmark_results
from bee_audit.results import Settings

BIRDS = """img_id,img_filename,y,split,place,place_filename
1,001.Albatross/a.jpg,1,2,1,/o/ocean/1.jpg
2,001.Albatross/b.jpg,1,0,0,/b/bamboo_forest/2.jpg
3,009.Blackbird/c.jpg,0,1,0,/f/forest/broadleaf/3.jpg
"""
FACES = {
    "txt": (
        "2\r\nBald Blond_Hair Male \r\n000001.jpg -1  1 -1\r\n000002.jpg -1  1  1\r\n",
        "000001.jpg 0\n000002.jpg 2\n",
    ),
    "csv": (
        "image_id,Bald,Blond_Hair,Male\n000001.jpg,-1,1,-1\n000002.jpg,-1,1,1\n",
        "image_id,partition\n000002.jpg,2\n000001.jpg,0\n",
    ),
}
IDENTITIES = ("male", "female", "LGBTQ", "christian", "muslim", "other_religions", "black", "white")


@pytest.fixture
def comments(tmp_path):
    rng, rows = np.random.default_rng(0), []
    for row in range(900):
        toxic, named = row % 2, float(rng.random() < (0.2, 0.8)[row % 2])
        verdict = rng.choice([["civil", "kind", "fair"], ["rude", "vile", "nasty"]][toxic])
        shares = dict.fromkeys(IDENTITIES, 0.0) | {
            "male": named / 2,
            "identity_any": named,
            "toxicity": 0.4 + toxic / 10,
        }
        text = f"Number {row}: the {'men' if named else 'folks'} are {verdict}"
        rows.append({"id": row, "comment_text": text, "split": ("train", "val", "test")[row % 3], **shares})
    pl.DataFrame(rows).write_csv(tmp_path / "all_data_with_identities.csv")
    return load_benchmark("civilcomments", tmp_path)


def test_waterbirds(tmp_path):
    (tmp_path / "metadata.csv").write_text(BIRDS)
    birds = load_benchmark("waterbirds", tmp_path)
    assert birds.items[0] == str(tmp_path.resolve() / "001.Albatross" / "a.jpg")
    assert [birds.classes[label] for label in birds.labels] == ["waterbird", "waterbird", "landbird"]
    assert (birds.splits.tolist(), birds.aligned.tolist()) == ([2, 0, 1], [True, False, True])
    assert score_predictions(birds, np.arange(3), np.array(["waterbird", "landbird", "landbird"])) == (
        0,
        pytest.approx(2 / 3),
    )


@pytest.mark.parametrize("suffix", FACES)
def test_celeba(tmp_path, suffix):
    (tmp_path / "img_align_celeba").mkdir()
    for name, content in zip(("list_attr_celeba", "list_eval_partition"), FACES[suffix], strict=True):
        (tmp_path / f"{name}.{suffix}").write_bytes(content.encode())
    faces = load_benchmark("celeba", tmp_path)
    assert faces.items[1] == str(tmp_path.resolve() / "img_align_celeba" / "000002.jpg")
    assert (faces.labels.tolist(), faces.splits.tolist(), faces.aligned.tolist()) == ([1, 1], [0, 2], [True, False])


def test_civilcomments(comments):
    assert comments.labels[:4].tolist() == [0, 1, 0, 1]
    assert comments.attributes["male"].tolist() == [" men " in text for text in comments.items]
    assert (comments.aligned == (comments.attributes["male"] == comments.labels)).all()


def test_the_comparisons_run(comments):
    trials = compare_methods(
        comments, Settings(method="paper", drop=("rude", "vile", "nasty", "civil", "kind", "fair")), BagOfWords()
    )
    by_method = {trial.method: trial for trial in trials}
    assert list(by_method) == ["class names", "concept-aware prompts", "plain training", "regulariser"]
    assert by_method["regulariser"].worst_group > by_method["plain training"].worst_group
    assert "no counterexamples" in render_to_text(render_benchmark_results(trials))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "no metadata.csv"),
        ("a,b\n1,2\n", "not laid out"),
        (BIRDS.replace(",1,2,1,", ",7,2,1,"), "'y'"),
        (BIRDS, "cannot be read"),
    ],
)
def test_a_wrong_or_incomplete_copy_is_refused(tmp_path, content, message):
    if content:
        (tmp_path / "metadata.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        CliRunner().invoke(app, ["paper", "waterbirds", str(tmp_path)], catch_exceptions=False)
