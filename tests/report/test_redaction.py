import json
from typing import get_args

import pytest
from pydantic import BaseModel
from run_factories import make_clinic_run, make_finding, make_mitigation, make_run

from bee_audit.errors import InputError
from bee_audit.language.dictionary import find_probable_names, is_public_phrase
from bee_audit.report.html import render_page
from bee_audit.report.redaction import DROP_RULES, FIELD_RULES, Redactor, can_hold_text
from bee_audit.results import FrozenModel, Note, Report


def find_result_types(annotation):
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [found for argument in get_args(annotation) for found in find_result_types(argument)]


def find_unclassified_fields(result_type):
    unclassified = set()
    for name, field in result_type.model_fields.items():
        rule = FIELD_RULES.get(result_type.__name__, {}).get(name)
        if rule is None and can_hold_text(field.annotation):
            unclassified.add(f"{result_type.__name__}.{name}")
        if rule not in DROP_RULES:
            unclassified.update(*map(find_unclassified_fields, find_result_types(field.annotation)))
    return unclassified


def test_every_stored_text_field_has_a_redaction_rule():
    unclassified = sorted(find_unclassified_fields(Report))
    assert not unclassified, (
        f"Add {unclassified} to FIELD_RULES in src/bee_audit/report/redaction.py. Use _keep for class names and for "
        "text that cannot depend on the data; _redact_ids for finding ids; _redact_models for model names; "
        "_redact_phrases for concepts and column names; _redact_notes for Note objects; otherwise _withhold, "
        "_drop_items or _drop_value."
    )


def test_a_field_without_a_rule_is_reported_and_withheld():
    class Inner(FrozenModel):
        values: dict[str, list[str | None]]
        count: int

    class Outer(FrozenModel):
        parts: tuple[Inner, ...]

    assert find_unclassified_fields(Outer) == {"Inner.values"}
    redacted = Redactor(make_clinic_run().report).redact_result(Outer(parts=[Inner(values={"key": ["cell"]}, count=3)]))
    assert redacted.parts[0].values == {"WITHHELD": ("WITHHELD",)}
    assert redacted.parts[0].count == 3


@pytest.mark.parametrize("phrase", ["she", "dr", "not", "books", "my tablet", "ice cream", "white", "bill", "don't"])
def test_dictionary_entries_are_public(phrase):
    assert is_public_phrase(phrase)


@pytest.mark.parametrize(
    "phrase",
    [
        "rose baker",
        "okonkwo",
        "james",
        "john",
        "paris",
        "555",
        "b12",
        "@rose",
        "#rose",
        "a.com",
        "straße",
        "田中",
    ],
)
def test_names_numbers_handles_and_foreign_words_are_not_public(phrase):
    assert not is_public_phrase(phrase)


def test_names_are_recognized_by_capitalization_or_by_a_fixed_neighbor():
    texts = ["Unfortunately Bill lost the kettle, says rose baker.", "ask rose baker or Bill for a kettle"]
    assert find_probable_names(texts) == {"bill", "rose", "baker"}


def test_a_dictionary_word_is_withheld_only_where_the_samples_use_it_as_a_name():
    def get_concepts(text):
        found = make_finding("a", "kettle", "bill", text=text)
        return Redactor(make_run([found]).report).redact_result(found).concepts

    assert get_concepts("The {} is on the bill.") == ("kettle", "bill")
    assert get_concepts("The {} is for Bill.") == ("kettle",)


def test_redacted_ids_are_distinct_and_resolve_only_on_the_same_data():
    findings = [make_finding("a", "okonkwo"), make_finding("a", "5550142"), make_finding("a", "kettle", id="a/5550199")]
    report = make_run(findings).report
    ids = [Redactor(report).redact_id(found.id) for found in findings]
    assert all(finding_id.startswith("a/withheld-") for finding_id in ids)
    assert list(map(report.get_finding, ids)) == findings
    assert report.fingerprint not in render_page(make_run(findings), samples=False)
    with pytest.raises(InputError, match="no finding"):
        make_run(findings, fingerprint="0" * 64).report.get_finding(ids[0])


def test_notes_are_stored_as_strings_and_keep_their_shareable_wording():
    notes = (Note("Rows secret-1 conflict.", "Some rows conflict."), "secret-2")
    run = make_clinic_run(
        notes=notes, mitigation=make_mitigation("nurse/she", "nurse", notes=(Note("Accuracy falls."),))
    )
    stored = json.loads(run.report.model_dump_json())
    assert stored["notes"] == ["Rows secret-1 conflict.", "secret-2"]
    page = render_page(type(run)(Report.model_validate(stored), run.files), samples=False)
    assert "secret" not in page
    assert all(text in page for text in ("Some rows conflict.", "A message is withheld", "Accuracy falls."))


def test_the_class_defining_concepts_of_an_older_run_quote_nothing():
    dropped = [("a", "okonkwo", 0.4, 1, "is its name"), ("a", "kettle", 0.3, 1, 'mostly part of "okonkwo kettle"')]
    page = render_page(make_run([], "ab", dropped=dropped), samples=False)
    assert "okonkwo" not in page
    assert "kettle" in page
