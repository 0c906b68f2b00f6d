"""A run with its lazily loaded data and models."""

import os
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

import polars as pl
from numpy.typing import NDArray

from bee_audit.arrays import Floats, Mask, indices_to_mask
from bee_audit.data import Dataset, Sample, Source, load_dataset, reread_dataset
from bee_audit.detectors.concepts import ConceptDetector, compute_class_means
from bee_audit.detectors.registry import CONCEPT_DETECTORS, create_detectors
from bee_audit.detectors.residual import ResidualDetector
from bee_audit.errors import InputError
from bee_audit.linear_head import LinearHead
from bee_audit.models.encoders import Encoder, load_encoder
from bee_audit.models.encoders.responses import ResponseEncoder
from bee_audit.results import Finding, Report
from bee_audit.run import Run
from bee_audit.run.formats import (
    CONCEPTS_FILE,
    DATA_DIRECTORY,
    MATCHES_FILE,
    MODELS_FILE,
    deserialize_arrays,
    head_from_arrays,
)
from bee_audit.scanning.counts import LabelCounts
from bee_audit.scanning.pipeline import CueRanker
from bee_audit.scanning.scores import ProbeHeads
from bee_audit.spreadsheet import parse_csv


def read_concept_table(run: Run) -> pl.DataFrame:
    numbers = pl.col("score", "defining", "alignment", "share_in", "share_out").cast(pl.Float64)
    try:
        return parse_csv(run.read_file(CONCEPTS_FILE)).with_columns(numbers)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"The run's {CONCEPTS_FILE} has been changed or damaged. Scan again.") from error


class RunContext:
    """Pass `dataset`, `encoder` or `embeddings` if they are already loaded, or cannot be loaded from the run."""

    def __init__(
        self,
        run: Run,
        dataset: Dataset | None = None,
        encoder: object = None,
        embeddings: Floats | None = None,
        *,
        trust_remote_code: bool = False,
        detectors: Iterable[object] = (),
        editors: Iterable[object] = (),
    ) -> None:
        self.run, self.trust_remote_code = run, trust_remote_code
        self.detectors, self.editors = create_detectors(run.report.modality, detectors), tuple(editors)
        self._dataset, self._encoder, self._embeddings = dataset, encoder, embeddings

    def with_run(self, run: Run) -> "RunContext":
        """The context of a later state of the same scan, sharing what is already loaded."""
        context = RunContext(run)
        context.__dict__.update({**self.__dict__, "run": run})
        if run.report.settings != self.report.settings:
            for name in ("label_counts", "ranker", "_matching_rows"):
                context.__dict__.pop(name, None)
        return context

    @property
    def report(self) -> Report:
        return self.run.report

    @cached_property
    def dataset(self) -> Dataset:
        dataset = self._dataset or self._reread_dataset()
        if dataset.fingerprint != self.report.fingerprint:
            raise InputError(
                "The data has changed since this run was made, and this step needs it as it was. Scan again."
            )
        return dataset

    @cached_property
    def encoder(self) -> Encoder:
        settings = self.report.settings
        if self._encoder is None and settings.encoder is None:
            raise InputError("This run was made with your own encoder. Open it with bee_audit.load(RUN, encoder=...).")
        encoder = load_encoder(
            settings.encoder if self._encoder is None else self._encoder,
            self.report.modality,
            precision=settings.precision,
            trust_remote_code=self.trust_remote_code,
            revision=self.report.versions.get("encoder") if self._encoder in (None, settings.encoder) else None,
        )
        is_preference = self.report.input and self.report.input.layout == "preference"
        return ResponseEncoder(encoder) if is_preference else encoder

    @cached_property
    def embeddings(self) -> Floats:
        return self.encoder.embed(self.dataset.samples) if self._embeddings is None else self._embeddings

    @cached_property
    def concept_detector(self) -> ConceptDetector:
        detector_class = CONCEPT_DETECTORS[self.report.modality]
        return detector_class(self.dataset, self.encoder, self.embeddings, self.report.settings)

    @cached_property
    def label_counts(self) -> LabelCounts:
        return LabelCounts.from_dataset(self.dataset, self.report.settings.thresholds)

    @cached_property
    def ranker(self) -> CueRanker:
        # An endpoint that is stored in a run is never contacted: later steps use the local NLI model.
        settings = self.report.settings.model_copy(update={"instructor": None, "endpoint": None})
        heads = ProbeHeads(self.zero_shot, self.probe, compute_class_means(self.dataset, self.embeddings))
        center, language = self._models["centre"], self.report.language
        return CueRanker(self.dataset, self.embeddings, self.concept_detector, heads, center, settings, language)

    @property
    def zero_shot(self) -> LinearHead:
        return head_from_arrays(self._models, "zero-shot")

    @property
    def probe(self) -> LinearHead:
        return head_from_arrays(self._models, "probe")

    def get_match_mask(self, finding: Finding) -> Mask:
        """The dataset rows that match the finding's cue."""
        if finding.id not in self._matching_rows or finding in self.report.asked:
            return self.detect_cue(finding, self.dataset.samples)
        return indices_to_mask(self._matching_rows[finding.id], self.report.rows.used)

    def detect_cue(self, finding: Finding, samples: Sequence[Sample]) -> Mask:
        """Whether each of `samples`, which may be new or edited, matches the finding's cue."""
        name = finding.cues[0].detector
        if name == ResidualDetector.name:
            return ResidualDetector(self.encoder, self.embeddings).detect_any(finding.cues, samples)
        detector = self.concept_detector if name == ConceptDetector.name else self.detectors.get(name)
        if detector is None:
            raise InputError(
                f"{finding.id} needs your detector {name!r}. Pass it: bee_audit.load(RUN, detectors=[...])."
            )
        return detector.detect_any(finding.cues, samples)

    @cached_property
    def _models(self) -> dict[str, NDArray]:
        return deserialize_arrays(self.run.read_file(MODELS_FILE))

    @cached_property
    def _matching_rows(self) -> dict[str, NDArray]:
        return deserialize_arrays(self.run.read_file(MATCHES_FILE))

    def _reread_dataset(self) -> Dataset:
        try:
            if self.report.source is None and self.run.directory:
                return load_dataset(self.run.directory / DATA_DIRECTORY)
            source = self._relocate_source(Source.model_validate(self.report.source))
            return reread_dataset(source, self.report.rows.skipped)
        except InputError as error:
            raise InputError("This step needs the data that was scanned, which cannot be read. ", error) from error

    def _relocate_source(self, source: Source) -> Source:
        """Resolve missing data paths relative to the run's current directory. The fingerprint must still match."""
        origin, directory = self.report.first_saved_in, self.run.directory

        def relocate_path(path: str) -> str:
            if not (origin and directory) or Path(path).exists() or Path(path).anchor != Path(origin).anchor:
                return path
            relocated = (directory / os.path.relpath(path, origin)).resolve()
            return str(relocated) if relocated.exists() else path

        paths = {part: tuple(map(relocate_path, getattr(source, part))) for part in ("data", "validation")}
        return source.model_copy(update=paths)
