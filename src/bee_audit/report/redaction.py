"""Redaction for shareable outputs: the page without samples, Markdown and JUnit.

This is an allow-list. Text in a stored result passes only through its rule in `FIELD_RULES`.
"""

from collections.abc import Callable, Mapping
from typing import Any, Literal, TypeVar, get_args, get_origin

import regex
from pydantic import BaseModel

from bee_audit.language.dictionary import find_probable_names, is_public_phrase
from bee_audit.results import Finding, Note, Report
from bee_audit.results.leakage import LEAKAGE_LABEL

WITHHELD = "WITHHELD"
_WITHHELD_MESSAGE = "A message is withheld because it may quote the data. The full report has it."
_BUILT_IN_PARTS = ("border", "thumbnail", "function words")
_COLUMN_DETECTORS = ("label-copies", "field-relations")  # their descriptions name columns
_BUILT_IN_MODELS = ("probe", "zero-shot", "mitigated", "small-reference")
# The whole fingerprint is the key of the redacted ids.
_FINGERPRINT_PREFIX_LENGTH = 12
ResultT = TypeVar("ResultT", bound=BaseModel)


def get_shareable_text(message: str) -> Note:
    """The shareable wording of a `Note`, or a placeholder for any other message."""
    return Note(message.shareable if isinstance(message, Note) else _WITHHELD_MESSAGE)


def can_hold_text(annotation: Any) -> bool:
    """Whether a field of this type can hold free text, outside the fields of nested results."""
    if get_origin(annotation) is Literal or annotation in (int, float, bool, type(None), ...):
        return False
    if arguments := get_args(annotation):
        return any(map(can_hold_text, arguments))
    return not (isinstance(annotation, type) and issubclass(annotation, BaseModel))


