import io
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import ExifTags, Image
from run_factories import make_clinic_run, make_finding, make_run, make_stress_result
from typer.testing import CliRunner

from bee_audit.api.page_data import add_cue_regions, collect_page_data
from bee_audit.cli import app
from bee_audit.context import RunContext
from bee_audit.data import read_dataset
from bee_audit.errors import InputError
from bee_audit.report.html import render_page
from bee_audit.report.html.page_data import load_page_data
from bee_audit.results import Example
from bee_audit.run.directory import PAGE_FILE
from bee_audit.run.formats import MATCHES_FILE, serialize_arrays


@pytest.fixture
def context(tmp_path):
    """Four cats and four dogs. The cue is on three cats and one dog."""
    exif = Image.Exif()
    exif[ExifTags.Base.Artist] = "private person"
    for number in range(8):
        directory = tmp_path / "data" / ("cat", "dog")[number // 4]
        directory.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (600, 300), (30 * number, 0, 0)).save(directory / f"photo-{number}.jpg", exif=exif)
    dataset = read_dataset(tmp_path / "data")
    examples = [Example(row=row, id=dataset.ids[row], label="cat", text=dataset.ids[row]) for row in (0, 4)]
    run = make_run(
        [make_finding("cat", "ball", examples=examples[:1], counterexamples=examples[1:])],
        ("cat", "dog"),
        files={MATCHES_FILE: serialize_arrays({"cat/ball": np.array([0, 1, 2, 4])})},
        modality="image",
        fingerprint=dataset.fingerprint,
        rows={"read": 8, "used": 8, "held_out": 2, "skipped": ()},
        source=dataset.source.model_dump(mode="json"),
    )
    return RunContext(run)


def collect_run(context):
    return collect_page_data(context.run, lambda: context)


def test_thumbnails_and_the_map_come_from_the_data(context):
    run = collect_run(context)
    assert load_page_data(run).spread == {"cat/ball": (0.75, 0.25)}
    thumbnail = Image.open(io.BytesIO(run.read_file("thumbnails/4.webp")))
    assert thumbnail.size == (256, 128) and thumbnail.getpixel((9, 9))[0] == pytest.approx(120, abs=4)
    assert b"private person" not in run.read_file("thumbnails/4.webp")
    assert "data:image/webp" in render_page(run)
    bare = render_page(run, samples=False)
    assert "data:image/webp" not in bare and "photo-" not in bare


def test_a_second_save_needs_no_data(context):
    run = collect_run(context)
    assert collect_page_data(run, lambda: pytest.fail("The data was read again.")) == run


def test_data_that_is_missing_omits_only_the_images(context, tmp_path):
    shutil.rmtree(tmp_path / "data")
    assert "No preview" in render_page(collect_run(context))


def test_a_confirmed_cue_is_outlined_and_its_edits_are_shown(context, visit, monkeypatch):
    monkeypatch.setattr("bee_audit.editors.image.locate_cue_regions", lambda *_: [(0.5, 0.25, 1.0, 0.75), None])
    cat, dog = context.report.classes
    confirmed = cat.findings[0].model_copy(
        update={"stress": make_stress_result(0.3, before="stress/a.jpg", after="stress/b.jpg")}
    )
    report = context.report.model_copy(update={"classes": (cat.model_copy(update={"findings": (confirmed,)}), dog)})
    edits = {f"stress/{name}.jpg": context.dataset.samples[0].path.read_bytes() for name in "ab"}
    run = collect_run(context.with_run(context.run.with_updates(report, edits)))
    assert not load_page_data(run).regions  # saving gathers no data that needs a model
    page = visit(render_page(add_cue_regions(run, lambda: context)))
    assert page.locator(".card img").evaluate_all("all => all.map(image => image.naturalWidth)") == [256] * 4
    image = page.locator(".card .samples img").first.bounding_box()
    box = page.locator(".card .thumbnail rect").evaluate("rect => { const b = rect.getBBox(); return [b.x, b.height] }")
    assert box == pytest.approx([image["width"] / 2, image["height"] / 2], abs=1)


def test_images_cannot_make_the_page_large(context):
    files = {f"thumbnails/{row}.webp": bytes(6_000_000) for row in (0, 4)}
    assert len(render_page(context.run.with_updates(context.report, files))) < 10_000_000


def report(*arguments):
    return CliRunner().invoke(app, ["report", *map(str, arguments)], catch_exceptions=False).output.strip()


@pytest.fixture
def directory(tmp_path, monkeypatch):
    monkeypatch.setattr("webbrowser.open", lambda _: pytest.fail("A browser was opened without a terminal."))
    return make_clinic_run().save(tmp_path / "run").directory


def test_the_command_prints_the_path_and_restores_a_lost_page(directory):
    assert report(directory) == report(directory) == str(directory / PAGE_FILE)
    assert "all along" in (directory / "report.html").read_text(encoding="utf-8")


def test_a_copy_without_samples_leaves_the_runs_page_alone(directory, tmp_path):
    report(directory)
    elsewhere = tmp_path / "shared" / "copy.html"
    for options, copy in {(): directory / "report-no-samples.html", ("--out", elsewhere): elsewhere}.items():
        assert report(directory, "--no-samples", *options) == str(copy)
        assert "all along" not in copy.read_text(encoding="utf-8")
    assert "all along" in (directory / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", ["report.json", "report.html"])
def test_a_copy_never_replaces_a_file_of_the_run(directory, name):
    with pytest.raises(InputError, match="--out"):
        report(directory, "--no-samples", "--out", directory / name)


def test_drawing_a_page_imports_no_heavy_library():
    code = "import sys, bee_audit.report.html; print(*{'torch', 'scipy', 'polars', 'PIL'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.strip() == ""
