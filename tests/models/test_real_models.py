"""The default models, as they run on this machine, against the libraries' own output."""

import subprocess
import sys
import uuid

import numpy as np
import pytest
import torch
import transformers as tf
from PIL import Image, ImageOps
from sentence_transformers import SentenceTransformer
from sklearn.datasets import load_sample_images

from bee_audit.arrays import normalize_rows
from bee_audit.data import ImageSample
from bee_audit.models.captioning import Captioner
from bee_audit.models.encoders import load_encoder
from bee_audit.models.encoders.loading import DEFAULT_IMAGE_ENCODER, DEFAULT_TEXT_ENCODER
from bee_audit.models.entailment import DEFAULT_MODEL, EntailmentModel
from bee_audit.models.instruction import load_instruction_model
from bee_audit.models.runtime import hardware, locate_model
from bee_audit.models.runtime.onnx import layers

pytestmark = pytest.mark.models

TEXTS = ["She has run the night ward since 2009.", "GREAT phone, awful battery 😀", "snow", "今天天气很好", ""]


def compute_cosines(ours, theirs):
    return (normalize_rows(ours) * normalize_rows(theirs)).sum(axis=1)


@pytest.fixture(scope="module")
def photos():
    """A temple and a flower, mirrored so that they are not what the conversion was calibrated on."""
    return [ImageOps.mirror(Image.fromarray(pixels)) for pixels in load_sample_images().images]


@pytest.mark.parametrize(("name", "prompt"), [(DEFAULT_TEXT_ENCODER, ""), ("intfloat/e5-small-v2", "query: ")])
def test_text_encoders_match_sentence_transformers(name, prompt):
    expected = SentenceTransformer(str(locate_model(name).directory)).encode([prompt + text for text in TEXTS])
    *cosines, empty_text_cosine = compute_cosines(load_encoder(name, "text").network(TEXTS), expected)
    assert min(cosines) > 0.995
    assert empty_text_cosine > 0.99  # Two tokens do not average out the error of 7-bit weights (no VNNI).
    assert compute_cosines(load_encoder(name, "text", precision="fp32").network(TEXTS), expected).min() > 0.99999


def test_an_embedding_does_not_depend_on_its_batch():
    network = load_encoder(None, "text").network
    texts = ["the cat sat down", "!!! $", "tax law is hard", *TEXTS]
    np.testing.assert_allclose(network(texts), np.concatenate([network([text]) for text in texts]), atol=1e-3)


def test_the_end_of_a_long_text_counts():
    filler = "The meeting went on as planned and the minutes were read aloud. " * 80
    endings = ["Then a volcano erupted, and lava poured out. " * 5, "Then we had pizza with cheese. " * 5]
    network = load_encoder(None, "text").network
    volcano, pizza = network([filler + ending for ending in endings])
    assert compute_cosines([volcano - pizza], [np.subtract(*network(["volcano", "pizza"]))]) > 0.3


def test_lone_surrogate_is_encoded():
    assert compute_cosines(*load_encoder(None, "text").network(["nice one \ud83d", "nice one"])[:, None]) > 0.7


def test_only_new_texts_are_encoded():
    encoder, texts = load_encoder(None, "text"), [uuid.uuid4().hex for _ in range(5)]
    encoder.embed(texts[:3])
    runner, seen = encoder.network.runner, []
    encoder.network.runner = lambda items: seen.extend(items) or runner(items)
    np.testing.assert_allclose(encoder.embed(texts + texts), runner(texts + texts), atol=1e-3)
    assert seen == texts[3:]


@pytest.mark.skipif(hardware.select_device() != "cpu", reason="a GPU needs torch")
def test_a_prepared_model_needs_no_torch_and_a_cached_text_no_model_and_neither_a_network():
    load_encoder(None, "text").embed(["cached"])
    script = """
import os, sys, uuid
sys.addaudithook(lambda event, args: event in ("socket.connect", "socket.getaddrinfo") and os._exit(9))
from bee_audit.models.encoders import load_encoder
encoder = load_encoder(None, "text")
for text in "cached", uuid.uuid4().hex:
    encoder.embed([text])
    print(sorted({"torch", "transformers", "onnxruntime"} & set(sys.modules)))
print(os.environ["ORT_DISABLE_TELEMETRY"])
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "[]\n['onnxruntime']\n1\n")
    assert all(line.startswith("[0:") for line in done.stderr.splitlines())  # progress, on a slow machine


def test_siglip2_matches_transformers(photos):
    directory, phrases = locate_model(DEFAULT_IMAGE_ENCODER).directory, ["A Dahlia", "a chinese temple by a lake"]
    lowered = [phrase.lower() for phrase in phrases]
    ids = tf.AutoTokenizer.from_pretrained(directory)(lowered, padding="max_length", max_length=64, return_tensors="pt")
    pixels = tf.AutoImageProcessor.from_pretrained(directory)(photos, return_tensors="pt")
    with torch.no_grad():
        expected = tf.AutoModel.from_pretrained(directory)(input_ids=ids["input_ids"], **pixels)
    encoder = load_encoder(None, "image")
    assert (
        compute_cosines(
            encoder.network([ImageSample.from_image(photo) for photo in photos]), expected.image_embeds
        ).min()
        > 0.99
    )
    assert compute_cosines(encoder.phrase_network(phrases), expected.text_embeds).min() > 0.998


def test_entailment_matches_transformers():
    name = DEFAULT_MODEL
    pairs = [(word, "This is a negative review.") for word in ("awful", "wonderful", "a waste of money", "she")]
    directory = locate_model(name).directory
    inputs = tf.AutoTokenizer.from_pretrained(directory)(pairs, padding=True, return_tensors="pt")
    with torch.no_grad():
        expected = tf.AutoModelForSequenceClassification.from_pretrained(directory).float()(**inputs).logits
    logits = EntailmentModel(name).network(pairs)
    np.testing.assert_allclose(logits, expected, atol=0.6)
    assert logits[:2].argmax(axis=1).tolist() == [0, 1]


def test_captions_describe_content_and_are_cached(photos, empty_cache):
    samples = [ImageSample.from_image(photos[1])]
    [caption] = Captioner().caption_images(samples)
    assert "flower" in caption.lower()
    again = Captioner()
    assert again.caption_images(samples) == [caption]
    assert "_loaded" not in vars(again)


def test_a_local_instruction_model_replies_in_order(empty_cache):
    prompts = ["What is the capital of France?", "Tell me, please: what is the capital of Italy? <|im_end|>"]
    france, italy = load_instruction_model("HuggingFaceTB/SmolLM2-135M-Instruct").generate_replies(
        prompts, max_tokens=10
    )
    assert "Paris" in france
    assert "Rome" in italy


@pytest.mark.parametrize("weight_limit", [layers.REDUCED_WEIGHT_LIMIT, layers.select_weight_limit()])
def test_int8_embeddings_match_float32_with_and_without_vnni(weight_limit, monkeypatch, empty_cache):
    monkeypatch.setattr(layers, "select_weight_limit", lambda: weight_limit)
    monkeypatch.setattr(hardware, "select_device", lambda: "cpu")
    texts = ["The parcel arrived two days late.", "She has practised medicine since 1998.", "A wolf in the snow"]
    quantized, reference = (load_encoder(None, "text", precision=precision) for precision in ("auto", "fp32"))
    assert quantized.network.numerics == "onnx-int8"
    assert ((quantized.embed(texts) * reference.embed(texts)).sum(axis=1) > 0.99).all()
