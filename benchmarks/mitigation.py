"""Worst-group test accuracy of every method on every case with test groups, as a Markdown table.

usage: python benchmarks/mitigation.py CASES [NAME ...]

The scan and its held-out rows stay fixed, and editing, which is the cost, is done once.
Each seed resamples the training edits with replacement, and draws other subsets and folds.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from answers import find_known_findings, read_test_groups

import bee_audit
from bee_audit.arrays import Floats, Ints
from bee_audit.context import RunContext
from bee_audit.linear_head import LinearHead
from bee_audit.mitigation.counterfactuals import edit_training_rows
from bee_audit.mitigation.evaluation import HeadEvaluator
from bee_audit.mitigation.groups import compute_worst_group_accuracy
from bee_audit.mitigation.inputs import EditPairs, build_mitigation_inputs
from bee_audit.mitigation.methods import METHODS
from bee_audit.mitigation.pipeline import build_evaluator
from bee_audit.mitigation.selection import evaluate_methods, select_best_candidate
from bee_audit.mitigation.targets import choose_targets
from bee_audit.models.probe import compute_balancing_weights, fit_convex_probe
from bee_audit.run import Run

SEEDS, FOLDS, TRUE_GROUP_L2 = 3, 5, 1
ROWS = (*reversed(METHODS), "chosen", "true groups")


def predict_with_true_groups(embeddings: Floats, labels: Ints, groups: Ints, start: LinearHead, seed: int) -> Ints:
    """Only the test rows have groups, so each fold of them is predicted by a head trained on the others."""
    folds, predicted = np.random.default_rng(seed).permutation(len(labels)) % FOLDS, np.empty_like(labels)
    for fold in range(FOLDS):
        rows = np.flatnonzero(folds != fold)
        weights = compute_balancing_weights(groups[rows])
        head = fit_convex_probe(embeddings, labels, start, rows, weights=weights, l2_strength=TRUE_GROUP_L2)
        predicted[folds == fold] = head.predict(embeddings[folds == fold])
    return predicted


def resample_evaluator(evaluator: HeadEvaluator, seed: int) -> HeadEvaluator:
    inputs, count = evaluator.inputs, len(evaluator.inputs.pairs.labels)
    drawn = np.random.default_rng(seed).integers(count, size=count)
    pairs = EditPairs(**{name: column[drawn] for name, column in vars(inputs.pairs).items()})
    return HeadEvaluator(build_mitigation_inputs(inputs.scan, inputs.shortcuts, pairs), evaluator.edits, seed)


def measure_case(case: Path, run: Path) -> Iterator[tuple[str, float]]:
    """The worst-group accuracy per method and seed, at the strength that `mitigate --method` selects."""
    ids = find_known_findings(bee_audit.scan(case / "train.csv", out=run).report, case)
    targets = choose_targets(RunContext(Run.from_directory(run)), ids)
    context, findings = targets.context, targets.findings
    samples, labels, groups = read_test_groups(case, context.dataset.classes)
    embeddings = context.encoder.embed(samples)
    evaluator = build_evaluator(targets, edit_training_rows(context, findings))
    for seed in range(SEEDS):
        candidates = evaluate_methods(resample_evaluator(evaluator, seed))
        names = {each.result.method for each in candidates}
        heads = {
            name: select_best_candidate([each for each in candidates if each.result.method == name]).head
            for name in names
        }
        heads |= {
            "prompts": evaluator.inputs.scan.build_prompt_head(),
            "chosen": select_best_candidate(candidates).head,
        }
        predictions = {name: head.predict(embeddings) for name, head in heads.items()}
        predictions["true groups"] = predict_with_true_groups(embeddings, labels, groups, context.zero_shot, seed)
        for name, predicted in predictions.items():
            yield name, 100 * compute_worst_group_accuracy(predicted == labels, groups)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path)
    parser.add_argument("names", nargs="*")
    arguments = parser.parse_args()
    tested = [path.parent for path in sorted(arguments.cases.glob("*/test.csv")) if "balanced" not in path.parent.name]
    print("| Case |", " | ".join(ROWS), "|\n|---|" + "--:|" * len(ROWS))
    for case in [arguments.cases / name for name in arguments.names] or tested:
        scores = defaultdict(list)
        with TemporaryDirectory() as temp_directory:
            for name, score in measure_case(case, Path(temp_directory) / "run"):
                scores[name].append(score)
        cells = (f"{np.mean(f):.1f} ± {np.std(f, ddof=1):.1f}" if (f := scores[name]) else "" for name in ROWS)
        print(f"| {case.name} |", " | ".join(cells).replace(" ± 0.0", ""), "|", flush=True)


if __name__ == "__main__":
    main()
