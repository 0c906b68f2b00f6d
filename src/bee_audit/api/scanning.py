"""`bee_audit.scan`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, TypeVar, cast

import numpy as np
from pydantic import BaseModel, ValidationError

from bee_audit.analysis.provenance import add_provenance
from bee_audit.api.audit import Audit
from bee_audit.api.multilabel import MultiLabelAudit, MultiLabelState, create_parent_run
from bee_audit.api.state import AuditState, compute_source_checksum
from bee_audit.context import RunContext
from bee_audit.data import Dataset, DatasetReader, ReadOptions, read_class_names, to_name_tuple
from bee_audit.data.options import Layout, Quoting
from bee_audit.data.summary import summarize_input
from bee_audit.data.targets import build_datasets
from bee_audit.errors import InputError, Parameter
from bee_audit.language.identification import detect_language
from bee_audit.models.encoders import get_encoder_versions, load_encoder, wrap_precomputed_embeddings
from bee_audit.models.encoders.responses import ResponseEncoder
from bee_audit.models.runtime.cluster import use_cluster_mapper
from bee_audit.progress import log_progress
from bee_audit.report.terminal.input_summary import print_input
from bee_audit.results import InputSummary, Method, Settings
from bee_audit.results.thresholds import DEFAULT_THRESHOLDS
from bee_audit.run import check_destination
from bee_audit.scanning.pipeline import scan_dataset

Model = TypeVar("Model", bound=BaseModel)


@log_progress("Scanning")
def scan(
    data: Any,
    labels: Any = None,
    *,
    out: str | Path | None = None,
    validation: Any = None,
    text_column: str | Sequence[str] = (),
    image_column: str | None = None,
    label_column: str | None = None,
    id_column: str | None = None,
    split_column: str | None = None,
    group_column: str | None = None,
    metadata: str | Sequence[str] = (),
    class_names: Mapping[Any, str] | str | Path | None = None,
    target: str | None = None,
    unlabelled: str | Sequence[str] = (),
    blank_as_negative: bool = False,
    layout: Layout | None = None,
    header: bool | None = None,
    quoting: Quoting | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    path_pattern: str | None = None,
    bucket: str | Sequence[str] = (),
    task: str | None = None,
    concepts: Path | str | Iterable[str] = (),
    keep: str | Iterable[str] = (),
    drop: str | Iterable[str] = (),
    decisions: str | Path | None = None,
    method: Method = "drift",
    rival: Literal["max", "min"] = "max",
    encoder: Any = None,
    embeddings: Any = None,
    precision: Literal["auto", "fp32"] = "auto",
    trust_remote_code: bool = False,
    ray: str | None = None,
    captioner: str | None = None,
    caption_all: bool = False,
    instructor: str | None = None,
    endpoint: str | None = None,
    seed: int = 0,
    thresholds: Mapping[str, float | str] | None = None,
    detectors: Sequence[Any] = (),
    editors: Sequence[Any] = (),
    on_read: Callable[[InputSummary], object] | None = print_input,
) -> Audit:
    """Find the shortcuts that a classifier would learn from labelled texts or images.

    Parameters
    ----------
    data
        A path or URL of a table or an image directory, a data frame, a Hugging Face dataset, or a list of samples.
        See docs/data.md.
    labels
        One label per sample, if `data` has none.
    out
        The directory in which to save the run.
    validation
        Your own validation split, in any form that `data` takes. By default about a fifth of the rows is held out.
    text_column, image_column, label_column
        The columns of samples and classes, if they cannot be inferred. Several text columns form a pair.
    id_column
        The column of your row ids.
    split_column
        The column that marks training and validation rows.
    group_column
        The column of true groups, on which `mitigate` reports.
    metadata
        Columns to test as shortcuts.
    class_names
        Names for coded labels: a dictionary, a string such as "0=cat,1=dog", or a file.
    target
        In multi-label data, the one label to test against the rest. By default each label is.
    unlabelled
        Label values that mark rows to skip, such as "?".
    blank_as_negative
        In a 0/1 column for each label, count a blank cell as 0 and not as unknown.
    layout
        "file-per-class", "label-first", or "table" to take the columns and cells as they are. By default inferred.
    header
        Whether the first row of a table names its columns. By default inferred.
    quoting
        "none" if double quotes in a delimited file are part of the texts, or "csv" if they enclose cells.
    path_pattern
        Where image paths hold the label and the split, such as "{split}/{label}/*.jpg". See docs/directories.md.
    encoding
        The encoding of the tables, if it is not UTF-8.
    sheet
        The sheet of an Excel workbook.
    bucket
        Buckets from which URLs in the table may be read.
    task
        A sentence that says what a label means, such as "This is a {label} review."
    concepts
        More concepts to score, or a `pathlib.Path` to a file with one per line. A string is one concept.
    keep, drop
        Concepts that the class filter must never drop, or must always drop.
    decisions
        A decisions file, in place of the run's own `decisions.toml`.
    method
        "drift", or "paper" for BEE as published, which needs the `paper` extra.
    rival
        Whether a score is taken against the "max" or the "min" of the other classes.
    encoder
        A model's name or directory, or an object with `encode(list)`. See docs/encoders.md.
    embeddings
        The encoder's precomputed vectors, one per input row: an array or a `.npy` file.
    precision
        "fp32" disables quantization and half precision.
    trust_remote_code
        Allow a model to run the code that it ships.
    ray
        Encode on Ray: "local", or the address of a cluster.
    captioner
        A captioning model, whose captions add concepts.
    caption_all
        Caption every image, not a subset.
    instructor
        An instruction model that replaces the entailment model in the class filter.
    endpoint
        The URL of an OpenAI-compatible server that runs `instructor`.
    seed
        The seed of the split and of all other random draws.
    thresholds
        Overrides for fields of `ScanThresholds`, by name.
    detectors
        Your own cues: `Detector` objects, or functions that take one text or PIL image and return a bool.
    editors
        `Editor` objects that add and remove those cues.
    on_read
        Receives `report.input`, the summary of what was read, before encoding starts. By default it is printed to
        standard error.

    Returns
    -------
    Audit
        It is saved only if `out` is given. For multi-label data, its `labels` maps each label to that label's audit.
    """
    if task is not None and "{label}" not in task:
        raise InputError(
            Parameter("task"), ' needs {label} where the class name goes, as in "This is a {label} review."'
        )
    if endpoint and not instructor:
        raise InputError(
            Parameter("endpoint"), " needs ", Parameter("instructor"), ", the name of the model to ask there."
        )
    if detectors and method == "paper":
        raise InputError(Parameter("detectors"), " needs the default ", Parameter("method"), ": 'paper' runs none.")
    if out is not None:
        check_destination(Path(out), Parameter("out"))
    settings = _validate_options(
        Settings,
        method=method,
        precision=precision,
        task=task,
        concepts=_read_concepts_file(concepts) if isinstance(concepts, Path) else to_name_tuple(concepts),
        keep=to_name_tuple(keep),
        drop=to_name_tuple(drop),
        rival=rival,
        captioner=captioner,
        caption_all=caption_all,
        instructor=instructor,
        endpoint=endpoint,
        thresholds=DEFAULT_THRESHOLDS.override_values(thresholds or {}),
        seed=seed,
    )
    options = _validate_options(
        ReadOptions,
        text_column=text_column,
        image_column=image_column,
        label_column=label_column,
        id_column=id_column,
        split_column=split_column,
        group_column=group_column,
        metadata=metadata,
        class_names=read_class_names(class_names) if isinstance(class_names, str | Path) else class_names,
        target=target,
        unlabelled=unlabelled,
        blank_as_negative=blank_as_negative,
        layout=layout,
        header=header,
        quoting=quoting,
        encoding=encoding,
        sheet=sheet,
        path_pattern=path_pattern,
        bucket=bucket,
        seed=seed,
    )
    with use_cluster_mapper(ray):
        datasets, notes = build_datasets(DatasetReader(data, labels, validation=validation, options=options))
    summary = summarize_input(list(datasets.values()), notes)
    if on_read:
        on_read(summary)
    dataset = _join_rows(list(datasets.values()))
    # The checksum of a table does not cover the images that it names.
    checksum = dataset.source and dataset.modality == "text" and compute_source_checksum(dataset.source.model_dump())
    language = detect_language(cast(Sequence[str], dataset.samples)) if dataset.modality == "text" else "en"
    model = load_encoder(
        encoder,
        dataset.modality,
        multilingual=language != "en",
        trust_remote_code=trust_remote_code,
        precision=precision,
        ray=ray,
        check_updates=encoder is not None,
    )
    encoder_versions = get_encoder_versions(model)
    if encoder is None or isinstance(encoder, str | Path):
        name = str(Path(encoder).resolve()) if encoder and Path(encoder).is_dir() else model.name
        settings = settings.model_copy(update={"encoder": name})
    if dataset.is_preference:
        model = ResponseEncoder(model)
    if embeddings is not None:
        model = wrap_precomputed_embeddings(
            model, dataset.samples, embeddings, rows=dataset.rows, input_row_count=dataset.read
        )
    vectors = model.embed(dataset.samples)
    states = {}
    for label, part in datasets.items():
        part_vectors = vectors if part is dataset else vectors[np.searchsorted(dataset.rows, part.rows)]
        with use_cluster_mapper(ray):
            part_options = options.model_copy(update={"target": label})
            run = scan_dataset(part, model, part_vectors, settings, language, part_options, detectors)
        part_summary = summary if part is dataset else summarize_input([part], part.notes)
        source = run.report.source and run.report.source | {"checksum": checksum or None}
        values = {"versions": run.report.versions | encoder_versions, "input": part_summary, "source": source}
        run = run.with_updates(run.report.model_copy(update=values))
        context = RunContext(
            run, part, model, part_vectors, trust_remote_code=trust_remote_code, detectors=detectors, editors=editors
        )
        states[label] = AuditState(run.with_updates(add_provenance(context)), context.with_run, decisions)
    if options.target in states:
        audit = Audit(states[options.target])
    else:
        audits = {str(label): Audit(state) for label, state in states.items()}
        audit = MultiLabelAudit(MultiLabelState(create_parent_run(audits, summary, notes), audits, decisions))
    if out is not None:
        audit._state.save_run(out, Parameter("out"))
    return audit


def _join_rows(datasets: Sequence[Dataset]) -> Dataset:
    """The first dataset, with the `rows` and `samples` of all, so that each sample is encoded once."""
    if len(datasets) == 1:
        return datasets[0]
    samples = {row: sample for each in datasets for row, sample in zip(each.rows.tolist(), each.samples, strict=True)}
    return replace(datasets[0], rows=np.array(sorted(samples)), samples=[samples[row] for row in sorted(samples)])


def _validate_options(model: type[Model], **values: Any) -> Model:
    try:
        return model(**values)
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(Parameter(str(problem["loc"][0])), f": {problem['msg']}.") from error


def _read_concepts_file(path: Path) -> list[str]:
    try:
        return path.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(Parameter("concepts"), f": cannot read {path} as UTF-8 text ({error}).") from error
