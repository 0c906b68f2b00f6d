"""How time and memory grow, on synthetic data with planted shortcuts.

python benchmarks/scale.py growth       ten times the rows, the classes and the text length
python benchmarks/scale.py texts        half a million texts of 46 words
python benchmarks/scale.py imagenet     1.28 million × 768, 1,000 classes, 10,000 concepts
"""

import dataclasses
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl
from PIL import Image
from synthetic_data import WORDS, RandomEncoder, write_texts
from timing import time_process

import bee_audit
from bee_audit.arrays import iterate_slices, normalize_rows
from bee_audit.data import ImageSample, read_dataset
from bee_audit.language.visual_vocabulary import PROMPT_TEMPLATES, load_vocabulary


def scan_texts(temp_directory, rows, classes, words):
    write_texts(temp_directory / "texts.csv", rows, classes, words)
    arguments = "scan", temp_directory / "texts.csv", "--out", temp_directory / "run", "--encoder", "all-MiniLM-L6-v2"
    timing = time_process("-m", "bee_audit", *arguments, cache=temp_directory / "cache")
    found = sum(WORDS[int(f.label.split()[1])] in f.concepts for f in bee_audit.load(temp_directory / "run").findings)
    return f"| {rows:,} | {classes} | {words + 6} | {timing} | {found}/{classes} |"


def scan_imagenet_shape(temp_directory, rows=1_281_167, classes=1000, concepts=10_000):
    """Each class has a concept of its own planted in 70% of its rows."""
    names = [f"thing{number}" for number in range(concepts - len(load_vocabulary()))]
    encoder, rng = RandomEncoder(), np.random.default_rng(0)
    cues = encoder.embed_phrases([PROMPT_TEMPLATES["object"].format(name) for name in names[:classes]])
    subjects, labels = encoder.embed_phrases([str(label) for label in range(classes)]), np.arange(rows) % classes
    embeddings = np.lib.format.open_memmap(temp_directory / "rows.npy", "w+", np.float32, (rows, 768))
    for block in iterate_slices(rows):
        own, size = labels[block], block.stop - block.start
        shown = np.where(rng.random(size) < 0.7, own, rng.integers(classes, size=size))
        noise = rng.standard_normal((size, 768), dtype=np.float32) / 768**0.5
        embeddings[block] = normalize_rows(0.2 * subjects[own] + 0.25 * cues[shown] + noise)
    embeddings.flush()
    pl.DataFrame({"text": [f"row {row}" for row in range(rows)], "label": [f"desk {k}" for k in labels]}).write_csv(
        temp_directory / "rows.csv"
    )
    scan_texts(temp_directory, 100, 2, 10)  # prepares the filter's model
    print(
        "ImageNet's shape:",
        time_process(__file__, "scan-embeddings", temp_directory, len(names), cache=temp_directory / "cache"),
    )
    findings = bee_audit.load(temp_directory / "run").findings
    print(
        f"{sum(f.name == names[int(f.label.split()[1])] for f in findings)}/{classes} found, {len(findings)} findings"
    )


def scan_embeddings(temp_directory, concepts):
    """The whole scan, saved, as if its rows were images. There are no files, so none is read or measured."""
    dataset = read_dataset(temp_directory / "rows.csv")
    blank = ImageSample.from_image(Image.new("RGB", (8, 8)))
    dataset = dataclasses.replace(dataset, modality="image", samples=[blank] * len(dataset))
    with (
        patch("bee_audit.api.scanning.DatasetReader"),
        patch("bee_audit.api.scanning.build_datasets", return_value=({None: dataset}, ())),
        patch("bee_audit.models.encoders.precomputed.check_encoder_match"),
        patch.dict("bee_audit.detectors.registry.DETECTORS", image=[]),
    ):
        names = [f"thing{number}" for number in range(concepts)]
        bee_audit.scan(
            "",
            embeddings=temp_directory / "rows.npy",
            encoder=RandomEncoder(),
            concepts=names,
            out=temp_directory / "run",
        )


if __name__ == "__main__":
    job, *rest = sys.argv[1:] or [""]
    with tempfile.TemporaryDirectory() as directory:
        if job in ("growth", "texts"):
            scan_texts(Path(directory), 100, 2, 10)  # prepares the models
            shapes = [(2000, 10, 20), (20_000, 10, 20), (2000, 100, 20), (2000, 10, 200)]
            print("| rows | classes | words | scan | found |")
            for shape in shapes if job == "growth" else [(500_000, 10, 40)]:
                print(scan_texts(Path(directory), *shape), flush=True)
        elif job == "imagenet":
            scan_imagenet_shape(Path(directory), *map(int, rest))
        elif job == "scan-embeddings":
            scan_embeddings(Path(rest[0]), int(rest[1]))
        else:
            sys.exit(__doc__)
