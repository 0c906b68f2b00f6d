"""The row editor for texts."""

from dataclasses import replace
from functools import partial
from itertools import count, islice

import numpy as np

from bee_audit.arrays import Ints
from bee_audit.context import RunContext
from bee_audit.editors.protocol import Edit, EditBudget, UntestableError, find_editor
from bee_audit.editors.text.concept_edits import ConceptEdits
from bee_audit.editors.text.corpus import Corpus
from bee_audit.editors.text.fields import FieldSelector
from bee_audit.editors.text.patterns import PatternEditor
from bee_audit.editors.text.placebos import PLACEBO_COUNT
from bee_audit.editors.text.property_edits import FormattingEditor, PropertyEdits
from bee_audit.results import Finding

_CHARACTER_BUDGET = 50_000  # per finding and direction
_MAX_TEXT_LENGTH = 1000  # approximately where small encoders truncate
_MIN_ROWS, _MAX_ROWS = 80, 160
_PLACEBOS_PER_ROW = 3


class TextEditor:
    """Keeps an edit only if the cue's detector matches one arm and not the other."""

    def __init__(self, context: RunContext) -> None:
        self._context, self._corpus = context, Corpus(context)
        texts = self._corpus.texts
        length = np.mean([min(len(text), _MAX_TEXT_LENGTH) for text in texts[:: max(1, len(texts) // 1000)]])
        self.budget = EditBudget(int(np.clip(_CHARACTER_BUDGET / length, _MIN_ROWS, _MAX_ROWS)), _PLACEBOS_PER_ROW)

    def add_to_rows(self, finding: Finding, rows: Ints, rng: np.random.Generator, *, placebos: int) -> list[Edit]:
        cue_edits = self.create_edits(finding, rng)
        names, edits = cue_edits.placebos, []
        # Successive permutations use each placebo equally often, and in varying combinations.
        index_cycle = (int(index) for _ in count() for index in rng.permutation(len(names)))
        for row in rows.tolist() if names else []:
            indices = list(dict.fromkeys(islice(index_cycle, placebos)))
            if versions := cue_edits.add_to_text(self._corpus.texts[row], indices):
                edits.append(Edit(row, "add", versions[0], tuple(versions[1:]), tuple(names[n] for n in indices)))
        return self._filter_valid_edits(finding, edits)

    def remove_from_rows(self, finding: Finding, rows: Ints, rng: np.random.Generator) -> list[Edit]:
        cue_edits, samples = self.create_edits(finding, rng), self._corpus.texts
        pairs = ((row, cue_edits.remove_from_text(samples[row])) for row in rows.tolist())
        edits = [
            Edit(row, "remove", samples[row], (new,), (cue_edits.removal_control_name,)) for row, new in pairs if new
        ]
        return self._filter_valid_edits(finding, edits)

    def create_edits(
        self, finding: Finding, rng: np.random.Generator, substitute_count: int = PLACEBO_COUNT
    ) -> ConceptEdits | PropertyEdits:
        """Raises `UntestableError` for a cue that is not a concept and has no editor."""
        context, cue = self._context, finding.cues[0]
        is_neutral = partial(self._corpus.is_neutral_text, label=finding.label)
        built_in = FormattingEditor(context.encoder, is_neutral), PatternEditor(is_neutral)
        if editor := find_editor(cue, (*context.editors, *context.detectors.values(), *built_in)):
            return PropertyEdits(editor, cue, FieldSelector.from_finding(context.dataset, finding))
        if cue.detector == "metadata" or cue.parameters.get("location") == "column":
            raise UntestableError("It is a column, which no edit of a text can change.")
        if finding.kind != "concept":
            raise UntestableError("No editor can add or remove it without risk of changing the true label.")
        return ConceptEdits(self._corpus, finding, context.get_match_mask(finding), rng, substitute_count)

    def _filter_valid_edits(self, finding: Finding, edits: list[Edit]) -> list[Edit]:
        if not edits:
            return []
        texts = [text for edit in edits for text in (edit.with_cue, *edit.without_cue)]
        matches = iter(self._context.detect_cue(finding, texts))
        valid = []
        for edit in edits:
            has_cue, *control_matches = islice(matches, 1 + len(edit.without_cue))
            clean = [index for index, is_match in enumerate(control_matches) if not is_match]
            if has_cue and (clean or not control_matches):
                controls, names = tuple(edit.without_cue[i] for i in clean), tuple(edit.placebos[i] for i in clean)
                valid.append(replace(edit, without_cue=controls, placebos=names))
        return valid
