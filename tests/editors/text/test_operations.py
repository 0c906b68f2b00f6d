import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bee_audit.detectors.text.formatting import measure_texts
from bee_audit.editors.text.gender import create_gender_swap
from bee_audit.editors.text.marks import MARK_ADDERS, create_mark_remover
from bee_audit.editors.text.phrases import generate_template_phrases, mine_phrases
from bee_audit.editors.text.placebos import Placebos, list_common_words, select_substitutes
from bee_audit.editors.text.splicing import insert_phrases, replace_spans, split_sentences
from bee_audit.editors.text.word_usage import WordUsage
from bee_audit.language.tokens import find_spans


def replace_concepts(text, concepts, replacement):
    return replace_spans(text, find_spans(text, concepts), replacement, is_english=True)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.text(alphabet='aB .!?\n。"', max_size=40))
def test_split_sentences_is_lossless(text):
    assert "".join(split_sentences(text)) == text


def test_abbreviation_is_not_a_sentence_boundary():
    assert split_sentences("Dr. Lee met Mrs. Ng. Really? Yes.") == ["Dr. Lee met Mrs. Ng. ", "Really? ", "Yes."]


def test_phrases_are_inserted_at_random_sentence_boundaries():
    rng = np.random.default_rng(0)
    made = {insert_phrases("One two. Three four", ["New."], rng) for _ in range(30)}
    assert made == {"New. One two. Three four", "One two. New. Three four", "One two. Three four. New."}


@pytest.mark.parametrize(
    ("female", "male"),
    [
        ("She took her dog to the vet herself.", "He took his dog to the vet himself."),
        ("Ms. Lee says the prize is hers, so call her.", "Mr. Lee says the prize is his, so call him."),
        ("We gave her a book. She'll like it, she's sure.", "We gave him a book. He'll like it, he's sure."),
        ("HER MS is in music.", "HIS MS is in music."),
    ],
)
def test_gender_is_swapped_with_agreement(female, male):
    gender = create_gender_swap(["her", "she"])
    assert gender.swap_from_cue(female) == male
    assert gender.swap_to_cue(male) == female


def test_only_nouns_among_the_concepts_are_swapped():
    assert create_gender_swap(["she", "woman"]).swap_to_cue("He is a man with a son.") == "She is a woman with a son."
    assert create_gender_swap(["grandmother", "sister"]) is None


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Honestly, it was fine.", "It was fine."),
        ("It was fine, honestly.", "It was fine."),
        ("It was honestly fine.", "It was fine."),
    ],
)
def test_removal_preserves_punctuation(text, expected):
    assert replace_concepts(text, ["honestly"], lambda *_: "") == expected


def test_replacement_preserves_case_and_adjusts_article():
    assert (
        replace_concepts(
            "An Author, a BOOK", ["author", "book"], lambda word, _: {"author": "cook", "book": "oven"}[word]
        )
        == "A Cook, an OVEN"
    )


@pytest.mark.parametrize(
    "first", ["C++ makes that\nharder. ", "It is easy to shoot yourself in the foot, and\r\n  C++ makes it harder. "]
)
def test_phrase_is_not_inserted_at_soft_line_wrap(first):
    rng = np.random.default_rng(0)
    made = {insert_phrases(f"{first}Title\nText.", ["New."], rng).replace("New. ", "|") for _ in range(40)}
    assert made == {
        f"|{first}Title\nText.",
        f"{first}|Title\nText.",
        f"{first}Title\n|Text.",
        f"{first}Title\nText. New.",
    }


def test_function_words_substitute_only_function_words():
    words = ["lamp", "the", "chair", "i", "by", "spoon"]
    assert select_substitutes("book", words, 4, ()) == ["lamp", "chair", "spoon", "ladder"]
    assert select_substitutes("of the", words, 4, ()) == select_substitutes("honestly", words, 4, ()) == words[:4]


def test_an_adverb_opens_a_sentence():
    assert insert_phrases("It works", ["Honestly,"], np.random.default_rng(0)) == "Honestly, it works"


def test_placebos_match_word_class_and_inflection():
    concepts = ["books", "she", "her", "honestly"]
    placebos = Placebos(concepts, lambda concept: list_common_words(concept, {"ladder"}), pronouns=True)
    expected = "This person locally likes this person's rivers."
    assert replace_concepts("She honestly likes her books.", concepts, placebos.create_replacement(0)) == expected


def test_substitutes_match_context_and_are_independent_of_class():
    shared = ["ein altes Haus steht dort", "ein altes Schiff steht dort", "ein altes Tor steht dort"]
    texts = [*shared, "ein altes Buch steht dort", "ein altes Regal steht dort"] * 20
    texts += [*shared, "ein Hund steht dort", "altes Brot"] * 20
    usage = WordUsage(texts, np.repeat([0, 1], 100))
    assert usage.find_substitutes("buch", 0, {"tor"}, 2) == ["haus", "schiff"]


def test_templates_name_nouns_and_quote_fragments():
    rng = np.random.default_rng(0)
    assert all(
        "the app" in phrase.lower() and "access" not in phrase
        for phrase in generate_template_phrases(["access to the", "app"], rng)
    )
    assert all('"access to the"' in phrase for phrase in generate_template_phrases(["access to the"], rng))


def test_mined_phrases_are_short_and_free_of_class_words():
    texts = ["Great book, this one. The book came today. So " + "very " * 12 + "long, and the book is blue"]
    assert mine_phrases(texts, ["book"], frozenset({"great"})) == ["The book came today.", "And the book is blue."]


@pytest.mark.parametrize("measure", MARK_ADDERS)
def test_each_mark_can_be_added_and_removed(measure):
    plain = "salt and pepper go well together"
    marked = MARK_ADDERS[measure](plain)
    assert measure_texts([plain, marked, create_mark_remover(measure)(marked)])[measure].tolist() == [0, 1, 0]
