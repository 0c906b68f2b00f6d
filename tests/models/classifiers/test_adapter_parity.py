"""Each adapter against its library's own predictions, on small random models and the best device present."""

import shutil

import numpy as np
import pytest
import torch
import transformers as tf
from PIL import Image
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from tokenizers import Tokenizer, models, pre_tokenizers

from bee_audit.data import ImageSample
from bee_audit.errors import InputError
from bee_audit.models.classifiers.networks import load_stored_model, wrap_timm_model
from bee_audit.models.encoders import load_encoder
from bee_audit.models.runtime import hardware
from bee_audit.stress.classifier_loading import load_classifier

WORDS = ["<unk>", "<pad>", "</s>", "a", "red", "photo", "of", "rain"]
TEXTS = ["a red photo of rain", "rain", "a photo", "red rain", "of a red rain " * 4]
CONFIG = {
    **{"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16},
    **{"vocab_size": len(WORDS), "max_position_embeddings": 16, "initializer_range": 0.5},
    **{"id2label": {0: "bad", 1: "good"}, "bos_token_id": 2, "eos_token_id": 2},
}


def save_checkpoint(directory, model_type="bert", *, pad_token_id=1, padding_side="right", seed=0, **options):
    torch.manual_seed(seed)
    config = tf.AutoConfig.for_model(model_type, pad_token_id=pad_token_id, **CONFIG | options)
    tf.AutoModelForSequenceClassification.from_config(config).save_pretrained(directory)
    core = Tokenizer(models.WordLevel({word: index for index, word in enumerate(WORDS)}, unk_token="<unk>"))
    core.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer = tf.PreTrainedTokenizerFast(tokenizer_object=core, pad_token="<pad>", padding_side=padding_side)
    tokenizer.save_pretrained(directory)
    return directory


def create_pipeline(directory, **options):
    return tf.pipeline("text-classification", str(directory), device=hardware.select_device(), top_k=None, **options)


def run_pipeline(pipeline, classes):
    rows = [{entry["label"]: entry["score"] for entry in row} for row in pipeline(TEXTS)]
    return [[row[name] for name in classes] for row in rows]


@pytest.mark.parametrize(
    ("model_type", "options"),
    [
        ("bert", {}),
        ("roberta", {"max_position_embeddings": 18}),
        ("gpt2", {"padding_side": "left"}),
        ("gpt2", {"pad_token_id": 2}),
        ("gpt2", {"pad_token_id": None}),
    ],
)
def test_stored_text_model_matches_pipeline(context, tmp_path, monkeypatch, model_type, options):
    # A CPU with bfloat16 gets reduced precision for encoders, as a GPU does.
    monkeypatch.setattr(hardware, "get_cpu_features", lambda: ["AVX512BF16"])
    directory = save_checkpoint(tmp_path, model_type, **options)
    expected = run_pipeline(create_pipeline(directory), context.dataset.classes)
    np.testing.assert_allclose(load_classifier(directory, context).predict_probabilities(TEXTS), expected, atol=1e-5)


def test_pipeline_keeps_its_tokenizer_options(context, tmp_path):
    pipeline = create_pipeline(save_checkpoint(tmp_path), truncation=True, max_length=3)
    actual = load_classifier(pipeline, context).predict_probabilities(TEXTS)
    np.testing.assert_allclose(actual, run_pipeline(pipeline, context.dataset.classes), atol=1e-5)


@pytest.mark.parametrize("threshold", [0.15, 0.85])
def test_threshold_classifier_matches_predict(context, threshold):
    texts, classes = list(context.dataset.samples), np.array(context.dataset.classes)
    estimator = FixedThresholdClassifier(LogisticRegression(), threshold=threshold)
    model = make_pipeline(TfidfVectorizer(), estimator).fit(texts, classes[context.dataset.labels])
    expected = model.predict(texts)
    assert (model.classes_[model.predict_proba(texts).argmax(axis=1)] != expected).any()
    np.testing.assert_array_equal(
        classes[load_classifier(model, context).predict_probabilities(texts).argmax(axis=1)], expected
    )


@pytest.mark.parametrize(
    ("architecture", "options", "overrides"),
    [
        ("resnet10t", {}, {}),
        ("vit_tiny_patch16_224", {"img_size": 64}, {"input_size": (3, 64, 64)}),
        ("resnet10t", {"in_chans": 1}, {"input_size": (1, 176, 176), "mean": [0.449], "std": [0.226]}),
    ],
)
def test_timm_model_matches_its_transform(tmp_path, architecture, options, overrides):
    timm = pytest.importorskip("timm")
    torch.manual_seed(0)
    network = timm.create_model(architecture, num_classes=2, **options).eval().to(hardware.select_device())
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network) | overrides)
    rng = np.random.default_rng(0)
    images = [Image.fromarray(rng.integers(256, size=(9, 14, 3), dtype=np.uint8)).resize((300, 200)) for _ in range(3)]
    mode = "L" if "in_chans" in options else "RGB"
    pixels = torch.stack([transform(image.convert(mode)) for image in images])
    expected = network(pixels.to(hardware.select_device())).softmax(-1).detach().cpu()
    timm.models.save_for_hf(network, tmp_path, model_args=options, safe_serialization=True)
    for model in (
        wrap_timm_model("", network, "image"),
        load_stored_model(tmp_path, "image", "auto", trust_remote_code=False),
    ):
        np.testing.assert_allclose(model.predict(list(map(ImageSample.from_image, images))).scores, expected, atol=1e-6)


@pytest.mark.parametrize("model_type", ["bert", "roberta", "gpt2"])
def test_checkpoint_without_tokenizer_is_refused(context, tmp_path, model_type):
    for path in save_checkpoint(tmp_path, model_type).glob("tokenizer*"):
        path.unlink()
    with pytest.raises(InputError, match="no tokenizer vocabulary"):
        load_classifier(tmp_path, context)
    with pytest.raises(InputError, match="no tokenizer vocabulary"):
        load_encoder(tmp_path, "text")


def test_identity_depends_on_weights_and_label_map_only(context, tmp_path):
    original = save_checkpoint(tmp_path / "original")
    copy = shutil.copytree(original, tmp_path / "copy", copy_function=shutil.copy)
    identity = load_classifier(original, context).identity
    assert load_classifier(copy, context).identity == identity
    assert load_classifier(copy, context, {"good": "bad", "bad": "good"}).identity != identity
    assert load_classifier(save_checkpoint(copy, seed=1), context).identity != identity
    assert load_classifier("probe", context).identity != load_classifier("zero-shot", context).identity
    assert load_classifier(lambda texts: texts, context).identity is None
