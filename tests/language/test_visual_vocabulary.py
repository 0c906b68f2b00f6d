import re

from bee_audit.language.visual_vocabulary import PROMPT_TEMPLATES, load_vocabulary


def test_names_are_unique_short_and_lower_case():
    names = [concept.name for concept in load_vocabulary()]
    assert len(set(names)) == len(names) > 1500
    assert [name for name in names if not re.fullmatch(r"[a-z0-9'-]+( [a-z0-9'-]+){0,2}", name)] == []


def test_vocabulary_covers_every_kind():
    kinds = {concept.name: concept.kind for concept in load_vocabulary()}
    assert set(kinds.values()) == set(PROMPT_TEMPLATES)
    assert (kinds["kitchen"], kinds["sketch"], kinds["watermark"]) == ("place", "style", "overlay")


def test_prompt_contains_concept_name():
    assert all(concept.name in concept.prompt for concept in load_vocabulary())
