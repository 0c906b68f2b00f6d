"""The user's own encoder object, and precomputed embeddings."""

import zlib

import numpy as np
import pytest
from PIL import Image

from bee_audit import cache
from bee_audit.arrays import normalize_rows
from bee_audit.data import ImageSample
from bee_audit.errors import InputError
from bee_audit.models.encoders import load_encoder, wrap_precomputed_embeddings


class Own:
    def __init__(self, encode):
        self.encode = encode


def by_length():
    return load_encoder(Own(lambda texts: [[len(text), 4] for text in texts]), "text")


def test_rows_are_unit_float32_and_two_objects_never_mix(empty_cache):
    other = load_encoder(Own(lambda texts: [[0, 1]] * len(texts)), "text")
    rows = by_length().embed(["abc"])
    assert rows.dtype == np.float32
    np.testing.assert_allclose([*rows, *other.embed(["abc"])], [[0.6, 0.8], [0, 1]])
    assert cache.list_cache_entries() == []


def test_an_image_encoder_is_given_pil_images():
    encoder = load_encoder(Own(lambda images: [image.getpixel((0, 0)) for image in images]), "image")
    np.testing.assert_allclose(encoder.embed([ImageSample.from_image(Image.new("RGB", (2, 2), "blue"))]), [[0, 0, 1]])


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ([np.nan, 1], "row 300 holds NaN"),
        ([np.inf, 1], "row 300 holds NaN or infinity"),
        ([0, 0], "row 300 is all zeros"),
        ([1, 2, 3], "one width"),
        (["a", "b"], "expected numbers"),
    ],
)
def test_bad_rows_are_refused(row, message):
    samples = [str(number) for number in range(400)]
    rows = [row if sample == "300" else [1, 1] for sample in samples]
    with pytest.raises(InputError, match=message):
        load_encoder(Own(lambda texts: [rows[int(text)] for text in texts]), "text").embed(samples)
    with pytest.raises(InputError, match=message):
        wrap_precomputed_embeddings(by_length(), samples, rows)


def test_wrong_shapes_are_refused():
    with pytest.raises(InputError, match="width 3, but the encoder's width is 2"):
        wrap_precomputed_embeddings(by_length(), ["a"], np.ones((1, 3)))
    with pytest.raises(InputError, match="2 rows for 1 samples"):
        wrap_precomputed_embeddings(by_length(), ["a"], np.ones((2, 2)))
    with pytest.raises(InputError, match="encode"):
        load_encoder(42, "text")


def test_precomputed_rows_serve_known_samples_and_the_encoder_the_rest():
    embeddings = np.array([[2.0, 9], [2, 4.1]])
    encoder, (first, second) = (
        wrap_precomputed_embeddings(by_length(), ["a", "bb"], embeddings),
        normalize_rows(embeddings),
    )
    np.testing.assert_allclose(encoder.embed(["a", "bb"]), [first, second])
    np.testing.assert_allclose(encoder.embed(["bb", "new", "a"]), [second, [0.6, 0.8], first])
    np.testing.assert_allclose(encoder.embed_phrases(["a"]), normalize_rows([[1, 4]]))


def test_a_file_of_unit_rows_is_mapped_not_copied(tmp_path):
    np.save(tmp_path / "rows.npy", normalize_rows([[1, 4], [1, 4]]))
    rows = wrap_precomputed_embeddings(by_length(), ["a", "b"], tmp_path / "rows.npy").embed(["a", "b"])
    assert rows.filename == tmp_path / "rows.npy"


def test_a_file_of_objects_is_not_unpickled(tmp_path):
    np.save(tmp_path / "rows.npy", np.array([{}], dtype=object))
    with pytest.raises(InputError, match="cannot read"):
        wrap_precomputed_embeddings(by_length(), ["a"], tmp_path / "rows.npy")


def create_word_encoder(seed, word_limit=None, offset=0):
    table = np.random.default_rng(seed).normal(size=(1000, 64)) + offset
    return Own(
        lambda texts: [
            table[[zlib.crc32(w) % 1000 for w in text.encode().split()[:word_limit]]].sum(axis=0) for text in texts
        ]
    )


def create_texts(word_count):
    return [" ".join(map(str, row)) for row in np.random.default_rng(0).integers(1000, size=(50, word_count))]


@pytest.mark.parametrize("offset", [0, 1.5])
def test_embeddings_of_another_encoder_or_order_are_refused(offset):
    texts, model = create_texts(5), create_word_encoder(0, offset=offset)
    for embeddings in (create_word_encoder(1, offset=offset).encode(texts), model.encode(texts[::-1])):
        with pytest.raises(InputError, match="differ from the output of the encoder"):
            wrap_precomputed_embeddings(load_encoder(model, "text"), texts, embeddings)


def test_embeddings_of_truncated_texts_are_accepted():
    texts = create_texts(900)
    embeddings = create_word_encoder(0, word_limit=250).encode(texts)
    encoder = wrap_precomputed_embeddings(load_encoder(create_word_encoder(0), "text"), texts, embeddings)
    np.testing.assert_allclose(encoder.embed(texts), normalize_rows(embeddings))
