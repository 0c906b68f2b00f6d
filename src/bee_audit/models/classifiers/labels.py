"""Match a model's labels to the dataset's classes, by name and never by position."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np

from bee_audit.arrays import Floats
from bee_audit.data import Sample
from bee_audit.errors import InputError, Parameter
from bee_audit.models.classifiers.protocol import ModelOutputs, UserModel

WILDCARD_LABEL = "*"
_MAX_NAMES = 8
_MAX_PROBABILITY_SUM = 1.05  # Allows for rounded scores.


class LabelMatcher:
    """`label_map` maps one or more labels to each class. If it is given, unmapped labels are ignored."""

    def __init__(self, classes: Sequence[str], label_map: Mapping[Any, str] | None = None) -> None:
        # The same labels, possibly thousands, are matched again for each finding.
        self._classes, self._find_class = classes, cache(partial(_find_unique_index, names=classes))
        self._seen_labels: dict[str, None] = {}
        self._get_matrix = lru_cache(maxsize=1)(self.build_matrix)
        self._map = {str(label): self._find_class(str(name)) for label, name in (label_map or {}).items()}
        if unknown := [name for label, name in (label_map or {}).items() if self._map[str(label)] is None]:
            raise InputError(
                Parameter("label_map"), f" names the class {unknown[0]!r}, but the classes are {_list_names(classes)}."
            )

    def build_matrix(self, labels: Sequence[str], *, complete: bool) -> Floats:
        """[labels, classes], with a 1 where the label counts toward the class."""
        mapped = {i: target for key, target in self._map.items() for i in self._find_labels(key, labels, complete)}
        targets = [mapped.get(index, self._find_class(label)) for index, label in enumerate(labels)]
        targets = [self._map.get(WILDCARD_LABEL) if target is None else target for target in targets]
        unmapped = [label for label, target in zip(labels, targets, strict=True) if target is None]
        # A model may never predict some class. If it also predicts labels of no class, the map is wrong.
        missing = [name for i, name in enumerate(self._classes) if (complete or unmapped) and i not in targets]
        if missing or (unmapped and not self._map):
            problem = (
                f"none stands for {_list_names(missing)}" if missing else f"{_list_names(unmapped)} would be left out"
            )
            raise InputError(
                f"The model's labels ({_list_names(labels)}) do not match the classes ({_list_names(self._classes)}): "
                f"{problem}. Say which is which with ",
                Parameter("label_map", option="--label-map LABEL=CLASS", value="{LABEL: CLASS}"),
                ".",
            )
        columns = np.array([-1 if target is None else target for target in targets])
        return (columns[:, None] == np.arange(len(self._classes))).astype(np.float64)

    def find_target_column(self, labels: Sequence[str]) -> int | None:
        """For the classes `X` and `not X`, the index of `X` in the `labels` of a model that has no `not X`."""
        target, *others = sorted(self._classes, key=len)
        if self._map or others != [f"not {target}"] or _find_indices(others[0], labels):
            return None
        return _find_unique_index(target, labels)

    def map_probabilities(self, outputs: ModelOutputs) -> Floats:
        scores = outputs.scores
        if not np.isfinite(scores).all() or (scores < 0).any():
            raise InputError("The model's scores must be probabilities, but some are negative or not numbers.")
        if (column := self.find_target_column(outputs.labels)) is not None and scores.max(initial=0) <= 1:
            is_target = np.array([len(name) == min(map(len, self._classes)) for name in self._classes])
            return np.where(is_target, scores[:, [column]], 1 - scores[:, [column]])
        if (largest_sum := scores.sum(axis=1).max(initial=0)) > _MAX_PROBABILITY_SUM:
            raise InputError(f"The model's scores must be probabilities, but a row of them sums to {largest_sum:g}.")
        # Incomplete outputs are matched together with the labels of earlier batches.
        self._seen_labels = dict.fromkeys([*outputs.labels, *(() if outputs.complete else self._seen_labels)])
        matrix = self._get_matrix(tuple(self._seen_labels), complete=outputs.complete)[: len(outputs.labels)]
        summed = scores @ matrix
        if outputs.single_label_indices is not None:
            rows = outputs.single_label_indices >= 0
            summed[rows] += self._compute_remainders(summed[rows], matrix[outputs.single_label_indices[rows]])
        totals = summed.sum(axis=1, keepdims=True)
        return summed / np.where(totals > 0, totals, 1)

    def _compute_remainders(self, scores: Floats, is_named: Floats) -> Floats:
        """For rows with one probability p, divide 1 - p among the classes that the row does not name."""
        probability = scores.sum(axis=1, keepdims=True)
        share = np.clip(1 - probability, 0, 1) / (len(self._classes) - 1) * is_named.sum(axis=1, keepdims=True)
        if len(self._classes) > 2 and (share > probability).any():
            raise InputError(
                f"One probability does not determine a prediction among {len(self._classes)} classes. "
                "Return a probability for each class, or the predicted label."
            )
        return share * (1 - is_named)

    def compute_identity(self, content_hash: str) -> str:
        """Append a hash of the label map to `content_hash`, which stays readable since it may be a commit hash."""
        map_hash = hashlib.sha256(json.dumps(self._map, sort_keys=True).encode()).hexdigest()[:16]
        return f"{content_hash}+{map_hash}" if self._map else content_hash

    def _find_labels(self, key: str, labels: Sequence[str], complete: bool) -> list[int]:
        """A key may be one of a label's synonyms, as "ant" is in ImageNet's "ant, emmet, pismire"."""
        if key == WILDCARD_LABEL:
            return []
        found = _find_indices(key, labels) or [
            i for i, name in enumerate(labels) if _find_indices(key, name.split(","))
        ]
        if complete and not found:
            raise InputError(
                Parameter("label_map"), f" names the label {key!r}, but the model's labels are {_list_names(labels)}."
            )
        return found


class MatchedClassifier:
    """A user model with outputs in the dataset's classes. Known labels are validated before any inference."""

    def __init__(self, model: UserModel, matcher: LabelMatcher) -> None:
        self.name, self._predict, self._matcher = model.name, model.predict, matcher
        self.identity = model.content_hash and matcher.compute_identity(model.content_hash)
        if model.labels and matcher.find_target_column(model.labels) is None:
            matcher.build_matrix(model.labels, complete=True)

    def predict_probabilities(self, samples: Sequence[Sample]) -> Floats:
        outputs = self._predict(samples)
        if len(outputs.scores) != len(samples):
            raise InputError(f"The classifier gave {len(outputs.scores)} answers for {len(samples)} samples.")
        return self._matcher.map_probabilities(outputs)


def _find_unique_index(name: str, names: Sequence[str]) -> int | None:
    found = _find_indices(name, names)
    return found[0] if len(found) == 1 else None


def _find_indices(name: str, names: Sequence[str]) -> list[int]:
    """The indices of exact matches, or otherwise of names that differ only in case and word separators."""
    exact = [index for index, other in enumerate(names) if other == name]
    return exact or [index for index, other in enumerate(names) if _normalize_name(other) == _normalize_name(name)]


@lru_cache(maxsize=1 << 16)
def _normalize_name(name: str) -> str:
    words = name.casefold().replace("_", " ").split()
    return " ".join(word[0] + word[1:].replace("-", " ") for word in words)  # -1 is not 1


def _list_names(names: Iterable[str]) -> str:
    quoted = [repr(name) for name in names]
    return ", ".join(quoted[:_MAX_NAMES]) + (
        f" and {len(quoted) - _MAX_NAMES} more" if len(quoted) > _MAX_NAMES else ""
    )
