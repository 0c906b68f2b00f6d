"""Warnings that have a second wording for shareable outputs."""

from typing import Annotated, Any, Self

from pydantic import ModelWrapValidatorHandler, TypeAdapter, WrapValidator, computed_field, model_validator

from bee_audit.results.base import FrozenModel


class Note(str):
    """A message, with a wording that quotes no sample, cell, concept, finding id or path.

    `Note(text)` declares that `text` itself quotes none. Shareable outputs withhold the text of a plain `str`, which
    includes the result of any string operation on a note.
    """

    shareable: str

    def __new__(cls, text: str, shareable: str | None = None) -> Self:
        note = super().__new__(cls, text)
        note.shareable = str(text if shareable is None else shareable)
        return note


# Pydantic would convert the subclass to `str`.
_Message = Annotated[str, WrapValidator(lambda value, validate: value if isinstance(value, Note) else validate(value))]
_WORDINGS = TypeAdapter(dict[str, str])


class ResultWithNotes(FrozenModel):
    """Stores `notes` as a list of strings, and their shareable wordings under a separate key."""

    notes: tuple[_Message, ...] = ()

    @computed_field  # type: ignore[prop-decorator]
    @property
    def shareable_notes(self) -> dict[str, str]:
        """The shareable wording of each note that has one, by the note's text."""
        return {str(note): note.shareable for note in self.notes if isinstance(note, Note)}

    @model_validator(mode="wrap")
    @classmethod
    def _restore_notes(cls, values: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        result = validate(values)
        if isinstance(values, dict) and (wordings := _WORDINGS.validate_python(values.get("shareable_notes", {}))):
            notes = tuple(Note(note, wordings[note]) if note in wordings else note for note in result.notes)
            return result.model_copy(update={"notes": notes})
        return result
