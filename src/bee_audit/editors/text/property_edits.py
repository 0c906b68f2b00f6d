"""Edits of a text cue that is not a concept. Its placebos are formatting marks, which also preserve the meaning."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from bee_audit.detectors.text.formatting import measure_texts
from bee_audit.editors.protocol import Editor
from bee_audit.editors.text.fields import FieldSelector
from bee_audit.editors.text.marks import MARK_ADDERS, create_mark_remover
from bee_audit.editors.text.splicing import add_final_punctuation, capitalize_first, split_sentences
from bee_audit.models.encoders import Encoder
from bee_audit.results import Cue

_MAX_EXCERPTS = 8


class PropertyEdits:
    removal_control_name = "removed"

    def __init__(self, editor: Editor, cue: Cue, fields: FieldSelector) -> None:
        self._editor, self._cue, self._fields = editor, cue, fields
        self.placebos = [
            name for name in MARK_ADDERS if name not in (cue.parameters.get("measure"), "final-punctuation")
        ]
        self._is_length = cue.parameters.get("measure") == "length"

    def add_to_text(self, original: str, placebos: list[int]) -> list[str] | None:
        """The text with the cue, then with each placebo in `placebos` (indices) instead."""
        if (text := self._editor.add_cue(self._cue, [original])[0]) is None:
            return None
        if self._is_length and not self._cue.parameters["high"]:
            # Both arms have the excerpt's content, so that lost content is not attributed to the length.
            original = self._editor.remove_cue(self._cue, [text])[0]
        return [text, *(self._fields.edit_all(original, MARK_ADDERS[self.placebos[index]]) for index in placebos)]

    def remove_from_text(self, text: str) -> str | None:
        is_truncation = self._is_length and self._cue.parameters["high"]  # It would also remove content.
        return None if is_truncation else self._editor.remove_cue(self._cue, [text])[0]


class FormattingEditor:
    """Edits length, capitalization and marks, and the headers and footers whose text `is_neutral`."""

    def __init__(self, encoder: Encoder, is_neutral: Callable[[str], bool]) -> None:
        self._encoder, self._is_neutral = encoder, is_neutral

    def supports_cue(self, cue: Cue) -> bool:
        return (
            self._is_neutral(cue.parameters["value"]) if cue.detector == "boilerplate" else cue.detector == "formatting"
        )

    def add_cue(self, cue: Cue, samples: Sequence[str]) -> list[str]:
        return self._edit_samples(cue, samples, increase=cue.parameters["high"])

    def remove_cue(self, cue: Cue, samples: Sequence[str]) -> list[str]:
        return self._edit_samples(cue, samples, increase=not cue.parameters["high"])

    def _edit_samples(self, cue: Cue, samples: Sequence[str], *, increase: bool) -> list[str]:
        fields = FieldSelector(cue.parameters.get("field_position"))
        return [fields.edit_all(sample, lambda text: self._edit_text(cue, text, increase)) for sample in samples]

    def _edit_text(self, cue: Cue, text: str, increase: bool) -> str:
        measure, is_high = cue.parameters["measure"], cue.parameters["high"]
        threshold, value = cue.parameters.get("threshold") or 0, cue.parameters.get("value") or ""
        match measure:
            case "length":
                return _repeat_text(text, threshold) if increase else self._select_excerpt(text, threshold)
            case "capitals" if increase and is_high:
                end = text.find(" ", math.ceil(1.2 * (threshold or 1) * len(text)))
                return text.upper() if end < 0 else text[:end].upper() + text[end:]
            case "capitals" if increase or (is_high and threshold == 1):
                return "".join(map(capitalize_first, split_sentences(text if increase else text.lower())))
            case "capitals":
                return text.lower()
            case "header":
                return f"{value} {text}" if increase else text.strip().removeprefix(value).lstrip()
            case "footer":
                return (
                    f"{add_final_punctuation(text)} {value}" if increase else text.strip().removesuffix(value).rstrip()
                )
        return (MARK_ADDERS[measure] if increase else create_mark_remover(measure))(text)

    def _select_excerpt(self, text: str, max_words: float) -> str:
        """The sentence of at most `max_words` that is most similar to the whole text."""
        pieces = [piece.strip() for piece in split_sentences(text)]
        short = [
            p for p, length in zip(pieces, measure_texts(pieces)["length"], strict=True) if 0 < length <= max_words
        ]
        if not short:
            return text
        whole, *parts = self._encoder.embed([text, *short[:_MAX_EXCERPTS]])
        return short[int(np.argmax(np.array(parts) @ whole))]


def _repeat_text(text: str, min_words: float) -> str:
    """Lengthen a text without adding content."""
    count = int(min_words // max(measure_texts([text])["length"][0], 1))
    return " ".join([*[add_final_punctuation(text)] * max(count, 1), text])
