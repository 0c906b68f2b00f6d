import io
import string

import numpy as np
import pytest
from PIL import Image, ImageDraw

from bee_audit.data import read_dataset
from bee_audit.detectors.base import find_distinct_rows

SENTENCE = "we came here on a rainy evening with two friends and thought that the {} was {} for the price"


def generate_texts(rng, text_count, word_count):
    vocabulary = ["".join(rng.choice(list(string.ascii_lowercase), 7)) for _ in range(2000)]
    return [" ".join(rng.choice(vocabulary, word_count)) for _ in range(text_count)]


def count_groups(samples, labels):
    return len(set(read_dataset(samples, labels).original.tolist()))


@pytest.mark.parametrize(
    "template",
    [
        "[{index}] {text}",
        "ID-{index:04}: {text}",
        "id{index} {text}",
        "Ticket #{index} {text}",
        "{random:08x} {text}",
        "2024-05-{day:02}T10:00:{day:02}Z {text}",
        "{text} (copy {index})",
        "{text} ref {random:012} and more words",
    ],
)
def test_texts_that_differ_in_an_identifier_count_once_and_share_a_side(template):
    rng = np.random.default_rng(0)
    texts = generate_texts(rng, 70, 9)
    copies = [
        template.format(text=texts[index // 8], index=index, day=index % 28, random=rng.integers(2**31) * 16 % 2**32)
        for index in range(560)
    ]
    dataset = read_dataset(copies, rng.integers(2, size=560))
    assert dataset.original.tolist() == [index // 8 * 8 for index in range(560)]
    assert np.array_equal(dataset.held_out, dataset.held_out[dataset.original])
    assert 5 <= dataset.held_out.sum() / 8 <= 25
    assert find_distinct_rows(dataset).sum() <= 2 * 70


EDITS = {
    "transposition": lambda word: word[:2] + word[3] + word[2] + word[4:],
    "missing letter": lambda word: word[:-1],
    "punctuation": lambda word: f"{word},",
    "missing word": lambda word: "",
}


@pytest.mark.parametrize("edit", EDITS)
def test_texts_with_a_small_edit_are_duplicates(edit):
    rng, copies = np.random.default_rng(1), []
    for text in generate_texts(rng, 70, 20):
        copies.append(text)
        for word in rng.choice(text.split(), 3, replace=False):
            copies.append(text.replace(word, EDITS[edit](word), 1))
    dataset = read_dataset(copies, np.repeat(rng.integers(2, size=70), 4))
    assert dataset.original.tolist() == [index // 4 * 4 for index in range(280)]


def test_an_appended_near_duplicate_never_holds_out_a_training_row():
    texts, labels = generate_texts(np.random.default_rng(2), 200, 15), [0, 1] * 100
    before = read_dataset(texts, labels).held_out
    after = read_dataset([f"{text}!" for text in texts] + texts, labels * 2).held_out
    assert np.array_equal(after[:200], after[200:])
    assert not (after[200:] & ~before).any()


@pytest.mark.parametrize(
    ("texts", "labels"),
    [
        (["order 100234", "order 100235"], "aa"),
        ([SENTENCE.format("soup", "good"), SENTENCE.format("soup", "not good")], "ab"),
        ([SENTENCE.format("soup", "typical"), SENTENCE.format("soup", "atypical")], "ab"),
        ([SENTENCE.format("soup", "good"), SENTENCE.format("pasta", "good")], "aa"),
        ([f"{stars} stars is what I would give to this small place" for stars in (1, 5)], "ab"),
        ([f"the patient has no history of illness and is aged {age}." for age in range(20, 90)], "a" * 70),
        ([f"{SENTENCE * 10} {ending}" for ending in ("please call me", "where is my card", "thanks")], "aaa"),
    ],
    ids=["short", "negation", "one letter", "template", "rating", "quantity", "boilerplate"],
)
def test_different_texts_stay_distinct(texts, labels):
    assert count_groups([*texts, "another text"], [*labels, "b"]) == len(texts) + 1


def test_a_word_inserted_throughout_the_data_makes_no_duplicates():
    texts = generate_texts(np.random.default_rng(3), 30, 20)
    assert count_groups(texts + [f"{text} birthday" for text in texts], [0, 1] * 30) == 60


def generate_scene(rng):
    return Image.fromarray(rng.integers(256, size=(6, 8, 3), dtype=np.uint8)).resize((320, 240))


def encode_image(image, image_format, **options):
    buffer = io.BytesIO()
    image.save(buffer, image_format, **options)
    return buffer.getvalue()


def test_reencoded_and_resized_images_are_duplicates():
    rng, copies = np.random.default_rng(0), []
    for scene in (generate_scene(rng) for _ in range(6)):
        copies += [
            encode_image(scene, "BMP"),
            encode_image(scene, "JPEG", quality=50),
            encode_image(scene.resize((120, 90)), "JPEG", quality=85),
            encode_image(scene.resize((224, 224)), "PNG"),
        ]
    assert read_dataset(copies, [0, 1] * 12).original.tolist() == [index // 4 * 4 for index in range(24)]


def test_small_subjects_on_one_background_and_blank_images_stay_distinct():
    background, images = generate_scene(np.random.default_rng(0)), []
    for colour in ("black", "white", "red", "blue"):
        images.append(background.copy())
        ImageDraw.Draw(images[-1]).ellipse((150, 110, 166, 126), fill=colour)
    images += [Image.new("RGB", (32, 32), (level,) * 3) for level in range(4)]
    assert count_groups(images, [0, 1] * 4) == 8


def test_images_that_merging_would_collapse_stay_distinct():
    rng = np.random.default_rng(0)
    scene = np.asarray(generate_scene(rng)).astype(int)
    images = [
        Image.fromarray((scene + rng.integers(-2, 3, scene.shape)).clip(0, 255).astype(np.uint8)) for _ in range(50)
    ]
    dataset = read_dataset([*images, images[0]], [*"ab" * 25, "a"])
    assert dataset.original.tolist() == [*range(50), 0]
    assert set(dataset.labels[dataset.held_out]) == {0, 1}
    assert any("nearly identical" in note for note in dataset.notes)


def test_only_the_collapsed_class_is_unmerged():
    texts = generate_texts(np.random.default_rng(0), 30, 15)
    templated = [f"Your order {100_000 + index} was shipped on time today" for index in range(30)]
    dataset = read_dataset([*texts, f"{texts[0]}!", *templated], ["a"] * 31 + ["b"] * 30)
    assert dataset.original.tolist() == [*range(30), 0, *range(31, 61)]
