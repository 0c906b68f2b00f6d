"""Add the page's data-derived files to a run. The dataset is read only for files that the run lacks."""

import io
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, cast

import numpy as np

from bee_audit.errors import InputError
from bee_audit.report.formatting import shorten_finding_name
from bee_audit.report.html.cards import select_illustrated_findings
from bee_audit.report.html.page_data import PAGE_DATA_FILE, Box, get_thumbnail_name, load_page_data
from bee_audit.results import Finding, Report
from bee_audit.run import Run

if TYPE_CHECKING:
    from bee_audit.context import RunContext
    from bee_audit.data import ImageSample

_MAX_MAP_FINDINGS = 18
_THUMBNAIL_SIZE, _WEBP_QUALITY = 256, 60

ContextFactory = Callable[[], "RunContext"]


def collect_page_data(run: Run, get_context: ContextFactory) -> Run:
    """Add thumbnails and the cue map. This reads data, but runs no model."""
    files: dict[str, bytes] = {}
    with suppress(InputError):  # if the data has moved, the run is saved without the thumbnails
        for name, content in _generate_missing_files(run, get_context):
            files[name] = content
    return run.with_updates(run.report, files)


def _generate_missing_files(run: Run, get_context: ContextFactory) -> Iterator[tuple[str, bytes]]:
    """Yield the files that the run lacks, starting with those that need no dataset."""
    report, page_data = run.report, load_page_data(run)
    illustrated = select_illustrated_findings(report) if report.modality == "image" else []
    yield from _generate_thumbnails(run, get_context, illustrated)
    if not page_data.spread:
        page_data = page_data.model_copy(
            update={
                "spread": {
                    finding.id: _compute_class_shares(get_context(), finding)
                    for finding in _select_map_findings(report)
                }
            }
        )
        yield PAGE_DATA_FILE, page_data.model_dump_json().encode()


def add_cue_regions(run: Run, get_context: ContextFactory) -> Run:
    """Locate each confirmed image cue in its examples. This runs the models that the stress test has loaded."""
    page_data = load_page_data(run)
    regions = dict(page_data.regions)
    for finding in select_illustrated_findings(run.report) if run.report.modality == "image" else ():
        if finding.stress and finding.stress.confirmed and finding.id not in regions:
            with suppress(InputError):  # a missing outline must not discard the step's results
                regions[finding.id] = _locate_regions(get_context(), finding)
    if regions == page_data.regions:
        return run
    content = page_data.model_copy(update={"regions": regions}).model_dump_json().encode()
    return run.with_updates(run.report, {PAGE_DATA_FILE: content})


def _select_map_findings(report: Report) -> list[Finding]:
    findings_by_name: dict[str, Finding] = {}  # classes that share a cue would only repeat its row
    for finding in report.findings:
        findings_by_name.setdefault(shorten_finding_name(finding.name), finding)
    return list(findings_by_name.values())[:_MAX_MAP_FINDINGS]


def _generate_thumbnails(run: Run, get_context: ContextFactory, findings: list[Finding]) -> Iterator[tuple[str, bytes]]:
    flips = [flip for finding in findings if finding.stress for flip in finding.stress.examples]
    gaps = [gap for model in run.report.stressed for finding in findings for gap in model.gaps.get(finding.id, ())]
    misclassified = {example.sample for gap in gaps for example in gap.examples}
    for name in misclassified | {name for flip in flips for name in (flip.before, flip.after)}:
        if name in run.files and get_thumbnail_name(name) not in run.files:
            from bee_audit.data import ImageSample

            yield get_thumbnail_name(name), _encode_thumbnail(ImageSample.from_bytes(run.files[name]))
    for row in {row for finding in findings for row in _list_example_rows(finding)}:
        if get_thumbnail_name(row) not in run.files:
            yield get_thumbnail_name(row), _encode_thumbnail(_get_image(get_context(), row))


def _encode_thumbnail(sample: "ImageSample") -> bytes:
    """Encode the pixels only, without EXIF or other metadata."""
    image, encoded = sample.open(_THUMBNAIL_SIZE), io.BytesIO()
    scale = _THUMBNAIL_SIZE / max(image.size)
    image = image.resize((max(1, round(image.width * scale)), max(1, round(image.height * scale))))
    image.info.clear()
    image.save(encoded, "WEBP", quality=_WEBP_QUALITY, method=2)
    return encoded.getvalue()


def _compute_class_shares(context: "RunContext", finding: Finding) -> tuple[float, ...]:
    counts = context.label_counts
    match_counts = np.bincount(
        counts.labels[counts.distinct & context.get_match_mask(finding)], minlength=counts.class_count
    )
    return tuple((match_counts / np.maximum(counts.sizes, 1)).round(4).tolist())


def _locate_regions(context: "RunContext", finding: Finding) -> dict[int, Box]:
    from bee_audit.editors.image import locate_cue_regions

    rows = _list_example_rows(finding)
    boxes = locate_cue_regions(context, finding, [_get_image(context, row) for row in rows])
    return {row: box for row, box in zip(rows, boxes, strict=True) if box}


def _list_example_rows(finding: Finding) -> list[int]:
    return [example.row for example in (*finding.examples, *finding.counterexamples)]


def _get_image(context: "RunContext", row: int) -> "ImageSample":
    return cast("ImageSample", context.dataset.samples[row])
