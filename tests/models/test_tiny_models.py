"""Each architecture against the library's own output, on small random models."""

import numpy as np
import pytest
import torch
import transformers as tf
from PIL import Image
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Pooling, Transformer
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from bee_audit.arrays import normalize_rows
from bee_audit.data import ImageSample
from bee_audit.errors import InputError
from bee_audit.models.encoders import PatchEncoder, load_encoder, wrap_precomputed_embeddings
from bee_audit.models.encoders.sentences import SentenceNetwork
from bee_audit.models.entailment import EntailmentModel
from bee_audit.models.runtime import choose_backend, hardware, load_model, locate_model
from bee_audit.models.runtime.onnx import layers

WORDS = ["<pad>", "<s>", "<unk>", "</s>", "a", "the", "red", "photo", "of", "rain", "is", "about", "."]
SIZE = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
TOKENS = {"vocab_size": len(WORDS), "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 3}
TEXTS = ["a red photo", "rain", "the photo is about the rain .", "of the red"]


@pytest.fixture(autouse=True)
def in_float32(monkeypatch, empty_cache):
    """Convert without quantization, so that a graph must match its model to rounding."""
    monkeypatch.setattr(layers, "select_weight_limit", lambda: None)
    monkeypatch.setattr(hardware, "select_device", lambda: "cpu")


def save(model, directory):
    torch.manual_seed(0)
    for name, weights in model.named_parameters():  # Fresh models have zero biases, which would hide mistakes.
        torch.nn.init.normal_(weights, mean=float("norm" in name.lower() and "weight" in name), std=0.2)
    core = Tokenizer(models.WordLevel({word: index for index, word in enumerate(WORDS)}, unk_token="<unk>"))
    core.pre_tokenizer = pre_tokenizers.Whitespace()
    core.post_processor = processors.TemplateProcessing("<s> $A </s>", "<s> $A </s> $B </s>", [("<s>", 1), ("</s>", 3)])
    tokenizer = tf.PreTrainedTokenizerFast(tokenizer_object=core, pad_token="<pad>", eos_token="</s>")
    tokenizer.save_pretrained(directory)
    model.eval().requires_grad_(False).save_pretrained(directory)
    return tokenizer


def sentence_model(directory, pooling="mean", **options):
    save(tf.BertModel(tf.BertConfig(**SIZE, **TOKENS)), directory / "bert")
    model = SentenceTransformer(modules=[Transformer(str(directory / "bert")), Pooling(32, pooling)], **options)
    model.save(str(directory / "model"), create_model_card=False)
    return model, directory / "model"


@pytest.mark.parametrize(("pooling", "runtime"), [("mean", "onnx"), ("cls", "onnx"), ("max", "torch")])
def test_sentence_models_with_their_pooling_and_prompt(tmp_path, pooling, runtime):
    model, directory = sentence_model(tmp_path, pooling, prompts={"topic": "about the "}, default_prompt_name="topic")
    encoder = load_encoder(directory, "text", precision="auto" if runtime == "onnx" else "fp32")
    np.testing.assert_allclose(encoder.embed(TEXTS), normalize_rows(model.encode(TEXTS)), atol=1e-3)
    assert encoder.network.is_convertible() == (runtime == "onnx")
    np.testing.assert_allclose(load_encoder(model, "text").embed(TEXTS), encoder.embed(TEXTS), atol=1e-3)


def test_a_conversion_that_fails_its_check_is_not_used_and_says_so(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(layers.LayerBuilder, "add_gelu", lambda self, x, activation: self.add_node("Neg", x))
    network = SentenceNetwork(locate_model(sentence_model(tmp_path)[1]), "auto")
    assert network.numerics.startswith("torch")
    assert "differs from the original" in caplog.text


def test_a_model_without_its_head_is_refused(tmp_path):
    save(tf.BertModel(tf.BertConfig(**SIZE, **TOKENS)), tmp_path)
    with pytest.raises(InputError, match="no weights for classifier"):
        load_model("AutoModelForSequenceClassification", locate_model(tmp_path), choose_backend())


@pytest.mark.parametrize("precision", ["auto", "fp32"])
def test_deberta_with_labels_in_another_order(tmp_path, precision):
    relative = {"relative_attention": True, "position_buckets": 256, "pos_att_type": ["p2c", "c2p"]}
    form = {"share_att_key": True, "position_biased_input": False, "norm_rel_ebd": "layer_norm", **relative}
    labels = {0: "contradiction", 1: "ENTAILMENT", 2: "neutral"}
    config = tf.DebertaV2Config(id2label=labels, pooler_hidden_size=32, **form, **SIZE, **TOKENS)
    model = tf.DebertaV2ForSequenceClassification(config)
    tokenizer, pairs = save(model, tmp_path / "deberta"), [(text, "is about rain") for text in [*TEXTS, "a red " * 61]]
    expected = model(**tokenizer(pairs, padding=True, return_tensors="pt")).logits.softmax(1)[:, 1].logit()
    judge = EntailmentModel(str(tmp_path / "deberta"), precision=precision)
    assert judge.network.numerics == ("onnx-float32" if precision == "auto" else "torch-float32")
    np.testing.assert_allclose(judge.compute_log_odds(pairs), expected, atol=2e-3)
    assert np.isfinite(judge.compute_log_odds([("a </s> photo", "rain"), ("a " * 2000, "rain")])).all()
    assert judge.compute_log_odds([]).shape == (0,)


def dual_model(family):
    towers = {"text_config": {**SIZE, **TOKENS, "max_position_embeddings": 16}}
    towers["vision_config"] = {
        **SIZE,
        "patch_size": 8,
        **({"num_patches": 16} if family == "naflex" else {"image_size": 32}),
    }
    square = {"height": 32, "width": 32}
    if family == "clip":
        processor = tf.CLIPImageProcessorPil(size={"shortest_edge": 32}, crop_size=square)
        return tf.CLIPModel(tf.CLIPConfig(**towers, projection_dim=32)), processor
    if family == "naflex":
        return tf.Siglip2Model(tf.Siglip2Config(**towers)), tf.Siglip2ImageProcessorPil(
            patch_size=8, max_num_patches=16
        )
    return tf.SiglipModel(tf.SiglipConfig(**towers)), tf.SiglipImageProcessorPil(size=square)


@pytest.mark.parametrize(
    ("family", "precision"), [("siglip", "auto"), ("siglip", "fp32"), ("naflex", "fp32"), ("clip", "fp32")]
)
def test_image_families(tmp_path, family, precision):
    model, processor = dual_model(family)
    tokenizer = save(model, tmp_path / "model")
    processor.save_pretrained(tmp_path / "model")
    rng = np.random.default_rng(0)
    images = [Image.fromarray(rng.integers(256, size=(*size, 3), dtype=np.uint8)) for size in [(40, 70), (32, 32)]]
    samples = [ImageSample.from_image(image) for image in images]
    ids = tokenizer(TEXTS, padding="max_length", max_length=16, return_tensors="pt")["input_ids"]
    expected = model(input_ids=ids, **processor(images, return_tensors="pt"))

    encoder = load_encoder(tmp_path / "model", "image", precision=precision)
    np.testing.assert_allclose(encoder.embed(samples), expected.image_embeds, atol=1e-3)
    np.testing.assert_allclose(encoder.embed_phrases([text.upper() for text in TEXTS]), expected.text_embeds, atol=1e-3)

    tokens = expected.vision_model_output.last_hidden_state[1, -16:]
    tower = model.vision_model
    alone = model.visual_projection(tower.post_layernorm(tokens)) if family == "clip" else tower.head(tokens[:, None])
    np.testing.assert_allclose(encoder.embed_patches(samples)[1], normalize_rows(alone).reshape(4, 4, -1), atol=1e-3)
    assert isinstance(wrap_precomputed_embeddings(encoder, samples, expected.image_embeds), PatchEncoder)


@pytest.mark.parametrize("size", [(50, 1), (50, 3), (3, 50)])
def test_thin_images_keep_their_axes(tmp_path, size):
    model, processor = dual_model("siglip")
    save(model, tmp_path / "model")
    processor.save_pretrained(tmp_path / "model")
    encoder = load_encoder(tmp_path / "model", "image", precision="fp32")
    thin, square = encoder.embed(
        [ImageSample.from_image(Image.new("RGB", shape, "orange")) for shape in (size, (32, 32))]
    )
    np.testing.assert_allclose(thin, square, atol=1e-4)