class Redactor:
    """Redacts the parts of one report, with the same replacement for an id or a model's name everywhere."""

    def __init__(self, report: Report) -> None:
        findings = [*report.all_findings, *(finding for entry in report.classes for finding in entry.against)]
        examples = (example for finding in findings for example in (*finding.examples, *finding.counterexamples))
        self._names = find_probable_names({example.text for example in examples if report.modality == "text"})
        columns = (*report.input.sample_columns, *report.input.other_columns) if report.input else ()
        self._private_columns = [name for name in columns if name and not self.is_public(name)]
        self._models = {test.model: f"model {number}" for number, test in enumerate(report.stressed, 1)}
        self._leakage_descriptions = {
            entry.description: self.redact_result(entry).description for entry in report.leakage
        }
        self._ids = {
            finding.id: finding.id if self._has_public_id(finding) else report.compute_redacted_id(finding)
            for finding in findings
        }
        self._ids |= {finding.id: finding.id for finding in report.leakage_findings}

    def redact_result(self, result: ResultT) -> ResultT:
        """A copy of a stored result. A text field without a rule has each of its strings withheld."""
        if isinstance(result, Finding):
            result = result.model_copy(update={"concepts": self._describe_finding(result)})
        values = {}
        for name, field in type(result).model_fields.items():
            default_rule = _withhold if can_hold_text(field.annotation) else _keep
            rule = FIELD_RULES.get(type(result).__name__, {}).get(name, default_rule)
            values[name] = rule(self, getattr(result, name))
        return result.model_copy(update=values)

    def transform_value(self, value: Any, transform_text: Callable[[str], str]) -> Any:
        """Apply `transform_text` to each string and key in `value`, and redact the results nested in it."""
        if isinstance(value, BaseModel):
            return self.redact_result(value)
        if isinstance(value, Mapping):
            return dict(self.transform_value(item, transform_text) for item in value.items())
        if isinstance(value, tuple | list):
            return tuple(self.transform_value(item, transform_text) for item in value)
        return transform_text(value) if isinstance(value, str) else value

    def is_public(self, phrase: str) -> bool:
        return is_public_phrase(phrase) and self._names.isdisjoint(regex.split(r"[ -]", phrase))

    def redact_phrase(self, phrase: str) -> str:
        return phrase if self.is_public(phrase) else WITHHELD

    def redact_id(self, finding_id: str) -> str:
        return self._ids.get(finding_id, WITHHELD)

    def redact_model(self, name: str) -> str:
        return name if name in _BUILT_IN_MODELS else self._models.get(name, WITHHELD)

    def _describe_finding(self, finding: Finding) -> tuple[str, ...]:
        if description := self._describe_cue(finding):
            return (description,)
        placeholder = "a withheld phrase" if " " in finding.name else "a withheld word"
        lead = finding.name if self.is_public(finding.name) else placeholder
        return (lead, *filter(self.is_public, finding.concepts[1:]))

    def _describe_cue(self, finding: Finding) -> str | None:
        """The description of a finding that is not a concept. Only the leading cue is known not to quote a sample."""
        cue = finding.cues[0]
        if finding.label == LEAKAGE_LABEL and finding.name in self._leakage_descriptions:
            return self._leakage_descriptions[finding.name]
        if cue.kind == "concept":
            return None
        if not cue.contains_sample_text:
            columns = self._private_columns if cue.detector in _COLUMN_DETECTORS else []
            return regex.sub(r"(?<!\w)\L<columns>(?!\w)", WITHHELD, finding.name, columns=columns or [WITHHELD])
        if cue.detector == "metadata":
            column = cue.parameters["measure"].partition(":")[2]
            values = "one value" if cue.parameters.get("threshold") is None else "a range of values"
            return f"{values} of {column if self.is_public(column) else 'a column'}"
        return (
            f"a repeated {cue.parameters['measure']}"
            if cue.detector == "boilerplate"
            else f"a withheld {cue.detector} cue"
        )

    def _has_public_id(self, finding: Finding) -> bool:
        """Whether the id consists of words that the redacted finding shows anyway, and a number for duplicates."""
        shown = f"not {self._describe_finding(finding)[0]} {self.redact_phrase(finding.field or '')}"
        key = regex.sub(r"(?<=\D)-\d$", "", finding.id.removeprefix(f"{finding.label}/"))
        shown_words, key_words = (set(regex.findall(r"[^\s:(),'-]+", text.lower())) for text in (shown, key))
        return key_words <= shown_words and self._describe_finding(finding)[0] == finding.name


Rule = Callable[[Redactor, Any], Any]


def _create_text_rule(transform_text: Callable[[Redactor, str], str]) -> Rule:
    return lambda redactor, value: redactor.transform_value(value, lambda text: transform_text(redactor, text))


def _create_constant_rule(replacement: Any) -> Rule:
    return lambda _redactor, _value: replacement


_keep = _create_text_rule(lambda _redactor, text: text)
_withhold = _create_text_rule(lambda _redactor, _text: WITHHELD)
_redact_phrases = _create_text_rule(Redactor.redact_phrase)
_redact_ids = _create_text_rule(Redactor.redact_id)
_redact_models = _create_text_rule(Redactor.redact_model)
_redact_notes = _create_text_rule(lambda _redactor, note: get_shareable_text(note))
_drop_items, _drop_value = _create_constant_rule(()), _create_constant_rule(None)


def _redact_untested(redactor: Redactor, reasons: Mapping[str, str]) -> dict[str, str]:
    return {redactor.redact_id(finding_id): get_shareable_text(reason) for finding_id, reason in reasons.items()}


def _drop_private_keys(redactor: Redactor, values: Mapping[str, Any]) -> dict[str, Any]:
    return {phrase: value for phrase, value in values.items() if redactor.is_public(phrase)}


def _redact_read_options(redactor: Redactor, options: Mapping[str, Any]) -> dict[str, Any]:
    labels = ("class_names", "target")
    return {name: value if name in labels else _redact_phrases(redactor, value) for name, value in options.items()}


