"""Compare the gate's verdicts with the true reliance of many models, as measured on a case's test groups.

usage: python benchmarks/verdicts.py CASES [CASE ...] [--finetune]

The models are logistic regressions on tf-idf, or on ResNet-18 features. They are trained on the case's training rows,
on half of the test rows with balanced groups, on mixes of the two, on the export of `mitigate` and on the edits of
`stress`. The other half of the test rows gives the true gap and the true worst-group accuracy.
"""

import argparse
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from answers import find_known_findings, read_answer, read_test_groups
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import bee_audit
from bee_audit.context import RunContext
from bee_audit.data import Sample, read_dataset, read_samples
from bee_audit.mitigation.groups import compute_worst_group_accuracy
from bee_audit.policy.total import estimate_shifted_accuracy
from bee_audit.run import Run
from bee_audit.stress.classifier_loading import load_classifier
from bee_audit.stress.reference import ReferenceClassifier

LARGE_GAP, SMALL_GAP = 0.2, 0.08
MIX_RATIOS = (0.1, 0.3, 1.0)  # training rows for each balanced row

TrainingSet = list[tuple[Sample, int]]


class Trial(NamedTuple):
    gap: float
    passed: bool
    worst_group_error: float


def train_linear_model(rows: TrainingSet, classes: Sequence[str]) -> Any:
    samples, labels = [sample for sample, _ in rows], np.array([label for _, label in rows])
    if not isinstance(samples[0], str):
        return ReferenceClassifier(samples, labels, len(classes))
    classifier = LogisticRegression(C=10, class_weight="balanced", max_iter=500)
    return make_pipeline(TfidfVectorizer(sublinear_tf=True, min_df=2), classifier).fit(
        samples, np.array(classes)[labels]
    )


def read_training_set(path: Path, classes: Sequence[str], *conditions: pl.Expr) -> TrainingSet:
    table = pl.read_csv(path, infer_schema=False).with_row_index().filter(True, *conditions)
    samples = read_samples(path)
    return [(samples[index], classes.index(label)) for index, label in table.select("index", "label").rows()]


def generate_training_sets(
    audit: bee_audit.Audit, context: RunContext, balanced: TrainingSet, ids: list[str]
) -> Iterator[tuple[str, TrainingSet]]:
    dataset, rng = context.dataset, np.random.default_rng(0)
    rows = rng.permutation(np.flatnonzero(~dataset.held_out)).tolist()
    original = [(dataset.samples[row], dataset.labels[row]) for row in rows]
    yield "original", original
    yield "balanced", balanced
    for ratio in MIX_RATIOS:
        yield f"mix {ratio}", balanced + original[: round(ratio * len(balanced))]
    is_edit = pl.col("arm").is_in(["with", "without"])
    yield "edits", original + read_training_set(audit.save() / "stress.csv", dataset.classes, is_edit)
    audit.mitigate(ids)
    yield "export", read_training_set(audit.save() / "mitigation" / "augmented.csv", dataset.classes)


def run_case(
    case: Path, directory: Path, trainers: dict[str, Callable[[TrainingSet, Sequence[str]], Any]]
) -> Iterator[Trial]:
    audit = bee_audit.scan(case / "train.csv", out=directory)
    context, ids = RunContext(Run.from_directory(directory)), find_known_findings(audit.report, case)
    samples, labels, cells = read_test_groups(case, context.dataset.classes)
    spare = [np.flatnonzero(cells[::2] == cell) * 2 for cell in np.unique(cells)]
    balanced = [(samples[row], labels[row]) for rows in spare for row in rows[: min(map(len, spare))].tolist()]
    samples, labels, cells = samples[1::2], labels[1::2], cells[1::2]
    for name, rows in generate_training_sets(audit, context, balanced, ids):
        for architecture, train_model in trainers.items():
            model = train_model(rows, context.dataset.classes)
            predicted = load_classifier(model, context).predict_probabilities(samples).argmax(axis=1)
            gap = abs(np.dot([predicted[cells == cell].mean() for cell in np.unique(cells)], [0.5, -0.5, 0.5, -0.5]))
            worst_group = compute_worst_group_accuracy(predicted == labels, cells)
            tested = audit.stress(model, findings=ids, name="model")
            judgements = [each for each in audit.check(results="model").judgements if each.finding.id in ids]
            passed = all(each.outcome == "passed" for each in judgements)
            estimate = estimate_shifted_accuracy([each.finding for each in judgements], tested)
            estimated = estimate.worst_group if estimate else np.nan
            evidence = ", ".join(f"{each.evaluation.status} ({each.evaluation.source})" for each in judgements)
            print(
                f"{case.name} {architecture} {name}: gap {100 * gap:.0f}, worst group {100 * worst_group:.0f} "
                f"(estimated {100 * estimated:.0f}), {'passes' if passed else 'fails'}: {evidence}",
                flush=True,
            )
            yield Trial(gap, passed, abs(estimated - worst_group))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path)
    parser.add_argument("only", nargs="*")
    parser.add_argument("--finetune", action="store_true", help="also fine-tune a MiniLM or ResNet-18 on each set")
    arguments = parser.parse_args()
    cases = [arguments.cases / name for name in arguments.only] or [
        path.parent
        for path in sorted(arguments.cases.glob("*/test.csv"))
        if read_answer(path.parent).kind == "shortcut"
    ]
    with TemporaryDirectory() as temp_directory:

        def train_network(rows: TrainingSet, classes: Sequence[str]) -> Path:
            from finetune import finetune_model

            samples = [sample if isinstance(sample, str) else sample.open() for sample, _ in rows]
            dataset = read_dataset(samples, [classes[label] for _, label in rows])
            dataset = replace(dataset, held_out=np.zeros(len(dataset), bool))
            return finetune_model(dataset, Path(mkdtemp(dir=temp_directory)))

        trainers = {"linear": train_linear_model} | ({"fine-tuned": train_network} if arguments.finetune else {})
        trials = [trial for case in cases for trial in run_case(case, Path(temp_directory) / case.name, trainers)]
    large, small = (
        [each.passed for each in trials if each.gap >= LARGE_GAP],
        [each.passed for each in trials if each.gap <= SMALL_GAP],
    )
    print(
        f"{len(trials)} models. Passed: {sum(large)} of {len(large)} with a gap of 20 or more, {sum(small)} of "
        f"{len(small)} with a gap of 8 or less. Mean error of the estimated worst-group accuracy: "
        f"{100 * np.nanmean([each.worst_group_error for each in trials]):.1f} points."
    )


if __name__ == "__main__":
    main()
