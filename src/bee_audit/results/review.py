"""The user's decisions on findings, and the provenance of their cues."""

from typing import Literal

from bee_audit.results.base import FrozenModel, Share

Verdict = Literal["shortcut", "legitimate"]


class Decision(FrozenModel):
    """A verdict on the finding of class `label` that `concepts` describe, in one text column if `field` is set.

    `file` is the decisions file that it was read from. `named` is true if that is not the run's own `decisions.toml`.
    """

    label: str
    concepts: tuple[str, ...]
    verdict: Verdict
    reason: str
    field: str | None = None
    file: str | None = None
    named: bool = False


class Concentration(FrozenModel):
    """A subset of the data in which the cue is much more frequent than in the rest.

    `name` is the column, and `value` is its value, the directory or the row range. `inside` and `outside` are the
    shares of matching rows in the subset and in the rest: within the finding's class if `within_class`, else overall.
    """

    kind: Literal["column", "folder", "stretch"]
    name: str
    value: str
    inside: Share
    outside: Share
    within_class: bool = True


class Repetition(FrozenModel):
    """The share of the class's matching rows that repeat one another, and the most repeated content."""

    share: Share
    example: str


class Validation(FrozenModel):
    """The cue's frequency in the validation rows. `blind` means that they have the same association as training."""

    inside: Share
    outside: Share
    blind: bool


class Provenance(FrozenModel):
    """Why a cue is associated with a label. `sentences` describes the other fields and quotes no sample."""

    concentrations: tuple[Concentration, ...] = ()
    duplicates: Repetition | None = None
    template: Repetition | None = None
    validation: Validation | None = None
    sentences: tuple[str, ...] = ()
