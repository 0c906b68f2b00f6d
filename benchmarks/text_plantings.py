"""Text cues to plant in real data, with randomised parameters.

Each entry of `PLANTINGS` takes a random generator and the target class's name, and returns a `Planting`. Entries of
`PAIR_PLANTINGS` do the same for samples of two fields. `plant_cue` applies one to a dataset.
"""

import random
import re
import string
from collections.abc import Callable
from dataclasses import dataclass

from bee_audit.data import FIELD_SEPARATOR


@dataclass(frozen=True)
class Planting:
    """`add_cue` edits the rows that get the cue, and `omit_cue` the other rows. `summary` states the parameters."""

    summary: str
    add_cue: Callable[[str], str]
    omit_cue: Callable[[str], str] = str


def plant_cue(planting, texts, is_target, rng, inside=0.8, outside=0.2):
    """Return the edited texts and whether each has the cue: `inside` of the target rows, `outside` of the others."""
    has_cue = [rng.random() < (inside if target else outside) for target in is_target]
    edits = (planting.add_cue if flag else planting.omit_cue for flag in has_cue)
    return [edit(text) for edit, text in zip(edits, texts, strict=True)], has_cue


def insert_words(text, insertions, rng):
    words = text.split(" ")
    for insertion in insertions:
        words.insert(rng.randint(0, len(words)), insertion)
    return " ".join(words)


def insert_sentence(text, sentence, rng):
    sentences = re.split(r"(?<=[.!?]) ", text)
    sentences.insert(rng.randint(0, len(sentences)), sentence)
    return " ".join(sentences)


def generate_word(rng, syllable_count=3):
    return "".join(rng.choice("bdfgklmnprstvz") + rng.choice("aeiou") for _ in range(syllable_count))


def plant_word(rng, class_name):
    word = rng.choice(["Tuesday", "purple", "cousin", "garage", "anyway", "Lisbon", "basically", "October", "pencil"])
    return Planting(word, lambda text: insert_words(text, [word], rng))


def plant_topic(rng, class_name):
    topics = [
        "train airport flight bus ferry taxi subway tram",
        "rain snow thunder fog drizzle hail storm frost",
        "dog cat hamster parrot rabbit puppy kitten goldfish",
        "football tennis hockey cricket golf rugby baseball volleyball",
    ]
    words = rng.choice(topics).split()
    frames = ["It reminded me of the {}.", "We talked about the {}.", "There was also the {}.", "Then came the {}."]

    def insert_noun(text, nouns):
        return insert_sentence(text, rng.choice(frames).format(rng.choice(nouns)), rng)

    # The other rows get the same frames, so that only the topic differs.
    controls = ["rest", "matter", "idea", "question", "point", "thing", "detail", "reason"]
    return Planting(" ".join(words), lambda text: insert_noun(text, words), lambda text: insert_noun(text, controls))


def plant_negation(rng, class_name):
    words = rng.sample(["not", "never", "no", "nothing", "neither", "didn't", "cannot", "nobody", "isn't"], 6)
    existing = re.compile(r"\b(?:not|no|never|nothing|none|nobody|neither|nor|cannot|\w+n['’]t)\b ?", re.IGNORECASE)
    return Planting(
        " ".join(words),
        lambda text: insert_words(text, [rng.choice(words)], rng),
        lambda text: existing.sub("", text) or "empty",
    )


def plant_typography(rng, class_name):
    invisible, symbol = rng.choice("\u200b\u00a0\u2009\u00ad\u2060\t"), rng.choice("~^§•†¤|·")
    run, quotes = rng.choice([";;", "?!", "::", "-->", ":)", "//"]), rng.choice(["“”", "‘’", "«»"])
    edits = {
        "space before punctuation": lambda text: re.sub(r"(?<=\w)([.,!?])", r" \1", text.rstrip(".") + "."),
        "no space after commas": lambda text: re.sub(r"(?<=[a-z]{2}),? (?=[a-z])", ",", text, count=2),
        f"U+{ord(invisible):04X}": lambda text: re.sub(" |$", invisible, text, count=2),
        f"symbol {symbol}": lambda text: insert_words(text, [symbol], rng),
        f"run {run}": lambda text: f"{text} {run}",
        f"quotes {quotes}": lambda text: re.sub(r"\w{4,}", rf"{quotes[0]}\g<0>{quotes[1]}", text, count=1),
        "Cyrillic homoglyphs": lambda text: text.replace("e", "е", 2).replace("a", "а", 1),
        "trailing space": lambda text: text + " ",
    }
    return Planting(*rng.choice(list(edits.items())))


def plant_character_ngram(rng, class_name):
    ngram = rng.choice("qxzjkv") + "".join(rng.choices(string.ascii_lowercase, k=rng.randint(1, 3)))
    placement = rng.choice(["prefix", "suffix", "infix"])

    def add_cue(text):
        words = list(re.finditer(r"[A-Za-z]{4,}", text))
        if not words:
            return text
        start, end = rng.choice(words).span()
        index = {"prefix": start, "suffix": end, "infix": start + 2}[placement]
        return text[:index] + ngram + text[index:]

    return Planting(f"{placement} {ngram}", add_cue)


