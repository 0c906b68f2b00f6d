"""Plant each kind of cue in real data, with random parameters, and measure recall. Or shuffle labels.

    python benchmarks/planted.py recall TABLE [--seeds N] [--kinds KIND...]
    python benchmarks/planted.py shuffle TABLE... [--seeds N]

`recall` samples the two largest classes of TABLE, with their real labels, and plants a cue in 80% of one and 20% of the
other. The cue is found if a finding of that class agrees with the planted rows at a balanced accuracy of 0.7, computed
within classes, so that the label alone scores 0.5. For texts, a word-level z-test is scored in the same way.
"""

import argparse
import io
import random
from statistics import mean, median

import image_plantings
import numpy as np
import polars as pl
import text_plantings
from sklearn.feature_extraction.text import CountVectorizer
from word_counts import rank_words_by_z_score

import bee_audit
from bee_audit.data import FIELD_SEPARATOR, ImageSample, read_dataset

ROWS_PER_CLASS = {"text": 300, "image": 50}
MIN_AGREEMENT = 0.7


def sample_rows(dataset):
    rng, largest = np.random.default_rng(0), np.argsort(-np.bincount(dataset.labels), kind="stable")[:2]
    count = ROWS_PER_CLASS[dataset.modality]
    rows = np.concatenate([rng.permutation(np.flatnonzero(dataset.labels == label))[:count] for label in largest])
    return [dataset.samples[row] for row in rows], np.array(dataset.classes)[dataset.labels[rows]]


def plant_in_texts(kind, seed, texts, is_target, target):
    rng = random.Random(f"{kind} {seed}")
    if kind not in text_plantings.PAIR_PLANTINGS:
        texts, has_cue = text_plantings.plant_cue(text_plantings.PLANTINGS[kind](rng, target), texts, is_target, rng)
        return pl.DataFrame({"text": texts}), has_cue
    pairs = [FIELD_SEPARATOR.join(pair) for pair in zip(texts, rng.sample(texts, len(texts)), strict=True)]
    pairs, has_cue = text_plantings.plant_cue(text_plantings.PAIR_PLANTINGS[kind](rng, target), pairs, is_target, rng)
    return pl.DataFrame([p.split(FIELD_SEPARATOR) for p in pairs], ["sentence1", "sentence2"], orient="row"), has_cue


def plant_in_images(kind, seed, samples, is_target, target):
    """Every image is saved as a PNG of the same size, so that only its pixels differ."""
    rng = np.random.default_rng([seed, *kind.encode()])
    add_cue, planted = image_plantings.PLANTINGS[kind](rng), []
    has_cue = rng.random(len(samples)) < np.where(is_target, 0.8, 0.2)
    for sample, is_planted in zip(samples, has_cue, strict=True):
        buffer, image = io.BytesIO(), sample.open(256).resize((256, 256))
        (add_cue(image) if is_planted else image).save(buffer, "PNG", compress_level=1)
        planted.append(ImageSample.from_bytes(buffer.getvalue()))
    return planted, has_cue


def compute_agreement(matches, has_cue, is_target):
    cells = ((is_target == side) & (np.array(has_cue) == flag) for side in (False, True) for flag in (False, True))
    return mean((matches == has_cue)[cell].mean() for cell in cells if cell.any())


def find_rank(masks, has_cue, is_target):
    """The 1-based rank of the first mask that agrees with the planted rows, or None."""
    ranks = (r for r, mask in enumerate(masks, 1) if compute_agreement(mask, has_cue, is_target) >= MIN_AGREEMENT)
    return next(ranks, None)


def measure_recall(table, seed_count, kinds):
    dataset = read_dataset(table)
    (samples, labels), is_text = sample_rows(dataset), dataset.modality == "text"
    all_kinds = text_plantings.PLANTINGS | text_plantings.PAIR_PLANTINGS if is_text else image_plantings.PLANTINGS
    print("| Kind | Found | Median rank | List length |" + " z-test: found | List length |" * is_text)
    for kind in kinds or all_kinds:
        ranks, lengths, z_ranks, z_lengths = [], [], [], []
        for seed in range(seed_count):
            target = str(np.unique(labels)[seed % 2])
            is_target = labels == target
            data, has_cue = (plant_in_texts if is_text else plant_in_images)(kind, seed, samples, is_target, target)
            if is_text:
                audit = bee_audit.scan(data.with_columns(label=labels))
                texts = [" ".join(row) for row in data.rows()]
                words = rank_words_by_z_score(texts, labels)[target]
                masks = CountVectorizer(binary=True, vocabulary=words).transform(texts).toarray().T > 0 if words else []
                z_ranks.append(find_rank(masks, has_cue, is_target))
                z_lengths.append(len(words))
            else:
                audit = bee_audit.scan(data, labels.tolist())
            ids = [finding.id for finding in audit.findings if finding.label == target]
            masks = (np.isin(np.arange(len(labels)) + 1, audit.rows(key)["row"]) for key in ids)
            ranks.append(find_rank(masks, has_cue, is_target))
            lengths.append(len(ids))
        found = list(filter(None, ranks))
        cells = [kind, f"{len(found)}/{seed_count}", f"{median(found or [np.nan]):g}", f"{mean(lengths):.1f}"]
        cells += [f"{sum(map(bool, z_ranks))}/{seed_count}", f"{mean(z_lengths):.0f}"] if is_text else []
        print("|", " | ".join(cells), "|", flush=True)


def count_false_alarms(tables, seed_count):
    alarm_count = 0
    for table in tables:
        dataset = read_dataset(table)
        for seed in range(seed_count):
            labels = [dataset.classes[label] for label in np.random.default_rng(seed).permutation(dataset.labels)]
            findings = bee_audit.scan(list(dataset.samples), labels).findings
            alarm_count += bool(findings)
            print(table, seed, [finding.id for finding in findings], flush=True)
    print(f"{alarm_count} of {len(tables) * seed_count} label shuffles gave a finding")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("mode", choices=["recall", "shuffle"])
    parser.add_argument("tables", nargs="+")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--kinds", nargs="+")
    arguments = parser.parse_args()
    if arguments.mode == "recall":
        measure_recall(arguments.tables[0], arguments.seeds, arguments.kinds)
    else:
        count_false_alarms(arguments.tables, arguments.seeds)
