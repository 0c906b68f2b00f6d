"""Export training data for the user's model. Held-out rows are excluded, so that stress tests remain valid."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl
from safetensors.numpy import save

from bee_audit.arrays import Ints
from bee_audit.data import Dataset, ImageSample, Sample, write_in_input_format
from bee_audit.errors import InputError
from bee_audit.linear_head import LinearHead
from bee_audit.mitigation.counterfactuals import Counterfactual
from bee_audit.mitigation.groups import Groups
from bee_audit.mitigation.prompts import PromptHead
from bee_audit.run import Run
from bee_audit.run.formats import deserialize_arrays
from bee_audit.spreadsheet import add_utf8_bom
from bee_audit.stress.table import export_sample

MITIGATION_PREFIX = "mitigation/"
CLASSIFIER_FILE = f"{MITIGATION_PREFIX}classifier.safetensors"
_WEIGHTS_FILE = f"{MITIGATION_PREFIX}weights.csv"
CANDIDATES_FILE = f"{MITIGATION_PREFIX}candidates.csv"
_DESCRIPTIONS = {
    "classifier": "The repaired classifier: weight and bias of a linear layer on the encoder's unit vectors.",
    "weights": "Each row's inferred group, and a weight that evens out the groups.",
    "balanced": "Training rows, with as many counterexamples in each class as other rows, and each cue about even.",
    "augmented": "Training rows, and copies with cues put in or taken out. The classes keep their shares.",
    "candidates": "Rows of your pool that look like the missing counterexamples. Check their labels.",
}


def export_classifier(head: LinearHead, classes: Sequence[str], encoder_name: str) -> dict[str, bytes]:
    """Serialize `head` with the parameter names of `torch.nn.Linear`."""
    arrays = {name: np.ascontiguousarray(getattr(head, name), dtype=np.float32) for name in ("weight", "bias")}
    return {CLASSIFIER_FILE: save(arrays, {"classes": json.dumps(classes), "encoder": encoder_name})}


def load_mitigated_head(run: Run) -> LinearHead:
    if run.report.mitigation is None:
        raise InputError("This run has no mitigated model yet. Make one with: bee-audit mitigate RUN")
    arrays = deserialize_arrays(run.read_file(CLASSIFIER_FILE))
    return (PromptHead if arrays["weight"].ndim == 3 else LinearHead)(arrays["weight"], arrays["bias"])


def export_weights(dataset: Dataset, groups: Groups) -> dict[str, bytes]:
    training = np.flatnonzero(~dataset.held_out)
    weights = np.zeros(len(dataset))
    weights[training] = groups.compute_weights(training)
    columns = {
        "row": dataset.rows + 1,
        "id": list(dataset.ids),
        "label": pl.Series(dataset.classes).gather(dataset.labels),
        "group": pl.Series(["typical", "counterexample"]).gather(groups.counterexample_mask.astype(int)),
        "weight": weights.round(4),
        "held_out": dataset.held_out,
    }
    return {_WEIGHTS_FILE: add_utf8_bom(pl.DataFrame(columns))}


def export_balanced_data(dataset: Dataset, rows: Ints) -> dict[str, bytes]:
    return _export_in_input_format(dataset, "balanced", [dataset.samples[row] for row in rows.tolist()], rows, {})


def export_augmented_data(dataset: Dataset, copies: Sequence[Counterfactual]) -> dict[str, bytes]:
    training = np.flatnonzero(~dataset.held_out)
    rows = [*(Counterfactual(row, dataset.samples[row]) for row in training.tolist()), *copies]
    samples = [export_sample(each.sample) if each.steps else each.sample for each in rows]
    steps = [""] * len(training) + ["; ".join(copy.steps) or "repeat" for copy in copies]
    columns: dict[str, Sequence[Any]] = {"edited": [bool(each.steps) for each in rows], "edit": steps}
    return _export_in_input_format(dataset, "augmented", samples, np.array([each.row for each in rows]), columns)


def describe_files(names: Sequence[str], shares: Sequence[str]) -> dict[str, str]:
    """`shares` are sentences that describe the cue shares in the augmented data."""
    descriptions = _DESCRIPTIONS | {"augmented": "\n".join([_DESCRIPTIONS["augmented"], *shares])}
    return {name: descriptions[PurePosixPath(name).stem] for name in names if name.count("/") == 1}


def _export_in_input_format(
    dataset: Dataset, stem: str, samples: Sequence[Sample], origin: Ints, columns: Mapping[str, Sequence[Any]]
) -> dict[str, bytes]:
    # A run can be saved anywhere, so the user's image files are referenced by absolute path.
    cells = [s.path.as_posix() if isinstance(s, ImageSample) and s.path else s for s in samples]
    with TemporaryDirectory() as directory:
        path = Path(directory) / MITIGATION_PREFIX / stem
        write_in_input_format(dataset, path, cells, dataset.labels[origin], columns, origin)
        paths = (path for path in Path(directory).rglob("*") if path.is_file())
        return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}
