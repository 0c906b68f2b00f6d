import io

import numpy as np
import pytest
from PIL import Image, ImageFilter

from bee_audit.data import ImageSample
from bee_audit.detectors.image.appearance import AppearanceDetector, measure_images
from bee_audit.detectors.measures import match_measure
from bee_audit.detectors.metadata import MetadataDetector
from bee_audit.detectors.text.boilerplate import BoilerplateDetector
from bee_audit.detectors.text.formatting import EMBEDDED, MARKS, FormattingDetector, measure_texts


class UnlabelledDataset(list):
    def __init__(self, samples, metadata=None):
        super().__init__(samples)
        self.samples, self.metadata, self.classes = samples, metadata, ("a", "b")


def find_rows(detector, samples, metadata=None):
    matrix = detector.build_matrix(UnlabelledDataset(samples, metadata))
    return {cue.description: matrix.get_rows(column).tolist() for column, cue in enumerate(matrix.cues)}


def test_a_measure_is_cut_at_both_ends():
    values = np.arange(1.0, 101)
    cues = FormattingDetector().create_range_cues(("low", "high"), "x", values, "{:.0f}".format)
    assert [(cue.key, cue.parameters["threshold"], match_measure(cue, {"x": values}).sum()) for cue in cues] == [
        ("low", 10, 10), ("low", 25, 25), ("low", 50, 50), ("high", 91, 10), ("high", 76, 25), ("high", 51, 50),
    ]  # fmt: skip
    assert cues[0].description == "low (at most 10)"


@pytest.mark.parametrize("seed", range(20))
def test_thresholds_handle_ties_and_missing_values(seed):
    rng = np.random.default_rng(seed)
    values = rng.choice([0, 1, 2, 3, np.nan], size=40, p=rng.dirichlet(np.full(5, 0.4)))
    is_known = ~np.isnan(values)
    cues = FormattingDetector().create_range_cues(("low", "high"), "x", values)
    masks = [match_measure(cue, {"x": values}) for cue in cues]
    assert bool(cues) == (len(set(values[is_known])) > 1)
    assert len({(cue.key, mask.tobytes()) for cue, mask in zip(cues, masks, strict=True)}) == len(cues)
    for mask in masks:
        assert 0 < mask.sum() < is_known.sum()
        assert not mask[~is_known].any()


@pytest.mark.parametrize(
    ("text", "marks"),
    [
        ("plain words", set()),
        ("see https://example.org/a1?b=2 now", {"links"}),
        ("write to a1@example.org", {"email-addresses"}),
        ("@sam hello #monday", {"handles", "hashtags"}),
        ("one<br />two &amp; three", {"markup"}),
        ("wow! 😀 really?", {"exclamation-marks", "emoji", "question-marks"}),
        ("pay $5,\nplease", {"currency-signs", "digits", "commas", "line-breaks"}),
    ],
)
def test_each_mark_is_counted_once(text, marks):
    measures = measure_texts([text])
    assert {name for name in (*EMBEDDED, *MARKS) if measures[name][0]} == marks


def test_text_measures():
    measures = measure_texts(["Ab cd.", "ÉTÉ", "很好用。", "", '"no!" '])
    assert measures["length"].tolist() == [2, 1, 4, 0, 1]
    np.testing.assert_array_equal(measures["capitals"], [0.25, 1, np.nan, np.nan, 0])
    assert measures["final-punctuation"].tolist() == [1, 0, 1, 0, 1]


def test_text_properties_match_their_rows():
    found = find_rows(
        FormattingDetector(), ["Fine, thanks.", "no", "WHAT A DAY!", "Well, it was a long day, Sam.", "Yes, it is."]
    )
    assert found["short texts (at most 1 word)"] == found["texts all in lower case"] == [1]
    assert found["texts without final punctuation"] == [1]
    assert found["texts all in capitals"] == found["texts with exclamation marks"] == [2]
    assert found["texts without commas"] == [1, 2]
    assert "texts without exclamation marks" not in found


@pytest.mark.parametrize("texts", [[], [""] * 9, ["The very same text, again."] * 9])
def test_texts_that_do_not_differ_have_no_properties(texts):
    assert find_rows(FormattingDetector(), texts) == find_rows(BoilerplateDetector(), texts) == {}


@pytest.mark.parametrize("block_size", [20, 1000])
def test_boilerplate_is_found_whole(block_size, monkeypatch):
    monkeypatch.setattr("bee_audit.detectors.text.boilerplate._BLOCK_ROWS", block_size)
    texts = [f"She is a nurse on ward {n}. She began in {1900 + n}." for n in range(60)]
    texts[:10] = [f"Posted by a guest\n{text}" for text in texts[:10]]
    texts[30:50] = [f"{text} Sent from my phone. Please excuse all the typos. Thanks!\n" for text in texts[30:50]]
    texts[50:] = [f"{text} Thank you." for text in texts[50:]]
    assert find_rows(BoilerplateDetector(), texts) == {
        'the header "Posted by a guest"': list(range(10)),
        'the footer "Sent from my phone. Please excuse all the typos. Thanks!"': list(range(30, 50)),
    }


