import numpy as np
import pytest
from editors.image.synthetic_images import (
    APPLES,
    COLOURS,
    PLUMS,
    compute_colour_share,
    make_finding,
    make_image_context,
)

from bee_audit.data import ImageSample
from bee_audit.detectors.image.appearance import measure_images
from bee_audit.editors.image import ImageEditor, locate_cue_regions
from bee_audit.editors.image.validation import EditValidator
from bee_audit.editors.protocol import UntestableError

pytestmark = pytest.mark.usefixtures("toy_shapes")


def make_rng(seed=0):
    return np.random.default_rng(seed)


@pytest.fixture(scope="module")
def sea_background():
    context = make_image_context({"ground": "sea"})
    return context, ImageEditor(context)


@pytest.mark.parametrize("kind", ["place", None])
def test_background_edit_copies_no_donor_subject(sea_background, kind):
    context, editor = sea_background
    edits = editor.add_to_rows(make_finding("sea", kind), PLUMS, make_rng(), placebos=2)
    assert [edit.row for edit in edits] == PLUMS.tolist()
    for edit in edits:
        assert compute_colour_share(edit.with_cue, "sea") > 0.85
        assert len(edit.without_cue) == len(set(edit.placebos)) == 2
        assert all(compute_colour_share(control, "sea") < 0.01 for control in edit.without_cue)
        for sample in (edit.with_cue, *edit.without_cue):
            assert sample.format == "JPEG"
            assert compute_colour_share(sample, "apple") < 0.001
            assert compute_colour_share(sample, "plum") == pytest.approx(
                compute_colour_share(context.dataset.samples[edit.row], "plum"), rel=0.2
            )


def test_removal_keeps_the_subject_and_pairs_it_with_the_original(sea_background):
    context, editor = sea_background
    edits = editor.remove_from_rows(make_finding("sea", "place"), APPLES, make_rng())
    assert len(edits) == len(APPLES)
    for edit in edits:
        [without] = edit.without_cue
        assert edit.with_cue is context.dataset.samples[edit.row]
        assert (
            compute_colour_share(without, "sea") < 0.01
            and compute_colour_share(without, "plum") < 0.005
            and compute_colour_share(without, "apple") > 0.06
        )


def test_another_seed_gives_other_backgrounds_but_the_same_placebos(sea_background):
    first, again, other = (
        sea_background[1].add_to_rows(make_finding("sea", "place"), PLUMS, make_rng(s), placebos=1) for s in (0, 0, 1)
    )
    cues = [[edit.with_cue.digest for edit in edits] for edits in (first, again, other)]
    assert cues[0] == cues[1] != cues[2]
    assert [edit.without_cue[0].digest for edit in first] == [edit.without_cue[0].digest for edit in other]


def test_held_out_images_are_not_donors():
    context = make_image_context({"ground": "sea"})
    context.dataset.held_out = context.dataset.labels == 0
    with pytest.raises(UntestableError):
        ImageEditor(context).add_to_rows(make_finding("sea", "place"), PLUMS, make_rng(), placebos=1)


@pytest.mark.parametrize(("concept", "reason"), [("ball", "--inpainter"), ("apple", "apart from their subject")])
def test_concept_absent_from_backgrounds_is_untestable(sea_background, concept, reason):
    with pytest.raises(UntestableError, match=reason):
        sea_background[1].add_to_rows(make_finding(concept, "object"), PLUMS, make_rng(), placebos=1)


@pytest.mark.parametrize(("concept", "kind"), [("ball", "object"), ("logo", "overlay")])
def test_object_edit_preserves_background(concept, kind):
    context = make_image_context({"ground": "sea", concept: True})
    editor, finding = ImageEditor(context), make_finding(concept, kind)
    added, removed = (
        editor.add_to_rows(finding, PLUMS, make_rng(), placebos=2),
        editor.remove_from_rows(finding, APPLES, make_rng()),
    )
    assert len(added) >= 3 and len(removed) == len(APPLES)
    for edit in added + removed:
        assert (
            compute_colour_share(edit.with_cue, concept) > 0.025
            and compute_colour_share(edit.without_cue[0], concept) < 0.005
        )
    assert all(
        compute_colour_share(edit.with_cue, "sea") < 0.01 and compute_colour_share(edit.with_cue, "plum") > 0.07
        for edit in added
    )
    assert all(compute_colour_share(edit.without_cue[0], "sea") > 0.85 for edit in removed)


def test_watermark_is_copied_to_same_position():
    editor = ImageEditor(make_image_context({"ground": "sea", "logo": True}))
    edits = editor.add_to_rows(make_finding("logo", "overlay"), PLUMS, make_rng(), placebos=0)
    marks = np.array([edit.with_cue.open().getpixel((35, 225)) for edit in edits])
    assert marks == pytest.approx(np.tile(COLOURS["logo"], (4, 1)), abs=8)


