"""`stress.csv` and its images. Edits are scored as they are read back, so the files are what the model saw."""

import hashlib
import io
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import polars as pl
import polars.selectors as cs

from bee_audit.data import FIELD_SEPARATOR, Dataset, ImageSample, Modality, Sample
from bee_audit.editors.protocol import Edit, Edits
from bee_audit.errors import InputError
from bee_audit.run import Run

STRESS_TABLE_FILE = "stress.csv"
_CHECKSUM_FILE = "stress.sha256"
STRESS_IMAGE_PREFIX = "stress/"
UNEDITED, FRAGMENT = "unedited", "fragment"
_REVERSE_SUFFIX = " (reverse)"  # marks the lines of an asked concept that count only toward other classes
SAMPLE_COLUMNS: Mapping[Modality, str] = {"text": "text", "image": "file_name"}
_EXTENSIONS = {"JPEG": "jpg", "PNG": "png", "WEBP": "webp"}
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_MODIFIED_MESSAGE = (
    f"The lines of the run's {STRESS_TABLE_FILE}, or its images, have been changed or truncated; only added "
    "columns are allowed. "
    f"Restore {STRESS_TABLE_FILE}, or move it out of the run to edit afresh."
)


class RealLine(NamedTuple):
    """An exported sample that is no edit, with its source row and its class index."""

    arm: str
    row: int
    sample: Sample
    label: int


def export_sample(sample: Sample) -> Sample:
    """The sample as stored in the run: an encoded image, or a text with any formula prefix escaped."""
    if isinstance(sample, str):
        return _escape_formula(sample)
    if sample.format in _EXTENSIONS:
        encoded = sample.load_bytes()
    else:
        buffer = io.BytesIO()
        sample.open().save(buffer, "PNG", compress_level=1)
        encoded = ImageSample.from_bytes(buffer.getvalue())
    return replace(encoded, name=f"{STRESS_IMAGE_PREFIX}{encoded.digest[:20]}.{_EXTENSIONS[str(encoded.format)]}")


def export_edit(edit: Edit) -> Edit:
    return replace(edit, with_cue=export_sample(edit.with_cue), without_cue=tuple(map(export_sample, edit.without_cue)))


def sample_to_cell(sample: Sample) -> str:
    """The table cell of a sample: its text or its file name."""
    return sample if isinstance(sample, str) else sample.name


def collect_image_files(samples: Iterable[Sample]) -> dict[str, bytes]:
    return {s.name: s.content for s in samples if isinstance(s, ImageSample) and isinstance(s.content, bytes)}


def collect_edit_images(edits: Edits) -> dict[str, bytes]:
    return collect_image_files(
        s for group in edits.values() for edit in group for s in (edit.with_cue, *edit.without_cue)
    )


def update_table(
    run: Run, dataset: Dataset, edits: Edits, real_lines: Sequence[RealLine], renamed: Mapping[str, str]
) -> dict[str, bytes]:
    """The files of the table with `edits` and any new `real_lines` appended, and the finding ids in `renamed` replaced.

    Existing lines keep their order, and the columns that the user added.
    """
    previous = _read_table(run) if STRESS_TABLE_FILE in run.file_names else None

    def get_key(arm: str, row: object, cell: str) -> tuple[str, ...]:
        return arm, str(row), " ".join(cell.split()) if arm == FRAGMENT else ""

    stored = [] if previous is None else previous.select("arm", "row", SAMPLE_COLUMNS[dataset.modality]).rows()
    stored_keys = {get_key(*line) for line in stored}
    new_lines = {
        key: line
        for line in real_lines
        if (key := get_key(line.arm, line.row, sample_to_cell(line.sample))) not in stored_keys
    }
    lines = [
        ["", arm, sample_to_cell(sample), _escape_formula(dataset.classes[label]), "", "", str(row)]
        for arm, row, sample, label in new_lines.values()
    ]
    schema = dict.fromkeys(_get_column_names(dataset.modality), pl.String)
    table = pl.DataFrame([*_generate_lines(edits, dataset), *lines], schema=schema, orient="row")
    if len(dataset.fields) > 1:
        parts = pl.col("text").str.split(FIELD_SEPARATOR).list
        for index, name in enumerate(dataset.fields):
            field = parts.get(index, null_on_oob=True).map_elements(_escape_formula, pl.String)
            table = table.with_columns(field.alias(f"field_{name}"))
    if previous is not None:
        table = pl.concat([_merge_saved_columns(run, previous), table], how="diagonal").fill_null("")
    ids = (
        pl.col("finding")
        .str.strip_suffix(_REVERSE_SUFFIX)
        .replace({_escape_formula(a): _escape_formula(b) for a, b in renamed.items()})
    )
    labels = {_escape_formula(finding.id): _escape_formula(finding.label) for finding in run.report.asked}
    label = ids.replace_strict(labels, default=None, return_dtype=pl.String)
    is_reverse = (pl.col("direction") == "add") == (pl.col("label") == label)
    table = table.with_columns(finding=pl.when(is_reverse).then(ids + _REVERSE_SUFFIX).otherwise(ids))
    files = collect_image_files(line.sample for line in new_lines.values()) | collect_edit_images(edits)
    files[_CHECKSUM_FILE] = _compute_checksum(table, dataset.modality, {**run.files, **files})
    if previous is None or not table.equals(previous):
        files[STRESS_TABLE_FILE] = table.select(pl.all().replace("", None)).write_csv(include_bom=True).encode()
    return files


