"""English function words, nouns and gendered words."""

from bee_audit.language.wordnet import get_part_of_speech_shares

_FUNCTION_WORDS = """
a about above after all also am an and any are as at be been before being both but by can could did do does down each
for from had has have he her here hers him his how i if in into is it its just may me might more most must my no nor not
of off on once one only or other our out over own same shall she should so some such than that the their them then there
these they this those through to too under up us very was we were what when where which while who whom why will with
would you your
"""
FUNCTION_WORDS = frozenset(_FUNCTION_WORDS.split())

# Pronouns and titles with their usual opposites. The mapping is not bijective: "her" is "his" or "him".
FEMININE = {"she": "he", "her": "his", "hers": "his", "herself": "himself", "ms": "mr", "mrs": "mr"}
MASCULINE = {"he": "she", "his": "her", "him": "her", "himself": "herself", "mr": "ms"}
_GENDER_NOUNS = {"woman": "man", "women": "men", "female": "male"}
_GENDERED_ROLE_NOUNS = """
females/males girl/boy girls/boys lady/gentleman ladies/gentlemen wife/husband mother/father mom/dad daughter/son
daughters/sons sister/brother sisters/brothers aunt/uncle niece/nephew grandmother/grandfather grandma/grandpa
girlfriend/boyfriend actress/actor queen/king
"""
FEMININE_NOUNS = _GENDER_NOUNS | dict(pair.split("/") for pair in _GENDERED_ROLE_NOUNS.split())
MASCULINE_NOUNS = {masculine: feminine for feminine, masculine in FEMININE_NOUNS.items()}


def is_content_word(word: str) -> bool:
    """False for function words, and for words so short that WordNet lists them as abbreviations."""
    return word not in FUNCTION_WORDS and len(word) > 2


def is_noun(word: str) -> bool:
    """Whether the word is mostly used as a noun."""
    return is_content_word(word) and get_part_of_speech_shares(word).get("noun", 0) >= 0.5


def get_word_gender(word: str) -> int:
    """1 for a feminine pronoun, title or gender noun, -1 for a masculine one, and otherwise 0."""
    return (word in FEMININE or word in _GENDER_NOUNS) - (word in MASCULINE or word in _GENDER_NOUNS.values())
