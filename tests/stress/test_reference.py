import numpy as np
import pytest
from PIL import Image
from report_factories import make_context

from bee_audit.errors import InputError
from bee_audit.stress.experiment import run_reference_test


def create_context(encoder_name):
    """The class "yes" has a white left edge, which a center crop would remove. There is no finding."""
    pixels = np.random.default_rng(0).integers(0, 60, (40, 32, 32), np.uint8)
    pixels[1::2, :, :2] = 255
    context = make_context(list(map(Image.fromarray, pixels)), [False] * 40, ["no", "yes"] * 20)
    report = context.report
    classes = tuple(entry.model_copy(update={"findings": ()}) for entry in report.classes)
    settings = report.settings.model_copy(update={"encoder": encoder_name})
    return context.with_run(
        context.run.with_updates(report.model_copy(update={"classes": classes, "settings": settings}))
    )


@pytest.mark.models
def test_the_reference_model_learns_a_mark_at_the_edge():
    (tested,) = run_reference_test(create_context("some/encoder")).report.stressed
    assert (tested.model, tested.accuracy.value, tested.seen) == ("small-reference", 1, False)


def test_a_missing_backbone_skips_the_reference_model(monkeypatch, caplog):
    def refuse_download(name):
        raise InputError(f"{name} is not cached.")

    monkeypatch.setattr("bee_audit.stress.reference.locate_model", refuse_download)
    assert not run_reference_test(create_context(None)).report.stressed
    assert not caplog.text
    assert not run_reference_test(create_context("some/encoder")).report.stressed
    assert "is not cached" in caplog.text