def _redact_part_name(redactor: Redactor, name: str) -> str:
    return name if name in _BUILT_IN_PARTS else redactor.redact_phrase(name)


def _redact_encoder(_redactor: Redactor, name: str | None) -> str | None:
    """Only the defaults are known to be public: "owner/name" may be a private repository or a relative path."""
    from bee_audit.models.encoders.loading import DEFAULT_IMAGE_ENCODER, DEFAULT_TEXT_ENCODER, MULTILINGUAL_TEXT_ENCODER

    repository = name and name.partition("@")[0]
    return (
        repository
        if repository in (None, DEFAULT_TEXT_ENCODER, MULTILINGUAL_TEXT_ENCODER, DEFAULT_IMAGE_ENCODER)
        else WITHHELD
    )


# By type and field. `_keep` is for class names and for text that the product writes without reading the data.
# A type that is reached only through a dropped field needs no rules.
FIELD_RULES: dict[str, dict[str, Rule]] = {
    "Report": {
        "language": _keep,
        "input": _drop_value,
        "labels": _keep,
        "searched": _keep,
        "not_searched": _keep,
        "decision_notes": _redact_notes,
        "accuracy": _keep,
        "versions": _keep,
        "notes": _redact_notes,
        "read_options": _redact_read_options,
        "fingerprint": lambda _redactor, fingerprint: fingerprint[:_FINGERPRINT_PREFIX_LENGTH],
        "decisions": _drop_items,
        "source": _drop_value,
        "first_saved_in": _drop_value,
    },
    "RowCounts": {"skipped": _drop_items},
    "Settings": {
        "encoder": _redact_encoder,
        "concepts": _redact_phrases,
        "keep": _redact_phrases,
        "drop": _redact_phrases,
        "task": _withhold,
        "captioner": _withhold,
        "instructor": _withhold,
        "endpoint": _withhold,
    },
    "ClassResult": {"name": _keep},
    "LegitimateCue": {
        "concept": _redact_phrases,
        "field": _redact_phrases,
        "reason": _create_constant_rule("seems to define the class"),
    },
    "PartResult": {"name": _redact_part_name},
    "SplitLeakage": {"column": _redact_phrases, "example_rows": _drop_items},
    "Movement": {"concepts": _drop_private_keys},
    "Finding": {
        "id": _redact_ids,
        "label": _keep,
        "concepts": _keep,  # `redact_result` has replaced them
        "visual_kind": _keep,
        "field": _redact_phrases,
        "examples": _drop_items,
        "counterexamples": _drop_items,
    },
    "Cue": {
        "detector": _keep,
        "key": _withhold,
        "description": _withhold,
        "parameters": _create_constant_rule({}),
        "field": _redact_phrases,
        "family": _withhold,
    },
    "Provenance": {
        "concentrations": _drop_items,
        "duplicates": _drop_value,
        "template": _drop_value,
        "sentences": _drop_items,
    },
    "StressResult": {"examples": _drop_items, "toward": _keep},
    "Gap": {"examples": _drop_items},
    "ClassEffect": {"label": _keep},
    "Accuracy": {"swapped_classes": _keep},
    "ModelStress": {
        "model": _redact_models,
        "identity": _drop_value,
        "fingerprint": _drop_value,
        "results": _redact_ids,
        "gaps": _redact_ids,
        "groups": _drop_items,
        "untested": _redact_untested,
    },
    "Mitigation": {
        "findings": _redact_ids,
        "method": _keep,
        "selection": _keep,
        "reason": _keep,
        "notes": _redact_notes,
        "files": _create_constant_rule({}),
    },
    "Performance": {"effects": _redact_ids},
    "Candidate": {"method": _keep},
    "Shortfall": {"finding": _redact_ids, "label": _keep},
}
DROP_RULES = (_drop_items, _drop_value)
