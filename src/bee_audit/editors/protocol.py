"""The interfaces of editors."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol, runtime_checkable

import numpy as np

from bee_audit.arrays import Ints
from bee_audit.data import Sample
from bee_audit.results import Cue, Finding

Direction = Literal["add", "remove"]


@dataclass(frozen=True)
class Edit:
    """One dataset row with and without a cue.

    For "add", `with_cue` is the edited sample and `without_cue` has the same edit made with placebos. For "remove",
    `with_cue` is the original. `placebos` names each entry of `without_cue`; rows share the names, so that the effect
    of each placebo can be estimated.
    """

    row: int
    direction: Direction
    with_cue: Sample
    without_cue: tuple[Sample, ...]
    placebos: tuple[str, ...]


Edits = Mapping[str, Sequence[Edit]]  # by finding id


@dataclass(frozen=True)
class EditBudget:
    """The number of rows to edit per direction, and of placebos per row."""

    rows: int
    placebos: int


class UntestableError(Exception):
    """No valid edit exists for a finding. The message gives the reason."""


class RowEditor(Protocol):
    """Edits dataset rows, omitting those whose edit fails. `rng` selects phrases and backgrounds."""

    @property
    def budget(self) -> EditBudget: ...

    def add_to_rows(self, finding: Finding, rows: Ints, rng: np.random.Generator, *, placebos: int) -> list[Edit]:
        """Add the cue to `rows`, which do not match it, with `placebos` controls for each."""
        ...

    def remove_from_rows(self, finding: Finding, rows: Ints, rng: np.random.Generator) -> list[Edit]:
        """Remove the cue from `rows`, which match it and are of the finding's class."""
        ...


@runtime_checkable
class Editor(Protocol):
    """Adds one kind of cue to samples, or removes it. A detector that has these methods is the editor of its cues.

    An edit is a text or a PIL image, or None if the sample cannot be edited. It must not change the true label. The
    stress test supplies the placebos, and discards an edit that the cue's detector does not confirm.
    """

    def supports_cue(self, cue: Cue) -> bool:
        """Whether this editor can add and remove a cue.

        Parameters
        ----------
        cue
            The leading cue of a finding.
        """

    def add_cue(self, cue: Cue, samples: Sequence[Any]) -> Sequence[Any]:
        """Return one edit per sample, with the cue added.

        Parameters
        ----------
        cue
            A supported cue.
        samples
            Texts or images that do not match the cue.
        """

    def remove_cue(self, cue: Cue, samples: Sequence[Any]) -> Sequence[Any]:
        """Return one edit per sample, with the cue removed.

        Parameters
        ----------
        cue
            A supported cue.
        samples
            Texts or images that match the cue.
        """


def find_editor(cue: Cue, candidates: Iterable[object]) -> Editor | None:
    return next((each for each in candidates if isinstance(each, Editor) and each.supports_cue(cue)), None)
