"""Planted shortcuts in synthetic images, found by the real image encoder."""

import pytest
from shapes import draw_shapes

import bee_audit

pytestmark = pytest.mark.models


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return draw_shapes(tmp_path_factory.mktemp("shapes"))


def test_a_background_is_named(directory, tmp_path):
    audit = bee_audit.scan(directory, out=tmp_path)
    leading = [name for finding in audit.report.classes[0].findings[:2] for name in finding.concepts[:3]]
    assert any("check" in name or "chess" in name for name in leading)
    assert not any("circle" in name for name in leading)
    assert bee_audit.load(tmp_path).predict([directory / "triangle" / "5.png"], "zero-shot") == ["triangle"]


def test_captions_of_the_most_informative_images_add_concepts(directory, monkeypatch):
    from bee_audit.models.captioning import Captioner

    captioned = []

    def caption(self, images):
        captioned.extend(images)
        return ["a shape on a draughts grid"] * len(images)

    monkeypatch.setattr(Captioner, "caption_images", caption)
    audit = bee_audit.scan(directory, captioner="HuggingFaceTB/SmolVLM-256M-Instruct")
    assert len(captioned) == 32
    assert "draughts grid" in audit.concepts["concept"]
