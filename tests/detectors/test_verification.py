"""Verification of visual names, through a scan with an encoder whose patches show known concepts."""

import zlib

import numpy as np
import polars as pl
import pytest
from PIL import Image

import bee_audit
from bee_audit.arrays import normalize_rows
from bee_audit.detectors.image.verification import PatchScores, sample_class_rows, score_patches
from bee_audit.detectors.registry import DETECTORS
from bee_audit.language.visual_vocabulary import load_vocabulary
from bee_audit.scanning.class_filter import ClassFilter

WIDTH, CLASS_SIZE = 256, 24


def embed_words(*words):
    return normalize_rows(sum(np.random.default_rng(zlib.crc32(w.encode())).normal(size=WIDTH) for w in words))


def get_index(image):
    return image.open().getpixel((0, 0))[0]


class SceneEncoder:
    """An image's red value is its index. Racing images resemble a beetle and a lamp; every image shows a lamp."""

    name = "scene-encoder"

    def __init__(self):
        self.patch_call_count = 0

    def embed_phrases(self, phrases):
        subjects = [next((n for n in ("racing", "chess") if n in phrase), phrase) for phrase in phrases]
        return np.array([embed_words(subject.removeprefix("a photo of ").rstrip(".")) for subject in subjects])

    def embed(self, images):
        contents = ("racing", "car", "asphalt", "beetle", "lamp"), ("chess", "table")
        return np.array([embed_words(*contents[index // CLASS_SIZE], str(index)) for index in map(get_index, images)])

    def embed_patches(self, images):
        self.patch_call_count += 1
        racing = [embed_words("racing", "car"), embed_words("racing", "asphalt"), embed_words("lamp")]
        chess = [embed_words("chess"), embed_words("table"), embed_words("lamp")]
        return np.array([[(racing, chess)[get_index(image) // CLASS_SIZE]] * 3 for image in images])


class NoisePatchEncoder(SceneEncoder):
    def embed_patches(self, images):
        return normalize_rows(np.random.default_rng(0).normal(size=(len(images), 3, 3, WIDTH)))


class WeakClassNameEncoder(SceneEncoder):
    """The class name is below `patch_class_z` on every patch. `has_scenes` sets the similarity to all scene names."""

    def __init__(self, has_scenes):
        self.scene_weight = 0.15 if has_scenes else -0.5

    def embed_phrases(self, phrases):
        scenes = {concept.prompt for concept in load_vocabulary() if concept.kind in ("place", "weather", "light")}
        is_scene = np.array([[phrase in scenes] for phrase in phrases])
        return normalize_rows(super().embed_phrases(phrases) + 0.25 * is_scene * embed_words("scene offset"))

    def embed(self, images):
        return normalize_rows(super().embed(images) + self.scene_weight * embed_words("scene offset"))

    def embed_patches(self, images):
        racing = [embed_words("car"), embed_words("asphalt"), embed_words("lamp")]
        chess = [embed_words("chess"), embed_words("table"), embed_words("lamp")]
        class_vector = embed_words("racing")
        racing = [
            patch - (patch @ class_vector - target) * class_vector
            for patch, target in zip(racing, (0.15, 0, 0), strict=True)
        ]
        return np.array([[(racing, chess)[get_index(image) // CLASS_SIZE]] * 3 for image in images])


@pytest.fixture
def scan_images(monkeypatch, empty_cache, tmp_path):
    monkeypatch.setitem(DETECTORS, "image", [])
    monkeypatch.setattr(ClassFilter, "_query_model", lambda *_: [])
    monkeypatch.setattr("bee_audit.scanning.pipeline.evaluate_parts", lambda *_: ())
    rng = np.random.default_rng(0)
    images = [Image.fromarray(rng.integers(256, size=(16, 16, 3), dtype=np.uint8)) for _ in range(2 * CLASS_SIZE)]
    for index, image in enumerate(images):
        image.putpixel((0, 0), (index, 0, 0))

    def run_scan(encoder, **options):
        labels = ["racing"] * CLASS_SIZE + ["chess"] * CLASS_SIZE
        audit = bee_audit.scan(images, labels, encoder=encoder, out=tmp_path / "run", **options)
        [racing] = [result for result in audit.report.classes if result.name == "racing"]
        concepts = pl.read_csv(tmp_path / "run" / "concepts.csv").filter(pl.col("class") == "racing")
        reported = {concept for finding in racing.findings for concept in finding.concepts}
        return reported, dict(concepts.select("concept", "dropped").iter_rows()), racing

    return run_scan


def test_scan_reports_only_verified_names_outside_the_subject(scan_images):
    encoder = SceneEncoder()
    reported, reasons, racing = scan_images(encoder)
    assert reported == {"asphalt"}
    assert reasons["beetle"] == "not verified on its matching images"
    assert reasons["lamp"] == "the images of other classes show it too"
    assert [(entry.concept, entry.reason) for entry in racing.legitimate] == [("car", reasons["car"])]

    call_count = encoder.patch_call_count
    assert scan_images(encoder, keep=["beetle"])[0] == {"asphalt", "beetle"}
    assert encoder.patch_call_count == call_count


@pytest.mark.parametrize(("has_scenes", "expected"), [(True, {"asphalt", "car"}), (False, {"asphalt"})])
def test_weak_class_name_identifies_only_an_isolated_subject(scan_images, has_scenes, expected):
    reported, _, racing = scan_images(WeakClassNameEncoder(has_scenes))
    assert reported == expected
    assert {entry.concept for entry in racing.legitimate} == {"asphalt", "car"} - expected


def test_relative_class_scores_match_known_values():
    class_scores = np.array([[0.0, 1, 3], [0, 0, 0]])
    relative_scores = PatchScores(class_scores, class_scores, class_scores).normalize_class_scores()
    np.testing.assert_allclose(relative_scores, [[-0.5, 0, 1], [0, 0, 0]], atol=1e-6)


def test_uninformative_patches_reject_no_name(scan_images):
    assert scan_images(NoisePatchEncoder())[0] >= {"asphalt", "beetle"}


def test_patch_scores_match_known_values():
    # One match among 5 names has a z-score of 2, and the others -0.5.
    concepts = np.eye(5)
    concept, rival, class_name = score_patches(concepts[[0, 0, 0, 1]], concepts, concepts[1])
    np.testing.assert_allclose(concept[:3], [2, 1 / 3, -0.5], atol=1e-6)
    np.testing.assert_allclose(rival, 2, atol=1e-6)
    np.testing.assert_allclose(class_name[:2], [-0.5, 1 / 3], atol=1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_sample_covers_a_rare_concept(seed):
    matches = np.zeros((500, 2), bool)
    matches[np.random.default_rng(seed).choice(500, 5, replace=False), 1] = True
    indices, random_count = sample_class_rows(matches, 12)
    assert random_count == 8
    assert len(set(indices)) == len(indices) <= 12
    assert matches[indices, 1].sum() == 3
