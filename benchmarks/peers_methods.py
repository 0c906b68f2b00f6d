"""Run each method on one case, with nothing of the data cached, and time it."""

import json
import os
import shutil
import sqlite3
import subprocess
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

from answers import list_leading_concepts
from word_counts import rank_words_by_z_score

import bee_audit
from bee_audit.cache.directory import MODELS_SUBDIRECTORY, RESULTS_SUBDIRECTORY
from bee_audit.models.encoders import load_encoder

# Datalab's properties that can indicate a scene or a style. Its other two are image size and aspect ratio.
APPEARANCE_ISSUES = frozenset({"dark", "light", "blurry", "low_information", "grayscale"})


@dataclass(frozen=True)
class MethodOutput:
    """Each class's findings, best first, as lists of concepts. A concept in `credited` names any shortcut."""

    findings: dict[str, list[list[str]]]
    seconds: float
    is_grouped: bool = False
    credited: frozenset[str] = frozenset()

    def list_concepts(self, label):
        return list_leading_concepts(self.findings[label], is_grouped=self.is_grouped)


@contextmanager
def use_cold_cache(cache):
    """Work in a cache that has only the models and the vocabulary of `cache`, and then add its results to `cache`."""
    with TemporaryDirectory(dir=cache) as temp_directory, mock.patch.dict(os.environ, BEE_AUDIT_CACHE=temp_directory):
        shutil.copytree(cache / MODELS_SUBDIRECTORY, Path(temp_directory, MODELS_SUBDIRECTORY), copy_function=os.link)
        results = Path(temp_directory, RESULTS_SUBDIRECTORY)
        results.mkdir()
        for vocabulary in (cache / RESULTS_SUBDIRECTORY).glob("phrases-*.sqlite"):
            shutil.copy(vocabulary, results)
        yield
        for store in results.glob("*.sqlite"):
            merge_store(store, cache / RESULTS_SUBDIRECTORY / store.name)


def merge_store(store, target):
    if not target.exists():
        store.rename(target)
        return
    with closing(sqlite3.connect(target)) as database, database:
        database.execute("ATTACH ? AS fresh", [str(store)])
        database.execute("INSERT OR IGNORE INTO item SELECT * FROM fresh.item")


def run_scans(table, dataset, cache):
    """Both methods use the same embeddings, so these are made once and their time is added to each."""
    with use_cold_cache(cache):
        start = time.perf_counter()
        load_encoder(None, dataset.modality).embed(dataset.samples)
        encoding_seconds = time.perf_counter() - start
        return {
            "bee-audit": run_scan(table, "drift", encoding_seconds),
            "`--method paper`": run_scan(table, "paper", encoding_seconds),
        }


def run_scan(table, method, encoding_seconds):
    start = time.perf_counter()
    classes = bee_audit.scan(table, method=method).report.classes
    findings = {entry.name: [list(finding.concepts) for finding in entry.findings] for entry in classes}
    return MethodOutput(findings, encoding_seconds + time.perf_counter() - start, is_grouped=method == "drift")


def run_z_test(dataset, *, corrected):
    """The class's own name is removed from its list."""
    start = time.perf_counter()
    found = rank_words_by_z_score(
        dataset.samples, [dataset.classes[label] for label in dataset.labels], corrected=corrected
    )
    findings = {label: [[word] for word in found[label] if word not in label.lower().split()] for label in found}
    return MethodOutput(findings, time.perf_counter() - start)


def run_cleanlab(table, dataset, python):
    """Datalab judges the dataset as a whole, so every class gets the same list."""
    command = [python, Path(__file__).with_name("peers_cleanlab.py"), table]
    found = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.splitlines()[-1])
    scores = found["scores"]
    flagged = [[name] for name in sorted(scores, key=scores.get) if scores[name] < found["threshold"]]
    return MethodOutput(dict.fromkeys(dataset.classes, flagged), found["seconds"], credited=APPEARANCE_ISSUES)
