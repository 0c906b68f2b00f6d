"""Runs built by hand, so that the page is tested without a model."""

import csv
import io

from bee_audit.results import (
    Candidate,
    ClassResult,
    Curve,
    Evidence,
    Example,
    Finding,
    Flip,
    Mitigation,
    ModelStress,
    Movement,
    Performance,
    Report,
    RowCounts,
    Settings,
    Share,
    Shortfall,
    StressResult,
)
from bee_audit.results.stress import Accuracy
from bee_audit.run import Run

ACCURATE = Accuracy(value=0.9, low=0.85, high=0.94, chance=0.5, rows=200)


def make_share(count, total=100):
    return Share(count=count, total=total, value=count / total, low=0, high=1)


def make_finding(label, *concepts, score=0.3, inside=90, text="It was {} all along.", **fields):
    start = text.index("{}")
    example = Example(
        row=0, id="id-17", label=label, text=text.replace("{}", concepts[0]), spans=((start, start + len(concepts[0])),)
    )
    defaults = {
        "id": f"{label}/{concepts[0]}",
        "kind": "concept",
        "origin": "learned",
        "examples": (example,),
        "evidence": Evidence(
            inside=make_share(inside), outside=make_share(2), counterexamples=2, p_value=1e-6, stability=1
        ),
    }
    return Finding(label=label, concepts=concepts, score=score, **defaults | fields)


def make_stress_result(effect, confirmed=True, before="Then he left.", after="Then she left."):
    flip = Flip(row=1, label="a", before=before, after=after, predicted_before="surgeon", predicted_after="nurse")
    return StressResult(
        effect=effect,
        low=effect - 0.05,
        high=effect + 0.05,
        confirmed=confirmed,
        p_value=0.001 if confirmed else 0.5,
        samples=200,
        placebos=19,
        flip_rate=effect,
        probability_change=None,
        accuracy_drop=effect,
        examples=(flip,),
    )


def make_mitigation(finding_id, label, **fields):
    return Mitigation(
        findings=(finding_id,),
        selection="On edited rows.",
        method="erasure",
        reason="It did best.",
        candidates=(Candidate(method="erasure", strength=0.1, score=0.85),),
        before=Performance(accuracy=0.99, estimated_worst_group=0.37, effects={finding_id: 0.4}),
        after=Performance(accuracy=0.95, estimated_worst_group=0.85, effects={finding_id: 0.02}),
        plan=(Shortfall(finding=finding_id, label=label, with_cue=False, have=1, of=100, add=30),),
        **fields,
    )


def make_run(findings, labels=(), dropped=(), model="probe", files=None, detectable=0.04, **fields):
    by_class = {label: [] for label in labels}
    for found in findings:
        by_class.setdefault(found.label, []).append(found)
    classes = tuple(
        ClassResult(
            name=label,
            count=100,
            findings=tuple(own),
            detectable=detectable,
            curve=Curve(scores=tuple(0.5 / rank for rank in range(1, 41)), kept=6),
            movement=Movement(
                anchor=(1, 0), trained=(0.6, 0.8), concepts={f.name: (0.1, f.score) for f in own if f.kind == "concept"}
            ),
        )
        for label, own in by_class.items()
    )
    results = {found.id: found.stress for found in (*findings, *fields.get("asked", ())) if found.stress}
    defaults = {
        "modality": "text",
        "language": "en",
        "rows": RowCounts(read=200, used=200, held_out=40, skipped=()),
        "accuracy": {"probe": 0.99},
        "own_validation": False,
        "notes": (),
        "stressed": (ModelStress(model=model, accuracy=ACCURATE, results=results),) if results else (),
        "settings": Settings(encoder="owner/encoder"),
        "source": {"data": ["/data/train.csv"]},
        "read_options": {},
        "fingerprint": "f" * 64,
        "versions": {"bee-audit": "0.1.0"},
    }
    table = io.StringIO()
    header = ("class", "concept", "score", "defining", "dropped", "share_in", "share_out")
    csv.writer(table).writerows([header, *((*row, 0.5, 0.1) for row in dropped)])
    report = Report(classes=classes, **defaults | fields)
    return Run(report, {"concepts.csv": table.getvalue().encode(), **(files or {})})


def make_clinic_run(**fields):
    findings = [
        make_finding("nurse", "she", "her", "ms", score=0.5, stress=make_stress_result(0.4)),
        make_finding(
            "surgeon", "dr", "doctor", score=0.6, inside=40, origin="inherited", stress=make_stress_result(0.01, False)
        ),
        make_finding("surgeon", "café", score=0.1, inside=95),
    ]
    return make_run(findings, dropped=[("nurse", "nursing", 0.3, 1, "is its name")], **fields)


def make_large_run(classes, findings_each=5):
    """Every finding has as many samples and edits as a scan and a stress test would give it."""
    text = "word " * 25 + "{}" + " word" * 25
    edit = make_stress_result(0.2, before=text, after=text.replace("{}", "cue"))
    edit = edit.model_copy(update={"examples": edit.examples * 4})
    examples = make_finding("any", "cue", text=text).examples * 4
    findings = [
        make_finding(
            f"class {label}",
            *(f"cue {label} {rank} {member}" for member in range(12)),
            score=1 / (2 + label + 1000 * rank),
            examples=examples,
            counterexamples=examples,
            stress=edit,
        )
        for label in range(classes)
        for rank in range(findings_each)
    ]
    dropped = [(f"class {label}", f"word {n}", 0.1, 1, "is its name") for label in range(classes) for n in range(10)]
    return make_run(findings, dropped=dropped)
