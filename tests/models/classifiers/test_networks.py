import numpy as np
import pytest
from PIL import Image

from bee_audit.data import FIELD_SEPARATOR, ImageSample
from bee_audit.errors import InputError
from bee_audit.models.classifiers.networks import load_stored_model
from bee_audit.stress.classifier_loading import load_classifier
from bee_audit.stress.table import export_sample

pytestmark = pytest.mark.models

SENTIMENT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
IMAGES = [ImageSample.from_image(Image.new("RGB", (40, 30), colour)) for colour in ("red", "blue")]


def test_a_public_text_model_answers_in_the_classes(context):
    classifier = load_classifier(SENTIMENT, context, {"positive": "good", "negative": "bad"})
    texts = ["A lovely film.", "Dreadful. " * 600, f"Well?{FIELD_SEPARATOR}Superb."]
    assert [context.dataset.classes[index] for index in classifier.predict_probabilities(texts).argmax(axis=1)] == [
        "good",
        "bad",
        "good",
    ]


def test_a_public_text_model_with_other_labels_is_refused(context):
    with pytest.raises(InputError, match="'NEGATIVE', 'POSITIVE'"):
        load_classifier(SENTIMENT, context)


def test_an_encoder_is_not_unpickled_unasked(context):
    with pytest.raises(InputError, match="`trust_remote_code"):
        load_classifier("sentence-transformers/all-MiniLM-L6-v2", context)


def test_an_image_model_in_a_directory_gives_its_own_probabilities(tmp_path):
    import torch
    import transformers

    config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8], depths=[1], id2label={0: "b", 1: "a"})
    network = transformers.ResNetForImageClassification(config).eval()
    processor = transformers.ConvNextImageProcessorPil(size={"shortest_edge": 16})
    network.save_pretrained(tmp_path)
    processor.save_pretrained(tmp_path)
    answers = load_stored_model(tmp_path, "image", "fp32", trust_remote_code=False).predict(IMAGES)
    with torch.no_grad():
        expected = network(**processor([sample.open() for sample in IMAGES], return_tensors="pt")).logits
    assert answers.labels == ["b", "a"]
    assert answers.scores == pytest.approx(expected.softmax(-1).numpy(), abs=1e-5)


def test_an_exported_image_keeps_its_pixels():
    sample = export_sample(IMAGES[0])
    assert sample.name.startswith("stress/")
    assert np.array_equal(ImageSample.from_bytes(sample.content).open(), IMAGES[0].open())
