"""The synthetic files that the manual's examples name."""

import shutil

import numpy as np
import polars as pl
import pytest
from PIL import Image, ImageOps

from bee_audit.demo import _NEGATIVE_WORDS, _POSITIVE_WORDS, generate_reviews


def write_reviews(directory):
    table = pl.DataFrame(generate_reviews(), orient="row")
    table.with_columns(site=pl.Series(["web", "app", "mail"] * (len(table) // 3))).write_csv(directory / "reviews.csv")
    table.head(400).write_csv(directory / "reviews-v2.csv")
    pl.DataFrame(generate_reviews(40, seed=1, strength=0.5), orient="row").drop("label").write_csv(
        directory / "new.csv"
    )


def write_photos(directory):
    from sklearn.datasets import load_digits

    digits = load_digits()
    for label, digit, darkest in (("three", 3, 225), ("eight", 8, 120)):
        (directory / "photos" / label).mkdir(parents=True)
        for number, ink in enumerate(digits.images[digits.target == digit][:20]):
            strokes = ImageOps.expand(Image.fromarray((ink * 255 / 16).astype(np.uint8)), 2).resize((128, 128))
            image = ImageOps.colorize(strokes, black=(darkest + number,) * 3, white="black")
            image.save(directory / "photos" / label / f"{number}.png")
    (directory / "words.txt").write_text("ruled paper\nink blot\nfold\n")


def write_model(directory, labels):
    """A tiny BERT that averages the polarity of the opinion words. It knows no other word, so it takes no shortcut."""
    import torch
    from transformers import BertConfig, BertForSequenceClassification, BertTokenizer

    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *_NEGATIVE_WORDS, *_POSITIVE_WORDS]
    BertTokenizer(vocab={token: index for index, token in enumerate(tokens)}).save_pretrained(directory)
    sizes = {"hidden_size": 2, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 2}
    network = BertForSequenceClassification(
        BertConfig(vocab_size=len(tokens), id2label=dict(enumerate(labels)), **sizes)
    )
    for name, parameter in network.state_dict().items():
        if name.endswith("word_embeddings.weight"):
            parameter.copy_(torch.tensor([[token in _NEGATIVE_WORDS, token in _POSITIVE_WORDS] for token in tokens]))
        elif name.endswith(
            ("value.weight", "attention.output.dense.weight", "pooler.dense.weight", "classifier.weight")
        ):
            parameter.copy_(torch.eye(2))
        else:
            parameter.fill_(name.endswith("LayerNorm.weight"))
    network.save_pretrained(directory)


@pytest.fixture(scope="session")
def synthetic_files(tmp_path_factory):
    directory = tmp_path_factory.mktemp("synthetic")
    write_reviews(directory)
    write_photos(directory)
    write_model(directory / "my-model", ["negative", "positive"])
    write_model(directory / "retrained-model", ["negative", "positive"])
    write_model(directory / "coded-model", ["LABEL_0", "LABEL_1"])
    return directory


@pytest.fixture
def example_directory(synthetic_files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(synthetic_files, tmp_path / "work"))
