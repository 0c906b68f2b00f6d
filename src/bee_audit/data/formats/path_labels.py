"""Splits and labels from the paths of sample files: inferred, or stated by `path_pattern`."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from bee_audit.data.cells import format_list
from bee_audit.data.formats.listing import PathParts, remove_suffix
from bee_audit.data.names import SPLIT_WORDS, Split, parse_split_name
from bee_audit.errors import InputError, Parameter
from bee_audit.results import Note

SPLIT_ORDER: tuple[Split, ...] = ("train", "validation", "test")
PATH_PATTERN = Parameter("path_pattern")

_CONTAINER = re.compile(r"images|imgs|jpegimages", re.I)
_FOLD = re.compile(r"(.*[\W_])?(fold|split|part|batch|shard|chunk|set|subset|cv|images)[\W_]?\d+|\d+[\W_]?fold", re.I)
_UNLABELLED = re.compile(r"(un|non?[\W_]?|to[\W_]?)label(l?ed|s)?|unsup(ervised)?|unsorted|unannotated", re.I)
_NUMBERED_NAME = re.compile(r"(?P<before>[^\W\d_]\D*?)[\W_]*\d+\)?|\d+[\W_]+(?P<after>[^\W\d_]\D*)")
_GENERIC_NAME = re.compile(r"img|image|dsc[fn]?|pic|photo|frame|scan|screenshot|file|sample|pxl|.", re.I)
_PATTERN_TOKEN = re.compile(r"(\*\*/?|\*|#|\{\w+(?:!=[^{}]+)?\})")
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*?", "#": r"\d+"}

_Levels = Mapping[PathParts, PathParts]
"""For each file, the names of its parent directories that are not interpreted yet."""


@dataclass(frozen=True)
class FileGroup:
    """The files of one split. `columns` has `label`, which is empty for a file without one."""

    files: Sequence[PathParts]
    columns: Mapping[str, Sequence[object]]
    split: Split | None = None
    directory_name: str = ""


@dataclass
class DirectoryLayout:
    """Interprets directory levels from the top: wrappers, folds and splits, then the classes.

    With `is_v1`, only the rules of reader version 1 apply, which stored runs depend on.
    """

    is_v1: bool
    notes: list[str] = field(default_factory=list)
    ambiguity: InputError | None = None
    _classes: set[str] = field(default_factory=set)

    def group_files(self, files: Sequence[PathParts]) -> list[FileGroup]:
        levels = {
            file: tuple(name for name in file[:-1] if self.is_v1 or not _CONTAINER.fullmatch(name)) for file in files
        }
        groups = list(self._interpret_level(levels, None, "")) if files else []
        return sorted(groups, key=lambda group: SPLIT_ORDER.index(group.split or "train"))

    def _interpret_level(self, levels: _Levels, split: Split | None, split_name: str) -> Iterator[FileGroup]:
        by_top: dict[str, dict[PathParts, PathParts]] = defaultdict(dict)
        for file, names in levels.items():
            by_top[names[0] if names else ""][file] = names[1:]
        tops, lower_levels = [top for top in by_top if top], {file: names[1:] for file, names in levels.items()}
        second_names = {names[0] for names in lower_levels.values() if names}
        if self.is_v1 and split:
            is_wrapper = list(by_top) == [split_name] and all(lower_levels.values())
            yield self._label_files(lower_levels if is_wrapper else levels, split, split_name)
        elif len(by_top if self.is_v1 else tops) == 1 and second_names and tops[0] not in self._classes:
            yield from self._interpret_level(lower_levels, split, split_name)
        elif not self.is_v1 and len(tops) > 1 and (unlabelled := next(filter(_UNLABELLED.fullmatch, tops), None)):
            files = by_top[unlabelled]
            self.notes.append(Note(f"Left out {len(files):,} unlabelled files in {unlabelled!r}."))
            yield from self._interpret_level({f: n for f, n in levels.items() if f not in files}, split, split_name)
            yield self._label_files(dict.fromkeys(files, ()), "test", unlabelled)
        elif not split and (splits := self._find_splits(by_top)):
            # Files beside the splits are left unseen, like a test split.
            for top in sorted(by_top, key=lambda top: SPLIT_ORDER.index(splits.get(top, "test"))):
                yield from self._interpret_level(by_top[top], splits.get(top, "test"), top or "*")
        elif self.is_v1 or split == "test":
            yield self._label_files(levels, split, split_name)
        elif tops and all(map(_FOLD.fullmatch, tops)):
            yield from self._merge_folds(levels, tops, second_names, split, split_name)
        elif not split and _are_split_names(second_names):
            swapped = {file: (*names[1:2], *names[:1], *names[2:]) for file, names in levels.items()}
            yield from self._interpret_level(swapped, None, "")
        else:
            if split != "validation":
                self._check_classes(by_top, split_name)
            yield self._label_files(levels, split, split_name)

    def _find_splits(self, by_top: Mapping[str, _Levels]) -> dict[str, Split]:
        """`train` beside `bus` is a class, and so is `freight_train` beside `passenger_train`."""
        tops = [top for top in by_top if top]
        named = {top: split for top in tops if (split := parse_split_name(top))}
        is_nested = any(any(by_top[top].values()) for top in named)
        is_exact = all(top.lower() in SPLIT_WORDS for top in tops)
        is_several = len(set(named.values())) > 1
        return named if is_exact or (is_several and (is_nested or (not self.is_v1 and len(named) == len(tops)))) else {}

    def _merge_folds(
        self, levels: _Levels, folds: Sequence[str], second_names: set[str], split: Split | None, split_name: str
    ) -> Iterator[FileGroup]:
        file = next(file for file, names in levels.items() if names)
        if not second_names:
            pattern = _suggest_pattern(file, {split_name: "{split}", levels[file][0]: "{label}"})
            self._set_ambiguity(
                f"{format_list(folds)} are named like folds, not classes", {"they are classes": pattern}
            )
        elif _are_split_names(second_names):
            fold, *names = levels[file]
            pattern = _suggest_pattern(file, {fold: fold, **dict(zip(names, ("{split}", "{label}"), strict=False))})
            self._set_ambiguity(f"{format_list(folds)} each have their own splits", {"one fold will do": pattern})
        else:
            message = f"Read {len(folds):,} directories as parts of one dataset, not as classes"
            self.notes.append(Note(f"{message}: {format_list(folds, 3)}.", f"{message}."))
        yield from self._interpret_level({file: names[1:] for file, names in levels.items()}, split, split_name)

    def _check_classes(self, by_top: Mapping[str, _Levels], split_name: str) -> None:
        """Set `ambiguity` if the top directories could be splits, or the level below them the classes."""
        tops = {top: levels for top, levels in by_top.items() if top}
        if len(tops) < 2:
            return
        below = {top: {names[0] for names in levels.values() if names} for top, levels in tops.items()}
        shared = [name for name, count in Counter(n for names in below.values() for n in names).items() if count > 1]
        shared_names = set(shared)
        nested = [
            (top, f, n[0]) for top, levels in tops.items() for f, n in levels.items() if set(n[:1]) & shared_names
        ]
        first_top = next(iter(tops))
        first_file = next(iter(tops[first_top]))

        def suggest(file: PathParts, fields: Mapping[str, str]) -> str:
            return _suggest_pattern(file, {split_name: "{split}", **fields})

        options = {f"the classes are {format_list(tops, 3)}": suggest(first_file, {first_top: "{label}"})}
        splits = [top for top in tops if top.lower() in SPLIT_WORDS]
        training = next((top for top in splits if parse_split_name(top) == "train" and len(below[top]) > 1), None)
        if len(shared) > 1 and 2 * len(nested) > sum(map(len, tops.values())):
            _, file, name = nested[0]
            options[f"they are {format_list(sorted(shared), 3)}"] = suggest(file, {name: "{label}"})
            self._set_ambiguity("either of two directory levels could be the classes", options)
        elif training and not any(below[top] for top in tops if top != training):
            file, names = next(item for item in tops[training].items() if item[1])
            options["it is a split"] = suggest(file, {training: "{split}", names[0]: "{label}"})
            self._set_ambiguity(f"{training!r} could be a class or a split", options)
        elif any(parse_split_name(top) != "train" for top in splits):
            options["those are not"] = suggest(first_file, {first_top: f"{{label!={'|'.join(splits)}}}"})
            self._set_ambiguity(f"some classes are named like splits ({format_list(splits)})", options)
        elif any(below.values()):
            self.notes.append(Note("Files in subdirectories of a class's directory count as that class."))

    def _set_ambiguity(self, cause: str, patterns: Mapping[str, str]) -> None:
        advice = [(f" If {case}, give ", PATH_PATTERN, f" {pattern!r}.") for case, pattern in patterns.items()]
        self.ambiguity = self.ambiguity or InputError(f"The directories are ambiguous: {cause}.", *advice)

    def _label_files(self, levels: _Levels, split: Split | None, directory_name: str) -> FileGroup:
        labels = [names[0] if names else "" for names in levels.values()]
        self._classes.update(labels)
        return FileGroup(list(levels), {"label": labels}, split, directory_name)


def _are_split_names(names: Collection[str]) -> bool:
    return len(names) > 1 and all(name.lower() in SPLIT_WORDS for name in names)


def _suggest_pattern(file: PathParts, fields: Mapping[str, str]) -> str:
    """A pattern for paths like `file`, in which each directory named in `fields` is replaced."""
    indices = {index: fields[name] for name in fields for index in range(len(file) - 1) if file[index] == name}
    last_indices = {value: index for index, value in indices.items()}
    parts = [indices[i] if i in last_indices.values() else "*" for i in range(max(indices, default=-1) + 1)]
    return "/".join([*parts, "**"])


def infer_name_labels(files: Sequence[PathParts]) -> dict[PathParts, str]:
    """Labels of files that are named by a class and a counter, such as `cat.12.jpg`. Empty if most are not."""
    matches = ((file, _NUMBERED_NAME.fullmatch(remove_suffix(file[-1]))) for file in files)
    labels = {file: match["before"] or match["after"] for file, match in matches if match}
    classes = set(labels.values())
    if any(_GENERIC_NAME.fullmatch(name) or _FOLD.fullmatch(f"{name}1") for name in classes):
        return {}
    are_splits = all(map(parse_split_name, classes))
    return {} if are_splits or 2 * len(labels) <= len(files) or 2 * len(classes) > len(labels) else labels


def compile_path_pattern(pattern: str) -> re.Pattern[str]:
    def translate(index: int, token: str) -> str:
        if index % 2 == 0:
            return re.escape(token)
        name, _, excluded = token[1:-1].partition("!=")
        guard = f"(?!(?:{'|'.join(map(re.escape, excluded.split('|')))})(?:/|$))" if excluded else ""
        return _WILDCARDS.get(token) or f"{guard}(?P<{name}>[^/]+?)"

    try:
        return re.compile("".join(translate(*item) for item in enumerate(_PATTERN_TOKEN.split(pattern))), re.DOTALL)
    except re.error as error:
        raise InputError(PATH_PATTERN, f" {pattern!r} is invalid: each {{field}} needs a unique name.") from error


def group_by_pattern(files: Sequence[PathParts], pattern: re.Pattern[str]) -> list[FileGroup]:
    """Group `files`, which all match, by the `split` field. Every other field becomes a column."""
    by_split: dict[str, dict[PathParts, dict[str, str]]] = defaultdict(dict)
    for file in files:
        fields = match.groupdict() if (match := pattern.fullmatch("/".join(file))) else {}
        by_split[fields.pop("split", "")][file] = fields
    groups = [
        FileGroup(
            list(rows),
            {name: [fields[name] for fields in rows.values()] for name in pattern.groupindex if name != "split"},
            (parse_split_name(split_name) or "test") if split_name else None,
            split_name,
        )
        for split_name, rows in by_split.items()
    ]
    return sorted(groups, key=lambda group: SPLIT_ORDER.index(group.split or "train"))
