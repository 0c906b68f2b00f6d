"""Reports and studies with known contents."""

import numpy as np
from synthetic_reviews import BagOfWords

from bee_audit.context import RunContext
from bee_audit.data import ReadOptions, read_dataset
from bee_audit.results import ClassResult, Evidence, Finding, ModelStress, Report, RowCounts, Settings, StressResult
from bee_audit.results.stress import Accuracy, Cell, Gap
from bee_audit.run import Run
from bee_audit.run.formats import MATCHES_FILE, serialize_arrays
from bee_audit.stats import compute_share

ACCURATE = Accuracy(value=0.9, low=0.85, high=0.94, chance=0.5, rows=200)
CELLS = tuple(
    Cell(in_class=index < 2, has_cue=index % 2 == 0, accuracy=compute_share(count, 100))
    for index, count in enumerate((95, 45, 25, 95))
)
ROW_GAP = Gap(source="rows", effect=0.6, low=0.5, high=0.7, p_value=0, cells=CELLS)


def make_finding(*concepts, label="surgeon", inside=60, outside=5, **fields):
    evidence = Evidence(
        inside=compute_share(inside, 100),
        outside=compute_share(outside, 100),
        counterexamples=outside,
        p_value=0.0,
        stability=1.0,
    )
    fields = {"id": f"{label}/{concepts[0]}", "kind": "concept", "score": 0.2, "evidence": evidence, **fields}
    return Finding(label=label, concepts=concepts, **fields)


def make_report(*findings, **fields):
    labels = sorted({each.label for each in findings}) or ["surgeon"]
    classes = [
        ClassResult(name=name, count=100, detectable=0.1, findings=[f for f in findings if f.label == name])
        for name in labels
    ]
    defaults = {
        "modality": "text",
        "language": "en",
        "rows": RowCounts(read=200, used=200, held_out=40, skipped=()),
        "classes": classes,
        "accuracy": {},
        "own_validation": False,
        "notes": (),
        "settings": Settings(),
        "source": {},
        "read_options": {},
        "fingerprint": "",
        "versions": {},
    }
    return Report(**defaults | fields)


def make_stress_result(size, confirmed=True):
    rest = {"p_value": 0, "samples": 80, "placebos": 9, "flip_rate": 0, "probability_change": 0, "accuracy_drop": 0}
    return StressResult(effect=size, low=size - 0.03, high=size + 0.03, confirmed=confirmed, **rest)


def add_stress_results(name, results, untested=None, accuracy=ACCURATE):
    return (ModelStress(model=name, accuracy=accuracy, results=results, untested=untested or {}),)


def make_context(data, carried, labels=None, encoder=None, **options):
    """A study with one finding, `yes/cue`, whose matching rows are as given."""
    dataset, cue = read_dataset(data, labels, options=ReadOptions(**options)), make_finding("cue", label="yes")
    made = make_report(
        cue,
        classes=[ClassResult(name=name, count=1, findings=[cue] * (name == "yes")) for name in dataset.classes],
        modality=dataset.modality,
        rows=RowCounts(read=dataset.read, used=len(dataset), held_out=int(dataset.held_out.sum()), skipped=()),
        own_validation=dataset.own_validation,
        fingerprint=dataset.fingerprint,
    )
    files = {MATCHES_FILE: serialize_arrays({cue.id: np.flatnonzero(np.asarray(carried)[dataset.rows])})}
    return RunContext(Run(made, files), dataset, encoder or BagOfWords())
