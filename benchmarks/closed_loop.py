"""Fine-tune a model, stress it, retrain it on the data that `mitigate` exports, and stress it again.

usage: python benchmarks/closed_loop.py CASES [CASE]
"""

import argparse
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from answers import find_known_findings, read_test_groups
from finetune import finetune_model

import bee_audit
from bee_audit.context import RunContext
from bee_audit.data import read_dataset
from bee_audit.mitigation.groups import compute_worst_group_accuracy
from bee_audit.run import Run
from bee_audit.stress.classifier_loading import load_classifier


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path)
    parser.add_argument("case", nargs="?", default="bios-gender-100")
    arguments = parser.parse_args()
    case = arguments.cases / arguments.case
    with TemporaryDirectory() as temp_directory:
        run = Path(temp_directory) / "run"
        audit = bee_audit.scan(case / "train.csv", out=run)
        ids = find_known_findings(audit.report, case)
        audit.mitigate(ids)
        audit.save()
        context = RunContext(Run.from_directory(run))
        samples, labels, groups = read_test_groups(case, context.dataset.classes)
        exported = read_dataset(run / "mitigation" / "augmented.csv")
        # The export already leaves out the rows that stress edits.
        trainings = {
            "original": context.dataset,
            "augmented": replace(exported, held_out=np.zeros(len(exported), bool)),
        }
        for name, dataset in trainings.items():
            model = finetune_model(dataset, Path(temp_directory) / name)
            results = audit.stress(model, findings=ids, name=name).results
            correct = load_classifier(model, context).predict_probabilities(samples).argmax(axis=1) == labels
            effects = ", ".join(f"{key} {100 * result.effect:+.1f}" for key, result in results.items())
            scores = (
                f"worst group {100 * compute_worst_group_accuracy(correct, groups):.1f}, average "
                f"{100 * correct.mean():.1f}"
            )
            print(f"{name}: {scores}; effects {effects}", flush=True)


if __name__ == "__main__":
    main()
