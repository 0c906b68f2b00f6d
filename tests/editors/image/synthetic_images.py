"""Synthetic images of flat colours, and an encoder with one concept per colour, so that edits have known results."""

import zlib
from types import SimpleNamespace

import numpy as np
from PIL import Image, ImageDraw

from bee_audit.arrays import normalize_rows
from bee_audit.data import ImageSample
from bee_audit.detectors.image.appearance import AppearanceDetector, measure_images
from bee_audit.results import Finding

COLOURS = {
    "sea": (30, 70, 200),
    "forest": (30, 140, 50),
    "desert": (200, 170, 120),
    "apple": (220, 30, 30),
    "plum": (160, 30, 180),
    "ball": (250, 240, 20),
    "logo": (20, 240, 240),
}
WIDTH = 48
CLASSES = ("apple", "plum")


def classify_pixel_colours(sample):
    """[rows, columns, colours]: which colour each pixel is nearest to in hue."""
    pixels = np.asarray(sample.open().resize((72, 72), Image.Resampling.NEAREST))
    return np.eye(len(COLOURS))[(normalize_rows(pixels) @ normalize_rows(list(COLOURS.values())).T).argmax(axis=-1)]


def compute_colour_share(sample, name):
    return classify_pixel_colours(sample)[..., list(COLOURS).index(name)].mean()


def compute_patch_features(samples):
    grids = np.stack([classify_pixel_colours(sample).reshape(18, 4, 18, 4, -1).mean(axis=(1, 3)) for sample in samples])
    return normalize_rows(np.pad(grids, [(0, 0)] * 3 + [(0, WIDTH - len(COLOURS))]))


class ColourEncoder:
    name = "colours"

    def embed(self, samples):
        shares = np.stack([classify_pixel_colours(sample).mean(axis=(0, 1)) for sample in samples])
        return normalize_rows(np.pad(np.minimum(shares, 0.04) + 0.02 * shares, [(0, 0), (0, WIDTH - len(COLOURS))]))

    def embed_phrases(self, phrases):
        return normalize_rows([self._embed_phrase(phrase) for phrase in phrases])

    def _embed_phrase(self, phrase):
        known = [phrase.rstrip(".").split()[-1] == name for name in COLOURS]
        if any(known):
            return np.pad(np.array(known, float), (0, WIDTH - len(COLOURS)))
        vector = np.random.default_rng(zlib.crc32(phrase.encode())).normal(size=WIDTH)
        vector[: len(COLOURS)] *= 0.3 if phrase.endswith(".") else 0
        return vector

    embed_patches = staticmethod(compute_patch_features)


def draw_image(rng, subject, ground, *, ball=False, logo=False, side=256):
    image = Image.new("RGB", (256, 256), COLOURS[ground])
    draw = ImageDraw.Draw(image)
    draw.circle(rng.integers(115, 160, 2).tolist(), 42, COLOURS[subject])
    if ball:
        draw.circle((int(rng.integers(40, 210)), 38), 30, COLOURS["ball"])
    grain = rng.uniform(0.7, 1) * rng.uniform(0.9, 1, (256, 256, 1))
    image = Image.fromarray((np.asarray(image) * grain).astype(np.uint8))
    if logo:
        image.paste(COLOURS["logo"], (10, 205, 60, 245))
    return ImageSample.from_image(image.resize((side, side)))


def make_image_context(first=None, second=None):
    """Twenty apples, drawn with `first`, and twenty plums, with `second`. The last four of each are held out."""
    rng, encoder = np.random.default_rng(0), ColourEncoder()
    samples = [
        draw_image(rng, subject, **{"ground": ("forest", "desert")[index % 2], **(options or {})})
        for subject, options in zip(CLASSES, (first, second), strict=True)
        for index in range(20)
    ]
    dataset = SimpleNamespace(
        samples=samples,
        labels=np.repeat([0, 1], 20),
        classes=CLASSES,
        class_words=CLASSES,
        held_out=np.arange(40) % 20 >= 16,
        original=np.arange(40),
    )

    def detect_cue(finding, samples):
        is_measured = finding.cues[0].parameters["measure"] in measure_images([])
        return AppearanceDetector().detect_any(finding.cues, samples) if is_measured else np.zeros(len(samples), bool)

    return SimpleNamespace(
        dataset=dataset,
        encoder=encoder,
        embeddings=encoder.embed(samples),
        concept_detector=SimpleNamespace(create_prompts=lambda label: [label], embed_concepts=encoder.embed_phrases),
        editors=(),
        detectors={},
        detect_cue=detect_cue,
        get_match_mask=lambda finding: detect_cue(finding, samples),
    )


def make_finding(concept, visual_kind=None, cue=None):
    kind = "property" if cue else "concept"
    return Finding(
        id=f"apple/{concept}", label="apple", kind=kind, concepts=(concept,), score=1, visual_kind=visual_kind, cue=cue
    )


APPLES, PLUMS = np.arange(16, 20), np.arange(36, 40)
