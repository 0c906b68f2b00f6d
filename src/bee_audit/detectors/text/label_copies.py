"""Literal copies of a class name in a header, tag, field, file name or other column. These are leaks."""

import posixpath
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
import regex

from bee_audit.arrays import Ints, Mask, indices_to_mask
from bee_audit.data import Dataset, Sample
from bee_audit.detectors.base import CueMatrix, Detector
from bee_audit.detectors.measures import MIN_MATCHING_ROWS, slugify_name
from bee_audit.detectors.text.fields import Field, iterate_blocks, list_searched_fields, read_field
from bee_audit.detectors.text.patterns import bind_field
from bee_audit.results.cue import Cue

_SEPARATOR = r"[ _/.\-]"
_LINE_END = r"[ \t\r*]*$"
# In a text, the name must be delimited as a whole, which a mention in running text is not. NAME is the placeholder.
_IN_TEXT = "(?m)" + "|".join(
    [
        rf"^[ \t#*]*NAME(?:{_LINE_END}|[ *]*[:|\t]| [-–—]+ )",  # a line or a prefix
        rf"[:=|\t][ \"']*NAME[\"']?(?:{_LINE_END}| ?[|;\t}}])",  # the value of a key
        r"(?:^|[.!?] )[A-Za-z_]+ ?[:=] ?NAME[.,]",  # the same, as a sentence
        r"[\[<{] ?(?:[A-Za-z_]+ ?[:=] ?)?NAME ?[\]>}]|^\(NAME\)|\(NAME\)$",  # a tag
        r"(?:#|__label__)NAME(?:\s|$)",
    ]
)
_IN_VALUE = r"(?:^|[^\p{L}])NAME(?:[^\p{L}]|$)"


class LabelCopyDetector(Detector):
    """One cue for each class name and location. It uses the class names, but not the rows' labels.

    The parameters are `leak`, `class_name`, `location` ("text", "file name" or "column") and `pattern`. A cue is a leak
    only for the class `class_name`. Samples do not include other columns, so `detect_cue` matches none for a column.
    """

    name = "label-copies"
    title = "copies of the label"
    finds_artifacts = True

    def find_cues(self, dataset: Dataset) -> Sequence[Cue]:
        return self.build_matrix(dataset).cues

    def detect_cue(self, cue: Cue, samples: Sequence[Sample]) -> Mask:
        if cue.parameters["location"] == "column":
            return np.zeros(len(samples), dtype=bool)
        values = _read_values(samples, cue.parameters.get("field_position"))
        return np.concatenate([block.str.contains(cue.parameters["pattern"]).to_numpy() for block in values])

    def build_matrix(self, dataset: Dataset) -> CueMatrix:
        cue_rows = self._find_copies(dataset)
        return CueMatrix.from_masks(
            ((cue, indices_to_mask(rows, len(dataset))) for cue, rows in cue_rows), len(dataset)
        )

    def _find_copies(self, dataset: Dataset) -> Iterator[tuple[Cue, Ints]]:
        # A code such as "1" or "yes" occurs in file names and columns for unrelated reasons.
        worded = [name for name, words in zip(dataset.classes, dataset.class_words, strict=True) if words]
        if dataset.modality == "image":
            # Where file names are how the labels are stored, they are not a copy.
            values = _read_values(() if dataset.layout.style.layout == "file-names" else dataset.samples, None)
            yield from self._search_values(values, worded, "file name", "label in file name", _IN_VALUE)
        else:
            for field in list_searched_fields(dataset.fields):
                values = _read_values(dataset.samples, field.position)
                yield from self._search_values(values, dataset.classes, "text", "label in text", _IN_TEXT, field)
        for column, cells in {**dataset.extras, **dataset.metadata}.items():
            if dataset.modality == "text" or column != "folder":  # Class directories are how labels are stored.
                values = _read_values(cells, None)
                for cue, rows in self._search_values(values, worded, "column", f"label in column {column}", _IN_VALUE):
                    yield cue.model_copy(update={"parameters": cue.parameters | {"column": column}}), rows

    def _search_values(
        self,
        values: Iterator[pl.Series],
        class_names: Sequence[str],
        location: str,
        description: str,
        template: str,
        field: Field = Field(),  # noqa: B008
    ) -> Iterator[tuple[Cue, Ints]]:
        words = {name: list(filter(None, regex.split(_SEPARATOR, name.lower()))) for name in class_names}
        keys = {"".join(words[name]): name for name in class_names if words[name]}
        name_patterns = {key: f"{_SEPARATOR}*".join(map(pl.escape_regex, words[name])) for key, name in keys.items()}
        patterns = {key: template.replace("NAME", f"(?i:{pattern})") for key, pattern in name_patterns.items()}
        for key, rows in _match_names(values, patterns).items():
            if len(rows) >= MIN_MATCHING_ROWS:
                parameters = {"leak": True, "class_name": keys[key], "location": location, "pattern": patterns[key]}
                cue = Cue(
                    detector=self.name,
                    key=slugify_name(f"{description} {keys[key]}"),
                    description=f'{description} ("{keys[key]}")',
                    parameters=parameters | ({"example": f"[{keys[key]}]"} if location == "text" else {}),
                    marks_source=True,
                )
                yield bind_field(cue, field), np.array(rows)


def _read_values(samples: Sequence[Sample], position: int | None) -> Iterator[pl.Series]:
    """In blocks, a field of each text or the file name of each image, without its directory and extension."""
    for block in iterate_blocks(samples):
        yield read_field([sample if isinstance(sample, str) else _get_stem(sample.name) for sample in block], position)


def _get_stem(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path.replace("\\", "/")))[0]


def _match_names(values: Iterator[pl.Series], patterns: dict[str, str]) -> dict[str, list[int]]:
    """The matching rows by key. A pattern runs only on values that contain its key, so the cost is linear in rows."""
    rows: dict[str, list[int]] = {key: [] for key in patterns}
    offset = 0
    for block in values if patterns else ():
        folded = block.str.to_lowercase().str.replace_all(_SEPARATOR, "").to_frame()
        mentions = folded.select(key=pl.first().str.extract_many(list(patterns), overlapping=True).list.unique())
        for key, indices in mentions.with_row_index().explode("key").drop_nulls().group_by("key").agg("index").rows():
            is_copy = block.gather(indices).str.contains(patterns[key]).to_numpy()
            rows[key] += (offset + np.array(indices)[is_copy]).tolist()
        offset += len(block)
    return rows