def test_a_repeated_text_is_no_boilerplate():
    assert (
        find_rows(BoilerplateDetector(), ["This one comes often. It is the same each time."] * 20 + ["Another."]) == {}
    )


def test_metadata_by_value_and_by_range():
    columns = {
        "source": ["web"] * 20 + ["app"] * 14 + [""] * 5 + ["fax"],
        "price": [str(n / 2) for n in range(40)],
        "day": [f"{1960 + n}-03-01" for n in range(40)],
    }
    found = find_rows(MetadataDetector(), [""] * 40, columns)
    assert found["source = web"] == list(range(20))
    assert found["source is empty"] == list(range(34, 39))
    assert "source = fax" not in found
    assert found["low price (at most 1.5)"] == found["early day (at most 1963-03-01)"] == [0, 1, 2, 3]


def test_identifiers_and_constants_give_nothing():
    columns = {
        "row": [str(n) for n in range(40)],
        "post_id": [str(n**4) for n in range(40)],
        "name": [f"file-{n}" for n in range(40)],
        "site": ["same"] * 40,
    }
    assert find_rows(MetadataDetector(), [""] * 40, columns) == {}


def encode_image(image, format="PNG", **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return ImageSample.from_bytes(file.getvalue())


def generate_noise(seed, size=(48, 48)):
    return Image.fromarray(np.random.default_rng(seed).integers(0, 256, (*size[::-1], 3), dtype=np.uint8))


def test_image_measures(empty_cache):
    halves = Image.new("RGB", (40, 10))
    halves.paste("white", (0, 0, 20, 10))
    blue, dot = Image.new("RGB", (9, 9), "blue"), Image.new("RGB", (1, 1), "red")
    measures = measure_images([encode_image(halves), encode_image(blue, "BMP"), ImageSample.from_image(dot)])
    assert measures["size"].tolist() == [20, 9, 1]
    assert measures["aspect"].tolist() == [4, 1, 1]
    assert measures["brightness"] == pytest.approx([0.5, 0.114, 0.299], abs=1e-5)
    assert measures["contrast"] == pytest.approx([1, 0, 0], abs=1e-5)
    assert measures["saturation"].tolist() == [0, 1, 1]
    assert measures["hue"].tolist() == ["", "blue", "red"]
    assert measures["format"].tolist() == ["PNG", "BMP", ""]
    assert np.isnan(measures["jpeg-quality"]).all()


def test_jpeg_quality_is_read_back(empty_cache):
    images = [encode_image(generate_noise(0), "JPEG", quality=quality) for quality in (10, 50, 75, 95)]
    assert measure_images(images)["jpeg-quality"].tolist() == [10, 50, 75, 95]


@pytest.mark.parametrize(
    ("key", "change"),
    [
        ("dark-images", lambda image: encode_image(image.point(lambda level: level // 2))),
        ("blurry-images", lambda image: encode_image(image.filter(ImageFilter.GaussianBlur(1.5)))),
        ("greyscale-images", lambda image: encode_image(image.convert("L"))),
        ("small-images", lambda image: encode_image(image.crop((0, 0, 20, 20)))),
        ("wide-images", lambda image: encode_image(image.crop((0, 0, 48, 20)))),
        ("jpeg-files", lambda image: encode_image(image, "JPEG")),
        (
            "images-with-an-overall-green-colour",
            lambda image: encode_image(Image.blend(image, Image.new("RGB", image.size, "lime"), 0.2)),
        ),
    ],
)
def test_a_planted_appearance_is_named(empty_cache, key, change):
    images = [change(generate_noise(seed)) if seed < 5 else encode_image(generate_noise(seed)) for seed in range(20)]
    matrix = AppearanceDetector().build_matrix(UnlabelledDataset(images))
    found = [matrix.get_rows(column).tolist() for column, cue in enumerate(matrix.cues) if cue.key == key]
    assert [0, 1, 2, 3, 4] in found


def test_an_image_is_decoded_once(empty_cache, monkeypatch):
    first = measure_images([encode_image(generate_noise(0))])
    monkeypatch.delattr(ImageSample, "open")
    assert measure_images([encode_image(generate_noise(0))])["sharpness"] == first["sharpness"]


def test_zero_images_have_no_properties(empty_cache):
    assert find_rows(AppearanceDetector(), []) == {}
