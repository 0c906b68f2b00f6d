"""Do the probe's shortcuts carry over to fully fine-tuned models, and to public ones?

usage: python benchmarks/transfer.py CASES [NAME ...]

CASES holds a directory for each case, with a train.csv. Every model is tested on the same edits.
"""

import argparse
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from finetune import finetune_model

import bee_audit
from bee_audit.data import read_dataset
from bee_audit.results import ModelStress

FINDINGS_PER_CLASS = 2
STEPS = {"text": 120, "image": 40}
FINE_TUNED = ("bios-gender-100", "cats-scenes-100")
PUBLIC: Mapping[str, tuple[str, Mapping[str, str]]] = {
    "films-genre": ("distilbert/distilbert-base-uncased-finetuned-sst-2-english", {}),
    "ants-bees": ("microsoft/resnet-50", {"ant": "ant", "bee": "bee"}),
}


def stress_models(case: Path, temp_directory: Path) -> Iterator[ModelStress]:
    """The probe's results, then the other model's."""
    audit = bee_audit.scan(case / "train.csv")
    leading = [finding.id for entry in audit.report.classes for finding in entry.findings[:FINDINGS_PER_CLASS]]
    yield audit.stress(findings=leading)
    if case.name in PUBLIC:
        model, label_map = PUBLIC[case.name]
        yield audit.stress(model, findings=leading, label_map=label_map)
    else:
        started = time.process_time()
        # The default split is the scan's own, so the edited rows are unseen by this model too.
        directory = finetune_model(
            read_dataset(case / "train.csv"), temp_directory / case.name, steps=STEPS[audit.report.modality]
        )
        print(f"{case.name}: fine-tuned in {time.process_time() - started:.0f} CPU seconds")
        yield audit.stress(directory, findings=leading, name="fine-tuned")


def get_confirmed(model: ModelStress) -> set[str]:
    return {finding for finding, result in model.results.items() if result.confirmed}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", type=Path)
    parser.add_argument("names", nargs="*", default=[*FINE_TUNED, *PUBLIC])
    arguments = parser.parse_args()
    with TemporaryDirectory() as temp_directory:
        for name in arguments.names:
            probe, other = stress_models(arguments.cases / name, Path(temp_directory))
            on_probe, on_other = get_confirmed(probe), get_confirmed(other)
            print(
                f"{name}: of {len(probe.results)} findings tested, {len(on_probe)} confirmed on the probe, "
                f"{len(on_other)} on {other.model}, {len(on_probe & on_other)} on both"
            )
            for finding in probe.results:
                results = (model.results[finding] for model in (probe, other))
                effects = " ".join(f"{100 * r.effect:+4.0f}{'*' if r.confirmed else ' '}" for r in results)
                print(f"    {effects}  {finding}", flush=True)


if __name__ == "__main__":
    main()
