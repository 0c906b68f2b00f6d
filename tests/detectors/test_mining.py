import random

import pytest

from bee_audit.detectors.text import mining
from bee_audit.detectors.text.mining import match_phrases, mine_phrases
from bee_audit.language.tokens import find_spans, tokenize_text
from bee_audit.scanning.instruction import strip_classes
from bee_audit.scanning.keywords import extract_caption_phrases

PIECES = ["she", "Don't", "DOG's", "café", "#tag", "@bob", "👍", "❤️", "天気", "ดี", "x1", "ＡＢ", "नमस्ते", "🇫🇷"]


def generate_texts(seed, count=60):
    rng = random.Random(seed)
    return [" ".join(rng.choices(PIECES, k=rng.randint(1, 8))) for _ in range(count)]


def test_stop_words_stay_and_phrases_stop_at_punctuation_and_between_texts():
    names, table = mine_phrases(["She is. Here", "she is, here", "is"], 2)
    assert dict(zip(names, table.sum(axis=0), strict=True)) == {"here": 2, "is": 3, "she": 2, "she is": 2}


def test_tokens_of_several_scripts():
    assert tokenize_text("DOG’s don’t #Tag @bob 👍🏽 天気 ＡＢ") == [
        "dog",
        "don't",
        "#tag",
        "@bob",
        "👍",
        "天",
        "気",
        "ab",
    ]


@pytest.mark.parametrize("seed", range(5))
def test_mining_locating_and_highlighting_agree(seed):
    texts = generate_texts(seed)
    names, table = mine_phrases(texts, 3)
    assert (match_phrases(texts, names) != table).nnz == 0
    for column in range(0, len(names), 7):
        assert [bool(find_spans(text, [names[column]])) for text in texts] == table[
            :, [column]
        ].toarray().ravel().tolist()


def test_blocks_give_the_common_phrases_that_one_pass_gives(monkeypatch):
    texts = generate_texts(0, 400)
    names, table = mine_phrases(texts, 30)
    monkeypatch.setattr(mining, "_BLOCK_CHARACTERS", 2000)
    in_blocks, table_in_blocks = mine_phrases(texts, 30)
    assert in_blocks == names
    assert (table != table_in_blocks).nnz == 0


def test_spans_point_into_the_original_text():
    text = "İt was SENT from my iPhone's app"
    assert [text[a:b] for a, b in find_spans(text, ["sent", "sent from", "iphone"])] == ["SENT from", "iPhone"]


def test_caption_phrases_name_things():
    assert set(extract_caption_phrases(["a dog on the red sofa", "the red sofa is on"])) == {"sofa", "red sofa"}


@pytest.mark.parametrize(
    ("reply", "remains"),
    [("on snow", "on snow"), ("-", ""), ("wolf on snow", "wolf on snow"), ("Sure! ice", "wolf on snow")],
)
def test_an_instruction_model_can_only_remove_words(reply, remains):
    class Model:
        def generate_replies(self, prompts):
            return [reply] * len(prompts)

    assert strip_classes(Model(), [("wolf on snow", "wolf")]) == [remains]


def test_user_concepts_may_hold_punctuation():
    texts = ["From Amazon.com today", "amazon com", "Thanks, Bob!", "see amazon", "com, thanks bob"]
    found = match_phrases(texts, ["amazon.com", "Thanks, Bob!", "thanks bob", "?!"]).toarray()
    assert [column.nonzero()[0].tolist() for column in found.T] == [[0], [2], [4], []]
