"""Time bee-audit beside the published recipe and the usual libraries, in one run.

    python benchmarks/speed.py --texts TABLE --images DATA [--verbs DATA ...]

A cold scan has its models prepared by a scan of other data, and nothing of its own data cached.
"""

import argparse
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
import recipe
from PIL import Image
from sklearn.linear_model import LogisticRegression
from synthetic_data import generate_clusters
from timing import time_process

from bee_audit.data import read_dataset
from bee_audit.detectors.text.mining import mine_phrases
from bee_audit.models.encoders import load_encoder
from bee_audit.models.probe import fit_convex_probe
from bee_audit.models.probe.convex import ANCHOR_L2_STRENGTH

COMMAND = "-m", "bee_audit"


def print_row(name, peer_seconds, ours):
    print(f"| {name} | {peer_seconds:.1f} s | {ours:.2f} s | {peer_seconds / ours:.1f}x |", flush=True)


def prepare_cache(temp_directory):
    """A cache that holds the converted models and the embedded vocabulary."""
    rng, cache = np.random.default_rng(0), temp_directory / "prepared"
    for number in range(8):
        path = temp_directory / "noise" / ("gravel", "static")[number % 2] / f"{number}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(256, size=(64, 64, 3), dtype=np.uint8)).save(path)
    print(
        "First demo, with conversions:", time_process(*COMMAND, "demo", "--out", temp_directory / "demo", cache=cache)
    )
    first = time_process(*COMMAND, "scan", temp_directory / "noise", "--out", temp_directory / "noise-run", cache=cache)
    print("First image scan, with conversions and the vocabulary:", first, flush=True)
    return cache


def create_cold_cache(temp_directory, prepared):
    shutil.rmtree(temp_directory / "cache", ignore_errors=True)
    return shutil.copytree(prepared, temp_directory / "cache")


def time_scan(data, temp_directory, prepared):
    dataset, cache = read_dataset(data), create_cold_cache(temp_directory, prepared)
    name = f"{len(dataset):,} {dataset.modality}s"
    scans = [time_process(*COMMAND, "scan", data, "--out", temp_directory / "run", cache=cache) for _ in range(2)]
    stages = (recipe.time_text_recipe if dataset.modality == "text" else recipe.time_image_recipe)(dataset)
    stages["imports"] = time_process("-c", "import sentence_transformers, yake").seconds
    print(
        f"{name}: scan {scans[0]}; recipe", ", ".join(f"{stage} {seconds:.1f} s" for stage, seconds in stages.items())
    )
    print_row(f"Cold scan, {name}", sum(stages.values()), scans[0].seconds)
    print_row(f"Repeat scan, {name}", sum(stages.values()), scans[1].seconds)

    watch, samples = recipe.Stopwatch(), dataset.samples[: 96 if dataset.modality == "image" else None]
    with tempfile.TemporaryDirectory() as directory:
        os.environ["BEE_AUDIT_CACHE"] = str(create_cold_cache(Path(directory), prepared))
        encoder = load_encoder(None, dataset.modality)
        encoder.embed(dataset.samples[-1:])
        watch.time_stage("encoding", lambda: encoder.embed(samples), len(dataset) / len(samples))
    print_row(f"Encoding {name}", stages["encoding"], watch["encoding"])
    if dataset.modality == "text":
        watch.time_stage("mining", lambda: mine_phrases(dataset.samples, 5))
        print_row("Concept mining", stages["mining"], watch["mining"])


def time_probes(rows=100_000):
    embeddings, labels, start = generate_clusters(rows + 10_000)
    train, test, watch = slice(rows), slice(rows, None), recipe.Stopwatch()
    ours = watch.time_stage("ours", lambda: fit_convex_probe(embeddings[train], labels[train], start))
    peer = LogisticRegression(C=1 / ANCHOR_L2_STRENGTH, max_iter=1000)
    watch.time_stage("theirs", lambda: peer.fit(embeddings[train], labels[train]))
    accuracies = [(model.predict(embeddings[test]) == labels[test]).mean() for model in (peer, ours)]
    print_row("Probe (held-out accuracy {:.1%} and {:.1%})".format(*accuracies), watch["theirs"], watch["ours"])


def time_commands(data, temp_directory, prepared):
    """Each verb from cold, by the command and then by Python."""
    run, calls = temp_directory / "verbs", {}
    for verb, arguments, program in (
        ("scan", (data, "--out", run), f"scan({str(data)!r}, out={str(run)!r})"),
        ("stress", (run,), f"load({str(run)!r}); audit.stress(); audit.save()"),
        ("mitigate", (run,), f"load({str(run)!r}); audit.mitigate(); audit.save()"),
        ("predict", (run, data, "--out", temp_directory / "out.csv"), f"load({str(run)!r}).predict({str(data)!r})"),
        ("report", (run,), f"load({str(run)!r}).html()"),
        ("check", (run,), f"load({str(run)!r}).check()"),
    ):
        calls[verb] = (*COMMAND, verb, *arguments), ("-c", f"import bee_audit; audit = bee_audit.{program}")
    for index, name in enumerate(("command", "Python")):
        cache = create_cold_cache(temp_directory, prepared)
        print(
            f"{data}, {name}:",
            "; ".join(f"{verb} {time_process(*calls[verb][index], cache=cache)}" for verb in calls),
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--texts")
    parser.add_argument("--images")
    parser.add_argument("--verbs", nargs="*", default=[])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        models = prepare_cache(Path(directory))
        print("--help:", time_process(*COMMAND, "--help"))
        for source in filter(None, (options.texts, options.images)):
            time_scan(source, Path(directory), models)
        time_probes()
        for source in options.verbs:
            time_commands(source, Path(directory), models)