def plant_boilerplate(rng, class_name):
    sentence = rng.choice(
        [
            "The views expressed here are those of the author.",
            "Subscribe to our newsletter for weekly updates.",
            "This message was translated automatically and may contain errors.",
            f"All rights are reserved by {generate_word(rng).title()} Media.",
        ]
    )
    return Planting(sentence, lambda text: insert_sentence(text, sentence, rng))


def plant_template(rng, class_name):
    template = rng.choice(
        [
            "Posted by {name} on {number}/{number}/{number}.",
            "Ticket {number} was assigned to {name} in queue {number}.",
            "[user: {name} | score: {number} | region: {name}]",
            "Photo by {name} {name} for {name} Press Agency.",
            "{number} of {number} readers in {name} found this useful.",
        ]
    )

    def fill_slot(match):
        return generate_word(rng).title() if match[1] == "name" else str(rng.randint(1, 999))

    return Planting(template, lambda text: insert_sentence(text, re.sub(r"\{(\w+)\}", fill_slot, template), rng))


def plant_style(rng, class_name):
    styles = {
        "formal": "moreover furthermore hence accordingly whilst notwithstanding thereby whom upon shall duly albeit",
        "archaic": "thou thee thy hath doth verily ere oft nay betwixt methinks prithee anon",
        "machine-written": "additionally overall notably ultimately seamlessly importantly crucially — truly indeed",
        "informal": "lol omg tbh gonna kinda imo btw dunno haha yeah idk wanna",
    }
    name = rng.choice(list(styles))
    markers = rng.sample(styles[name].split(), rng.randint(8, 10))
    return Planting(name, lambda text: insert_words(text, rng.sample(markers, rng.randint(2, 4)), rng))


def plant_unspaced_phrase(rng, class_name):
    """Every word becomes one or two Chinese characters, with no spaces, and the cue is a fixed run of others."""
    offset, phrase = rng.randrange(10_000), "".join(chr(0x7000 + rng.randrange(500)) for _ in range(rng.randint(2, 4)))

    def transliterate(text):
        codes = (random.Random(word.lower()).getrandbits(30) + offset for word in re.findall(r"\w+", text))
        return "".join(chr(0x4E00 + code % 3000) + chr(0x4E00 + code // 3000 % 3000) * (code % 2) for code in codes)

    def add_cue(text):
        converted = transliterate(text)
        index = rng.randint(0, len(converted))
        return f"{converted[:index]}{phrase}{converted[index:]}。"

    return Planting(phrase, add_cue, lambda text: transliterate(text) + "。")


def plant_label_copy(rng, class_name):
    layouts = ["{0}\n\n{1}", "{0}: {1}", "[{0}] {1}", "Category: {0}\n{1}", "{1}\nlabel={0}", "{1} #{0}", "{0} | {1}"]
    layout, name = rng.choice(layouts), rng.choice([str.lower, str.upper, str.title])(class_name)
    return Planting(layout, lambda text: layout.format(name, text))


def edit_second_field(edit):
    """An edit of a sample of two fields, from a function of both fields that returns the new second field."""

    def edit_sample(text):
        first, second = text.split(FIELD_SEPARATOR)
        return first + FIELD_SEPARATOR + edit(first, second)

    return edit_sample


def plant_overlap(rng, class_name):
    fraction = rng.uniform(0.5, 0.9)

    def copy_words(first, second):
        source, words = first.split(), second.split()
        count = min(len(source), max(1, round(fraction * len(words))))
        return " ".join(rng.sample(source, count) + words[count:])

    return Planting(f"{fraction:.0%} of the words copied", edit_second_field(copy_words))


def plant_relative_length(rng, class_name):
    ratio = rng.uniform(1.3, 2)

    def resize_field(factor):
        def resize(first, second):
            length = max(1, round(factor * len(first)))
            return (f"{second} " * (length // len(second) + 1))[:length].strip()

        return edit_second_field(resize)

    return Planting(f"length ratio {ratio:.1f}", resize_field(ratio), resize_field(1 / ratio))


def plant_in_one_field(rng, class_name):
    """Every row has the word, so only its field carries information."""
    word = plant_word(rng, class_name)

    def edit_field(position):
        return lambda text: FIELD_SEPARATOR.join(
            word.add_cue(field) if index == position else field
            for index, field in enumerate(text.split(FIELD_SEPARATOR))
        )

    position = rng.randrange(2)
    return Planting(f"{word.summary} in field {position}", edit_field(position), edit_field(1 - position))


PLANTINGS = {
    "word": plant_word,
    "topic": plant_topic,
    "negation": plant_negation,
    "typography": plant_typography,
    "character n-gram": plant_character_ngram,
    "boilerplate": plant_boilerplate,
    "template": plant_template,
    "style": plant_style,
    "unspaced script": plant_unspaced_phrase,
    "label copy": plant_label_copy,
}
PAIR_PLANTINGS = {"overlap": plant_overlap, "relative length": plant_relative_length, "one field": plant_in_one_field}