def read_edits(run: Run, ids: Sequence[str]) -> dict[str, list[Edit]]:
    """The edits that the run already holds for these findings."""
    if STRESS_TABLE_FILE not in run.file_names:
        return {}
    column = SAMPLE_COLUMNS[run.report.modality]
    ids_by_cell = {_escape_formula(name) + suffix: name for name in ids for suffix in ("", _REVERSE_SUFFIX)}

    def load_sample(line: Mapping[str, str]) -> Sample:
        if column == "text":
            return line[column]
        if line[column] not in run.files:
            raise InputError(_MODIFIED_MESSAGE)
        return ImageSample.from_bytes(run.files[line[column]], line[column])

    edits: dict[str, list[Edit]] = {}
    lines = _read_table(run).filter(pl.col("finding").is_in(list(ids_by_cell))).iter_rows(named=True)
    for (finding, direction, row), group in groupby(lines, itemgetter("finding", "direction", "row")):
        pairs = list(group)
        controls = pairs[1::2]
        if [line["arm"] for line in pairs] != ["with", "without"] * len(controls) or not row.isdecimal():
            raise InputError(_MODIFIED_MESSAGE)
        placebos = tuple(line["placebo"] for line in controls)
        edit = Edit(int(row), direction, load_sample(pairs[0]), tuple(map(load_sample, controls)), placebos)
        edits.setdefault(ids_by_cell[finding], []).append(edit)
    if _CHECKSUM_FILE not in run.file_names:  # a table of 0.2.0: the stored sample counts reveal truncation
        results = (item for model in run.report.stressed for item in model.results.items() if item[0] in edits)
        if any(result.samples > len(edits[key]) for key, result in results):
            raise InputError(_MODIFIED_MESSAGE)
    return edits


def read_exported_cells(run: Run) -> list[str]:
    """The text or file name on each line of the run's table."""
    return _read_table(run)[SAMPLE_COLUMNS[run.report.modality]].to_list()


def _get_column_names(modality: Modality) -> list[str]:
    return ["finding", "arm", SAMPLE_COLUMNS[modality], "label", "direction", "placebo", "row"]


def _read_table(run: Run) -> pl.DataFrame:
    """The verified table, with any columns that the user added."""
    try:
        table = pl.read_csv(run.read_file(STRESS_TABLE_FILE), infer_schema=False).fill_null("")
        checksum = _compute_checksum(table, run.report.modality, run.files)
    except pl.exceptions.PolarsError as error:
        raise InputError(_MODIFIED_MESSAGE) from error
    if run.files.get(_CHECKSUM_FILE, checksum) != checksum:
        raise InputError(_MODIFIED_MESSAGE)
    return table


def _merge_saved_columns(run: Run, table: pl.DataFrame) -> pl.DataFrame:
    """`table` with the columns that the user has added to the saved file since the run was opened."""
    with suppress(OSError, pl.exceptions.PolarsError):
        saved = (
            pl.read_csv((run.directory / STRESS_TABLE_FILE).read_bytes(), infer_schema=False)
            if run.directory
            else table
        )
        keys = ["arm", "direction", "row"]
        if saved[keys].fill_null("").equals(table[keys].head(len(saved))):
            added = saved.drop(_get_column_names(run.report.modality), cs.starts_with("field_"))
            return table.with_columns(column.extend_constant(None, len(table) - len(saved)) for column in added)
    return table


def _compute_checksum(table: pl.DataFrame, modality: Modality, files: Mapping[str, bytes]) -> bytes:
    """Covers the product's columns and images. It ignores quoting and line endings, which spreadsheets rewrite."""
    cells = table.select(pl.col(_get_column_names(modality)).str.replace_all("\r\n?", "\n").str.strip_chars())
    checksum = hashlib.sha256(json.dumps(cells.rows()).encode())
    for name in cells["file_name"].unique(maintain_order=True) if modality == "image" else ():
        checksum.update(files.get(name, b""))
    return checksum.hexdigest().encode()


def _generate_lines(edits: Edits, dataset: Dataset) -> Iterator[list[str]]:
    for finding, group in edits.items():
        for edit in group:
            label = dataset.classes[dataset.labels[edit.row]]
            for control, placebo in zip(edit.without_cue, edit.placebos, strict=True):
                for arm, sample, name in (("with", edit.with_cue, ""), ("without", control, placebo)):
                    cells = (finding, arm, sample_to_cell(sample), label, edit.direction, name, str(edit.row))
                    yield list(map(_escape_formula, cells))


def _escape_formula(text: str) -> str:
    """A leading space prevents formula evaluation in spreadsheets, and tokenizers ignore it."""
    return f" {text}" if text.startswith(_FORMULA_STARTS) else text