def test_bounding_boxes_cover_the_cue():
    context = make_image_context({"ball": True, "logo": True})
    apple, plum = context.dataset.samples[16], context.dataset.samples[36]
    ball, nothing = locate_cue_regions(context, make_finding("ball", "object"), [apple, plum])
    assert (ball[1], ball[3]) == pytest.approx((8 / 256, 68 / 256), abs=0.03) and nothing is None
    [logo] = locate_cue_regions(context, make_finding("logo", "overlay"), [apple])
    assert logo == pytest.approx(np.array([10, 205, 60, 245]) / 256, abs=0.03)
    assert locate_cue_regions(context, make_finding("forest", "place"), [apple]) == [None]


def test_subject_check_is_independent_of_class(sea_background):
    context = sea_background[0]
    apple, plum = context.embeddings[[0, 20]]
    empty = context.encoder.embed_phrases(["sea"])[0]
    validator = EditValidator(context.dataset, context.encoder, context.embeddings, context.concept_detector)
    survived = validator.detect_preserved_subject(np.stack([apple] * 3), np.stack([apple, plum, empty]))
    assert survived.tolist() == [True, True, False]


def test_a_size_cue_changes_the_size_and_its_placebos_do_not():
    editor = ImageEditor(make_image_context({"side": 80}, {"side": 300}))
    finding = make_finding("small images", cue={"measure": "size", "high": False, "threshold": 100})
    edits = editor.add_to_rows(finding, PLUMS, make_rng(), placebos=1) + editor.remove_from_rows(
        finding, APPLES, make_rng()
    )
    assert {edit.direction for edit in edits} == {"add", "remove"}
    assert {(edit.with_cue.size, edit.without_cue[0].size) for edit in edits} == {((80, 80), (300, 300))}


@pytest.mark.parametrize("measure", ["brightness", "contrast", "saturation", "sharpness"])
@pytest.mark.parametrize("high", [False, True])
def test_adjustment_crosses_the_threshold(sea_background, measure, high):
    context, editor = sea_background
    values = measure_images(context.dataset.samples)[measure]
    finding = make_finding(measure, cue={"measure": measure, "high": high, "threshold": float(np.median(values))})
    edits = editor.add_to_rows(finding, np.flatnonzero(~context.get_match_mask(finding))[:3], make_rng(), placebos=0)
    assert edits and context.detect_cue(finding, [edit.with_cue for edit in edits]).all()


def test_grayscale_images_are_colorized():
    context = make_image_context()
    context.dataset.samples[20:] = [
        ImageSample.from_image(plum.open().convert("L")) for plum in context.dataset.samples[20:]
    ]
    context.encoder.embed = lambda samples: context.embeddings[[20] * len(samples)]  # sees the subject in any colour
    finding = make_finding("vivid", cue={"measure": "saturation", "high": True, "threshold": 0.1})
    edits = ImageEditor(context).add_to_rows(finding, PLUMS, make_rng(), placebos=0)
    assert (measure_images([edit.with_cue for edit in edits])["saturation"] >= 0.1).sum() >= 2


def test_a_style_is_given_by_the_filter_of_its_name():
    context = make_image_context()
    colours, [look] = context.encoder.embed, context.encoder.embed_phrases(["upside-down photo"])
    for sample in context.dataset.samples:
        sample.content.paste("black", (0, 0, 256, 20))
    context.encoder.embed = lambda samples: colours(samples) + np.outer([is_upside_down(s) for s in samples], look)
    context.embeddings = context.encoder.embed(context.dataset.samples)
    edits = ImageEditor(context).add_to_rows(make_finding("upside-down photo", "style"), PLUMS, make_rng(), placebos=3)
    assert len(edits) >= 3 and all(is_upside_down(edit.with_cue) for edit in edits)
    assert not any(is_upside_down(control) for edit in edits for control in edit.without_cue)


def is_upside_down(sample):
    return np.asarray(sample.open())[-10:].mean() < 5


def test_a_colour_cast_is_added(sea_background):
    finding = make_finding("blue", cue={"measure": "hue", "high": True, "value": "blue"})
    edits = sea_background[1].add_to_rows(finding, PLUMS, make_rng(), placebos=0)
    assert set(measure_images([edit.with_cue for edit in edits])["hue"]) == {"blue"}


def test_metadata_is_untestable(sea_background):
    finding = make_finding("camera A", cue={"measure": "column:camera", "high": True, "threshold": 1})
    with pytest.raises(UntestableError, match="No editor"):
        sea_background[1].add_to_rows(finding, PLUMS, make_rng(), placebos=1)
