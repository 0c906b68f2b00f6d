"""The donor editors, on cues that the detectors find. Errors are mean absolute changes in gray levels."""

import numpy as np
import pytest
from detectors import test_image_detectors as planted

from bee_audit.detectors.image.acquisition import AcquisitionDetector
from bee_audit.detectors.image.objects import RecurringObjectDetector
from bee_audit.detectors.image.templates import TemplateDetector
from bee_audit.editors.image.acquisition import AcquisitionEditor
from bee_audit.editors.image.donor_editor import load_source_pixels
from bee_audit.editors.image.pixels import encode_pixels
from bee_audit.editors.image.recurring_objects import RecurringObjectEditor
from bee_audit.editors.image.templates import TemplateEditor


@pytest.mark.parametrize(
    ("detector", "editor_class", "add_cue", "error_range"),
    [
        (TemplateDetector(), TemplateEditor, planted.add_watermark, (0.1, 2)),
        (TemplateDetector(), TemplateEditor, planted.add_corner_mark, (0.3, 3)),
        (AcquisitionDetector(), AcquisitionEditor, planted.add_noise, (3, 7)),  # planted: 6.4
        (AcquisitionDetector(), AcquisitionEditor, planted.add_jpeg_history, (2, 7)),
        (AcquisitionDetector(), AcquisitionEditor, planted.add_stripes, (2.5, 4)),  # planted: 3.2
        (AcquisitionDetector(), AcquisitionEditor, planted.add_magenta_cast, (15, 35)),
        pytest.param(
            RecurringObjectDetector(), RecurringObjectEditor, planted.add_sticker, (0.5, 5), marks=pytest.mark.models
        ),
    ],
)
def test_edits_of_new_images_are_detected_and_small(detector, editor_class, add_cue, error_range):
    donors, images = planted.create_images(add_cue), planted.create_images(add_cue, seed=1)[:16]
    cue, _ = planted.find_best_cue(detector, donors)
    editor, rng = editor_class(cue, donors[:40:2], donors[1:40:2]), np.random.default_rng(0)
    for with_cue, samples in ((True, images[1::2]), (False, images[::2])):
        errors = []
        for sample in samples:
            pixels = load_source_pixels(sample)
            edits = editor.generate_additions(pixels, rng) if with_cue else editor.generate_removals(sample)
            valid = (edit for edit in edits if detector.detect_cue(cue, [encode_pixels(edit, "PNG")])[0] == with_cue)
            if (edit := next(valid, None)) is not None:
                errors.append(np.abs(edit - pixels.astype(int)).mean())
        if add_cue is planted.add_jpeg_history and not with_cue:
            assert not errors
        else:
            assert len(errors) >= 6
            assert error_range[0] < np.median(errors) < error_range[1]
