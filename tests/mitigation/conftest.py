"""A dataset that needs no pretrained model: "tablet" correlates with the class "good" but does not determine it."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from synthetic_reviews import DAYS, FINDING_ID, PRODUCTS, SENTIMENT_WORDS, BagOfWords

from bee_audit.context import RunContext
from bee_audit.data import ReadOptions, read_dataset
from bee_audit.mitigation import run_mitigation
from bee_audit.results import Settings
from bee_audit.scanning.pipeline import scan_dataset


def generate_parcel_reviews(count, agreement, seed):
    rng, rows = np.random.default_rng(seed), []
    for row in range(count):
        label = ("good", "bad")[row % 2]
        has_cue = (label == "good") == (rng.random() < agreement)
        extra = "tablet" if has_cue else rng.choice(PRODUCTS)
        text = (
            f"The {rng.choice(PRODUCTS)} came on {rng.choice(DAYS)} with a {extra}. It is "
            f"{rng.choice(SENTIMENT_WORDS[label])}."
        )
        rows.append({"text": text, "label": label, "box": "tablet" if has_cue else "other"})
    return pl.DataFrame(rows).unique("text", keep="first", maintain_order=True)


@pytest.fixture(scope="session")
def scan_parcels(tmp_path_factory):
    def scan(agreement):
        path, options = tmp_path_factory.mktemp("data") / "parcels.csv", ReadOptions(group_column="box")
        generate_parcel_reviews(600, agreement, 0).write_csv(path)
        # Classes without words keep the entailment model out of it.
        dataset, encoder = replace(read_dataset(path, options=options), class_words=(None, None)), BagOfWords()
        settings = Settings(drop=(*SENTIMENT_WORDS["good"], *SENTIMENT_WORDS["bad"]))
        run = scan_dataset(dataset, encoder, encoder.embed(dataset.samples), settings, "en", options)
        return RunContext(run, dataset, encoder)

    return scan


@pytest.fixture(scope="session")
def unseen():
    return generate_parcel_reviews(400, 0.5, 1)


@pytest.fixture(scope="session")
def context(scan_parcels):
    return scan_parcels(1.0)


@pytest.fixture(scope="session")
def repaired(context, unseen):
    return context.with_run(run_mitigation(context, findings=[FINDING_ID], pool=unseen.select("text")))
