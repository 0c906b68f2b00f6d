"""The interface of a detector, and the matrix of matches that a scan builds from it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from bee_audit.arrays import Ints, Mask, indices_to_mask
from bee_audit.data import Dataset, Sample
from bee_audit.detectors.text.fields import PREFERENCE_FIELDS
from bee_audit.results.cue import Cue


@dataclass(frozen=True, eq=False)
class CueMatrix:
    """Cues, and the boolean [rows, cues] matrix of the rows that match each."""

    cues: tuple[Cue, ...]
    matches: sparse.csc_array

    @classmethod
    def from_masks(cls, cue_masks: Iterable[tuple[Cue, Mask]], row_count: int) -> "CueMatrix":
        """Build a matrix from one mask per cue. A cue that matches every row or no row is omitted."""
        varying = [(cue, np.flatnonzero(mask)) for cue, mask in cue_masks if mask.any() and not mask.all()]
        indices = np.concatenate([np.zeros(0, np.int32), *(rows for _, rows in varying)], dtype=np.int32)
        offsets = np.cumsum([0, *(len(rows) for _, rows in varying)], dtype=np.int32)
        matches = sparse.csc_array((np.ones(len(indices), dtype=bool), indices, offsets), (row_count, len(varying)))
        return cls(tuple(cue for cue, _ in varying), matches)

    @classmethod
    def concatenate(cls, matrices: Sequence["CueMatrix"]) -> "CueMatrix":
        cues = tuple(cue for matrix in matrices for cue in matrix.cues)
        return cls(cues, sparse.hstack([matrix.matches for matrix in matrices], format="csc"))

    def select_columns(self, columns: Ints) -> "CueMatrix":
        return CueMatrix(tuple(self.cues[column] for column in columns), self.matches[:, columns])

    def get_rows(self, column: int) -> Ints:
        """The indices of the rows that match the cue in `column`."""
        return self.matches.indices[self.matches.indptr[column] : self.matches.indptr[column + 1]]


class Detector(ABC):
    """Proposes and evaluates one kind of cue.

    `find_cues` must not use `dataset.labels` to define a cue: the scan's p-values assume that cues are independent of
    the labels under the null hypothesis.

    Attributes
    ----------
    name
        The value of `Cue.detector` for this detector's cues.
    title
        What it searches for, in a few words, for the list that a clean result shows. The default is `name`.
    finds_artifacts
        The value of `Cue.is_artifact` for this detector's cues. The default is false.
    """

    name: str
    title: str = ""
    reads_whole_sample: bool = False
    """Whether it ignores fields. On preference data, the scan then gives it the response alone."""
    finds_artifacts: bool = False

    @abstractmethod
    def find_cues(self, dataset: Dataset) -> Sequence[Cue]:
        """Propose the cues to test. Subclasses must implement it.

        Parameters
        ----------
        dataset
            The scanned dataset, with `samples`, `fields` and `metadata`.
        """

    @abstractmethod
    def detect_cue(self, cue: Cue, samples: Sequence[Sample]) -> Mask:
        """Return a boolean array of the samples that match a cue. Subclasses must implement it.

        Parameters
        ----------
        cue
            A cue from `find_cues`.
        samples
            Texts, or `ImageSample` objects whose `open()` returns a PIL image. They need not be in the dataset.
        """

    def applies_to(self, dataset: Dataset) -> bool:
        """Whether the data has what the detector searches, such as several text columns.

        Parameters
        ----------
        dataset
            As for `find_cues`.
        """
        return True

    def detect_any(self, cues: Sequence[Cue], samples: Sequence[Sample]) -> Mask:
        """Return a boolean array of the samples that match at least one cue.

        Parameters
        ----------
        cues
            Cues from `find_cues`.
        samples
            As for `detect_cue`.
        """
        return np.any([self.detect_cue(cue, samples) for cue in cues], axis=0)

    def build_matrix(self, dataset: Dataset) -> CueMatrix:
        """Propose cues and evaluate them on all rows. Override it where the cues share work.

        Parameters
        ----------
        dataset
            As for `find_cues`.
        """
        cue_masks = ((cue, np.asarray(self.detect_cue(cue, dataset.samples), bool)) for cue in self.find_cues(dataset))
        return CueMatrix.from_masks(cue_masks, len(dataset))


def find_distinct_rows(dataset: Dataset) -> Mask:
    """The rows that count as evidence: one per distinct pair of sample and label.

    A user-supplied validation split is excluded, since it may be balanced on purpose and no model is trained on it.
    """
    is_counted = ~(dataset.held_out & dataset.own_validation)
    if dataset.fields == PREFERENCE_FIELDS:  # The two rows of a pair mirror each other, so only one counts.
        is_counted &= np.random.default_rng(0).integers(2, size=dataset.read + 1)[dataset.rows] == dataset.labels
    rows = np.flatnonzero(is_counted)
    pairs = dataset.original.astype(np.int64) * len(dataset.classes) + dataset.labels
    return indices_to_mask(rows[np.unique(pairs[rows], return_index=True)[1]], len(dataset))
