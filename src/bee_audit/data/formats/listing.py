"""The files below a directory, and which of them are samples."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from statistics import median
from typing import TypeVar

from PIL import Image

from bee_audit.data.image_sample import IMAGE_SUFFIXES, BrokenImageError, ImageSample
from bee_audit.data.limits import MAX_NESTING, MAX_TEXT_CHARACTERS
from bee_audit.data.names import get_natural_sort_key
from bee_audit.data.parallel import map_in_local_threads
from bee_audit.data.paths import DataPath, is_file, list_directory
from bee_audit.data.samples import Modality
from bee_audit.data.table import create_nesting_error
from bee_audit.data.text_files import open_text
from bee_audit.errors import InputError
from bee_audit.results import Note

T = TypeVar("T")
PathParts = tuple[str, ...]
"""The components of a path relative to a root directory."""

_SYSTEM_FILE = re.compile(r"(\.|~\$).*|__MACOSX|__pycache__|@eaDir|\$RECYCLE\.BIN|checkpoints|checkpoint[-_]\d+", re.I)
_SUFFIX = re.compile(r"\.[a-z][a-z0-9]{0,9}$", re.I)  # A DICOM UID or a message hash after a dot is not a suffix.
_NON_SAMPLE_NAME = re.compile(r"readme|licen[cs]e|copying|dicomdir|cmds", re.I)
_MASK_WORD = re.compile(
    r"(?<![a-z])(masks?|seg|segs|segmentation\w*|gt\w{0,6}|ground.?truths?|trimaps?|annotations?|labels?)(?![a-z])",
    re.I,
)
_PROBE_COUNT = 8
_MASK_COLOUR_COUNT = 16
_MIN_MASK_COVERAGE = 0.9


def is_system_file(name: str) -> bool:
    """Whether a file or directory was created by the operating system or by a tool."""
    return bool(_SYSTEM_FILE.fullmatch(name))


def remove_suffix(name: str) -> str:
    return _SUFFIX.sub("", name)


def take_evenly(items: Sequence[T], count: int = _PROBE_COUNT) -> Sequence[T]:
    return items if len(items) <= count else [items[index * len(items) // count] for index in range(count)]


def walk_files(
    directory: DataPath, parts: PathParts = (), ancestors: frozenset[DataPath] = frozenset()
) -> Iterator[PathParts]:
    """Yield every file below `directory` in natural order, following links except in cycles."""
    if len(parts) > MAX_NESTING:
        raise create_nesting_error(str(directory.parents[len(parts) - 1]))
    if (resolved := directory.resolve()) in ancestors:
        return
    try:
        entries = [entry for entry in list_directory(directory) if not is_system_file(entry[0])]
    except OSError as error:
        raise InputError(f"Cannot read the directory {directory}: {error.strerror}") from error
    for name, is_directory in sorted(entries, key=lambda entry: get_natural_sort_key(entry[0])):
        if is_directory:
            yield from walk_files(directory / name, (*parts, name), ancestors | {resolved})
        else:
            yield (*parts, name)


def select_by_suffix(files: Sequence[PathParts]) -> list[PathParts]:
    """The images or, if they are over twice as many, the .txt files other than a README beside subdirectories."""
    images = [file for file in files if file[-1].lower().endswith(IMAGE_SUFFIXES)]
    texts = [file for file in files if file[-1].lower().endswith(".txt")]
    texts = [file for file in texts if len(file) > 1] or texts
    return images if len(images) >= len(texts) / 2 else texts


def select_sample_files(files: Sequence[PathParts]) -> list[PathParts]:
    """`select_by_suffix`, unless most files are mails, Markdown or without a suffix."""
    files = [file for file in files if not _NON_SAMPLE_NAME.fullmatch(remove_suffix(file[-1]))]
    others = {file for file in files if not _SUFFIX.search(file[-1]) or file[-1].lower().endswith((".eml", ".md"))}
    selected = set(select_by_suffix(files))
    if 2 * len(others) > len(files):
        selected |= others
    return [file for file in files if file in selected]


def infer_modality(root: DataPath, files: Sequence[PathParts]) -> Modality:
    """By suffix or, for other files, by whether any decodes as an image."""
    for file in take_evenly(files):
        name = file[-1].lower()
        if name.endswith(IMAGE_SUFFIXES) or (not name.endswith(".txt") and _count_colours(root, file)):
            return "image"
    return "text"


def read_text_files(root: DataPath, files: Sequence[PathParts], encoding: str | None) -> list[str]:
    def read_text_file(file: PathParts) -> str:
        if not is_file(path := root.joinpath(*file)):
            return ""
        with open_text(path, encoding) as stream:
            return stream.read(MAX_TEXT_CHARACTERS + 1)

    return list(map_in_local_threads(read_text_file, files))


def remove_masks(root: DataPath, files: Sequence[PathParts]) -> tuple[list[PathParts], tuple[str, ...]]:
    """Return the files that are not segmentation masks, and a note if there are masks.

    A mask is suggested by its path and confirmed by its pixels, so photos in a class called `mask` stay.
    """
    suffixes_by_stem = defaultdict(set)
    for file in files:
        suffixes_by_stem[(*file[:-1], remove_suffix(file[-1]))].add(file[-1].rpartition(".")[2].lower())
    groups = defaultdict(list)
    for file in files:
        stem, suffix = remove_suffix(file[-1]), file[-1].rpartition(".")[2].lower()
        base, _, tag = stem.replace("-", "_").rpartition("_")
        is_derived = not tag.isdigit() and (*file[:-1], stem[: len(base)]) in suffixes_by_stem
        has_twin = len(suffixes_by_stem[(*file[:-1], stem)]) > 1
        words = tuple(_MASK_WORD.findall("/".join(file)))
        groups[words, is_derived, (has_twin or bool(words)) and suffix].append(file)
    if len(groups) < 2:
        return list(files), ()
    statistics = {key: [_count_colours(root, file) for file in take_evenly(group)] for key, group in groups.items()}
    colour_counts = {key: median(map(len, probes)) for key, probes in statistics.items()}
    masks = {
        file
        for key, probes in statistics.items()
        if any(key)
        and 2 * colour_counts[key] < max(colour_counts.values())
        and median(sum(counts[:_MASK_COLOUR_COUNT]) / (sum(counts) or 1) for counts in probes) >= _MIN_MASK_COVERAGE
        for file in groups[key]
    }
    if not masks:
        return list(files), ()
    message = f"Left out {len(masks):,} segmentation masks"
    note = Note(f"{message}, such as {'/'.join(min(masks))!r}.", f"{message}.")
    return [file for file in files if file not in masks], (note,)


def _count_colours(root: DataPath, file: PathParts) -> list[int]:
    """The pixel count of each colour in a subsample of the image, largest first. Empty if it cannot be decoded."""
    if file[-1].lower().endswith(".txt"):
        return []
    with suppress(BrokenImageError):
        image = ImageSample(file[-1], str(root.joinpath(*file))).open().resize((64, 64), Image.Resampling.NEAREST)
        return sorted((count for count, _ in image.getcolors(64 * 64) or ()), reverse=True)
    return []
