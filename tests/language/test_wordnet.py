import pytest

from bee_audit.language.wordnet import (
    find_antonyms,
    find_related_words,
    get_corpus_frequency,
    get_lemmas,
    get_part_of_speech_shares,
    get_word_category,
)


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        ("Wolves", {"wolves", "wolf"}),
        ("boxes", {"boxes", "box"}),
        ("hoping", {"hoping", "hope"}),
        ("his", {"his"}),
        ("boss", {"boss"}),
        ("zzyzx", {"zzyzx"}),
    ],
)
def test_lemmas(word, expected):
    assert get_lemmas(word) == expected


def test_word_properties():
    assert get_part_of_speech_shares("honestly") == {"adverb": 1}
    assert get_part_of_speech_shares("run")["verb"] > 0.8
    assert sum(get_part_of_speech_shares("better").values()) == pytest.approx(1)
    assert [get_word_category(word) for word in ("wolves", "joy", "awful")] == [
        "noun.animal",
        "noun.feeling",
        "adj.all",
    ]
    assert get_corpus_frequency("house") > get_corpus_frequency("igloo")
    assert "cold" in find_antonyms("hot")


@pytest.mark.parametrize("word", ["", "zzyzx", "猫"])
def test_unknown_words_have_no_properties(word):
    assert (get_part_of_speech_shares(word), get_word_category(word), get_corpus_frequency(word)) == ({}, None, 0)
    assert find_antonyms(word) == frozenset()
    assert find_related_words(word, concrete=True) == {word: "its name"}


@pytest.mark.parametrize(
    ("name", "concrete", "word", "reason"),
    [
        ("Nurse", False, "nurse", "its name"),
        ("nurse", False, "nursing", "a form of its name"),
        ("nurse", False, "midwife", "a kind of it"),
        ("surgeon", False, "surgical", "a form of its name"),
        ("surgeon", False, "doctor", "what it is a kind of"),
        ("Sports", False, "baseball", "a kind of it"),
        ("non-toxic", False, "poisonous", "a synonym"),
        ("nontoxic", False, "toxic", "its name"),
        ("not spam", False, "spam", "its name"),
        ("card_arrival", False, "cards", "a form of its name"),
        ("science & sport", False, "physics", "a kind of it"),
        ("wolf", True, "wolves", "a form of its name"),
        ("wolf", True, "fox", "a look-alike"),
        ("bee", True, "wasp", "a look-alike"),
        ("cat", True, "kitten", "a kind of it"),
        ("tiger", True, "paw", "a part of it"),
        ("seal", True, "animal", "what it is a kind of"),
        ("ambulance", True, "windshield", "a part of it"),
        ("car", True, "truck", "a look-alike"),
        ("marshbird", True, "beak", "a part of it"),
    ],
)
def test_related_words_have_expected_relation(name, concrete, word, reason):
    assert find_related_words(name, concrete=concrete)[word] == reason


@pytest.mark.parametrize(
    ("name", "concrete", "word"),
    [
        ("nurse", False, "woman"),
        ("wolf", False, "fox"),
        ("nonsense", False, "sense"),
        ("not spam", False, "not"),
        ("sea lion", True, "ocean"),
        ("wolf", True, "womanizer"),
        ("wolf", True, "object"),
        ("wolf", True, "sheep"),
        ("cat", True, "tractor"),
        ("tiger", True, "person"),
        ("dog", True, "toy"),
        ("bird", True, "snowflake"),
    ],
)
def test_rare_senses_and_distant_relatives_are_excluded(name, concrete, word):
    assert word not in find_related_words(name, concrete=concrete)
