"""Run one model on real samples, and record which of them `stress.csv` must list."""

import hashlib
from collections.abc import Sequence
from typing import get_args

import numpy as np

from bee_audit.arrays import Ints
from bee_audit.context import RunContext
from bee_audit.data import Sample
from bee_audit.models.classifiers.protocol import Classifier
from bee_audit.policy.evaluation import needs_fragments
from bee_audit.results import Finding, ModelStress, StressResult
from bee_audit.results.stress import PROXY_MODELS, Gap, GapSource
from bee_audit.stress.accuracy import compute_accuracy
from bee_audit.stress.contrast import Contrast, EvidenceSource, measure_gap
from bee_audit.stress.external_predictions import ExternalPredictions
from bee_audit.stress.fragments import ClassFragmentSource, FragmentSource
from bee_audit.stress.inference import apply_holm_correction
from bee_audit.stress.leakage import has_seen_rows
from bee_audit.stress.real_rows import GroupSource, HeldOutRows, RowSource
from bee_audit.stress.scoring import Responses
from bee_audit.stress.table import FRAGMENT, UNEDITED, RealLine, sample_to_cell

_FRAGMENT_COUNTS = (400, 1500)


class Observer:
    """`lines` are the samples that were requested. `is_complete` is false if external predictions lacked any."""

    def __init__(self, context: RunContext, model: Classifier) -> None:
        self._context, self._model = context, model
        self.held_out = HeldOutRows(context.dataset, context.report.settings.seed)
        self.lines: list[RealLine] = []
        self.is_complete = True
        self._predictions: dict[str, int] = {}

    def predict_classes(self, samples: Sequence[Sample]) -> Ints:
        """Class indices for exported samples. The model runs once on each."""
        cells = list(map(sample_to_cell, samples))
        if new := {cell: sample for cell, sample in zip(cells, samples, strict=True) if cell not in self._predictions}:
            responses = Responses.from_probabilities(self._model.predict_probabilities(list(new.values())), 0)
            self._predictions.update(zip(new, responses.predicted.tolist(), strict=True))
        return np.array([self._predictions[cell] for cell in cells], dtype=np.int64)

    def measure_baseline(self, name: str) -> ModelStress:
        """The model's accuracy and fingerprint on unedited rows, and whether it was probably trained on them."""
        dataset, rows = self._context.dataset, self.held_out.accuracy_rows
        baseline = ModelStress(model=name, identity=self._model.identity, results={})
        if not len(rows) or not self._request_rows(rows):
            return baseline
        predicted, labels = self.predict_classes(self.held_out.get_samples(rows)), dataset.labels[rows]
        measured = {
            "accuracy": compute_accuracy(predicted, labels, dataset.classes),
            "fingerprint": hashlib.sha256(str(predicted.tolist()).encode()).hexdigest(),
            "seen": has_seen_rows(dataset, self._context.report, self._model, rows, predicted),
        }
        return baseline.model_copy(update=measured)

    def add_row_evidence(self, tested: ModelStress, findings: Sequence[Finding]) -> ModelStress:
        """`tested` with the accuracy of the user's groups, and the gaps on whole rows."""
        groups = GroupSource(self._context, self.held_out)
        if all([self._request_rows(rows) for rows in groups.select_group_rows().values()]):  # noqa: C419
            tested = tested.model_copy(update={"groups": groups.measure_groups(self.predict_classes)})
        for source in (groups, RowSource(self._context, self.held_out)):
            tested = self._add_gaps(tested, source, findings)
        # An omitted row could be one that confirms a finding, so incomplete predictions pass nothing.
        return tested if self.is_complete else tested.model_copy(update={"accuracy": None})

    def add_fragment_evidence(
        self, tested: ModelStress, kept_results: dict[str, StressResult], findings: Sequence[Finding]
    ) -> ModelStress:
        """`tested` with the gaps on sentences, for the findings that its edits or `kept_results` leave open."""
        # A large gap shows on the smaller count, which saves most of the NLI inference. A proxy model is not worth
        # more, and each count would cost the user of external predictions a round trip.
        counts = _FRAGMENT_COUNTS[isinstance(self._model, ExternalPredictions) :]
        for count in counts[:1] if tested.model in PROXY_MODELS else counts:
            merged = tested.model_copy(update={"results": kept_results | tested.results})
            if pending := [finding for finding in findings if needs_fragments(finding, merged)]:
                class_source = ClassFragmentSource(self._context, self.held_out.order, count)
                for source in (FragmentSource(self._context, class_source), class_source):
                    tested = self._add_gaps(tested, source, pending)
        return tested

    def _add_gaps(self, tested: ModelStress, source: EvidenceSource, findings: Sequence[Finding]) -> ModelStress:
        """`tested` with the gaps from `source`, which replace its earlier ones."""
        measured: dict[str, Gap] = {}
        for finding in findings:
            if (contrast := source.build_contrast(finding)) and self._request_contrast(contrast):
                measured[finding.id] = measure_gap(contrast, self.predict_classes, self._context.dataset.classes)
        gaps, p_values = dict(tested.gaps), apply_holm_correction(np.array([gap.p_value for gap in measured.values()]))
        for (key, gap), p_value in zip(measured.items(), p_values.tolist(), strict=True):
            by_source = {
                each.source: each for each in (*gaps.get(key, ()), gap.model_copy(update={"p_value": p_value}))
            }
            gaps[key] = tuple(by_source[name] for name in get_args(GapSource) if name in by_source)
        return tested.model_copy(update={"gaps": gaps})

    def _request_rows(self, rows: Ints) -> bool:
        return self._request_samples(
            UNEDITED, rows, self.held_out.get_samples(rows), self._context.dataset.labels[rows]
        )

    def _request_contrast(self, contrast: Contrast) -> bool:
        arm = UNEDITED if contrast.reference is None else FRAGMENT
        return self._request_samples(arm, contrast.rows, contrast.samples, contrast.labels)

    def _request_samples(self, arm: str, rows: Ints, samples: Sequence[Sample], labels: Ints) -> bool:
        """Add the samples to `lines`, and return whether the model can predict them."""
        self.lines += (RealLine(arm, *line) for line in zip(rows.tolist(), samples, labels.tolist(), strict=True))
        is_covered = not isinstance(self._model, ExternalPredictions) or self._model.covers_samples(samples)
        self.is_complete &= is_covered
        return is_covered
