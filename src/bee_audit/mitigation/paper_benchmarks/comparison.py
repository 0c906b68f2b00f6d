"""The paper's two comparisons: concept-aware prompts, and training with no counterexamples."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from bee_audit.arrays import Ints, Mask
from bee_audit.context import RunContext
from bee_audit.data import ReadOptions, Sample, read_dataset, read_samples
from bee_audit.errors import InputError
from bee_audit.linear_head import LinearHead
from bee_audit.mitigation.methods import fit_regularised_head
from bee_audit.mitigation.paper_benchmarks.loaders import TEST, TRAIN, VALIDATION, Benchmark
from bee_audit.mitigation.prompts import build_prompt_head, interleave_concepts
from bee_audit.models.encoders import Encoder, load_encoder
from bee_audit.results import Settings
from bee_audit.results.mitigation import BenchmarkResult
from bee_audit.scanning.pipeline import scan_dataset


def compare_methods(
    benchmark: Benchmark, settings: Settings, encoder: Any = None, max_rows: int | None = None
) -> list[BenchmarkResult]:
    """The test metrics of each method. `max_rows` subsamples each split."""
    rng = np.random.default_rng(settings.seed)

    def select_rows(split: int, mask: Mask | bool = True) -> Ints:
        found = np.flatnonzero((benchmark.splits == split) & mask)
        if not len(found):
            raise InputError("This copy lacks training, validation or test rows. The comparisons need all three.")
        return np.sort(rng.permutation(found)[:max_rows])

    test = select_rows(TEST)
    samples = _read_test_samples(benchmark, test)
    model = load_encoder(encoder, "text" if benchmark.column == "text" else "image")
    full = _scan_rows(benchmark, select_rows(TRAIN), select_rows(VALIDATION), model, settings)
    train, validation = (select_rows(split, benchmark.aligned) for split in (TRAIN, VALIDATION))
    skewed = _scan_rows(benchmark, train, validation, model, settings)
    embeddings = model.embed(list(samples.values()))
    results = []
    for comparison, method, context, head in _iterate_heads(full, skewed):
        predicted = np.array(context.dataset.classes)[head.predict(embeddings)]
        worst, accuracy = score_predictions(benchmark, np.array(list(samples)), predicted)
        results.append(BenchmarkResult(comparison=comparison, method=method, worst_group=worst, accuracy=accuracy))
    return results


def score_predictions(benchmark: Benchmark, rows: Ints, predicted: Any) -> tuple[float, float]:
    """Worst-group and average accuracy of the class names `predicted` for `rows`."""
    labels = benchmark.labels[rows]
    correct = np.array(benchmark.classes)[labels] == predicted
    groups = (mask[rows] & (labels == label) for mask in benchmark.attributes.values() for label in (0, 1))
    return min((correct[group].mean() for group in groups if group.any()), default=correct.mean()), correct.mean()


def _iterate_heads(full: RunContext, skewed: RunContext) -> Iterator[tuple[str, str, RunContext, LinearHead]]:
    yield "zero-shot", "class names", full, full.zero_shot
    prompt_head = build_prompt_head(full.dataset, full.encoder, full.report.findings)
    yield "zero-shot", "concept-aware prompts", full, prompt_head or full.zero_shot
    yield "no counterexamples", "plain training", skewed, skewed.probe
    head, dataset = skewed.probe, skewed.dataset
    if concepts := interleave_concepts(skewed.report.findings):
        training, vectors = np.flatnonzero(~dataset.held_out), skewed.concept_detector.embed_concepts(concepts)
        head = fit_regularised_head(skewed.embeddings, dataset.labels, skewed.zero_shot, training, vectors)
    yield "no counterexamples", "regulariser", skewed, head


def _build_table(benchmark: Benchmark, rows: Ints) -> pl.DataFrame:
    labels = np.array(benchmark.classes)[benchmark.labels[rows]]
    return pl.DataFrame({benchmark.column: [benchmark.items[row] for row in rows], "label": labels})


def _read_test_samples(benchmark: Benchmark, rows: Ints) -> dict[int, Sample]:
    """Skips blank comments. A missing image is an error, because an incomplete copy gives misleading metrics."""
    read = dict(zip(rows.tolist(), read_samples(_build_table(benchmark, rows)), strict=True))
    missing = [row for row, sample in read.items() if sample is None]
    if missing and benchmark.column != "text":
        raise InputError(f"{len(missing):,} test images cannot be read, such as {benchmark.items[missing[0]]}.")
    return {row: sample for row, sample in read.items() if sample is not None}


def _scan_rows(benchmark: Benchmark, train: Ints, validation: Ints, encoder: Encoder, settings: Settings) -> RunContext:
    dataset = read_dataset(_build_table(benchmark, train), validation=_build_table(benchmark, validation))
    run = scan_dataset(dataset, encoder, encoder.embed(dataset.samples), settings, "en", ReadOptions())
    return RunContext(run, dataset, encoder)
