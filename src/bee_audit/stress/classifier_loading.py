"""Resolve the `classifier` parameter to a Classifier."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bee_audit.context import RunContext
from bee_audit.errors import InputError, Parameter
from bee_audit.models.classifiers.frames import create_frame_adapter
from bee_audit.models.classifiers.labels import LabelMatcher, MatchedClassifier
from bee_audit.models.classifiers.networks import load_stored_model, wrap_image_model, wrap_text_model, wrap_timm_model
from bee_audit.models.classifiers.objects import wrap_python_model
from bee_audit.models.classifiers.protocol import Classifier, HeadClassifier, UserModel
from bee_audit.results.stress import REFERENCE_NAME
from bee_audit.stress.accuracy import sample_rows
from bee_audit.stress.reference import MAX_TRAINING_ROWS, ReferenceClassifier


def load_classifier(source: Any, context: RunContext, label_map: Mapping[Any, str] | None = None) -> Classifier:
    """`source` is a built-in model's name (None is "probe"), a directory, a hub name, a model or a function."""
    if source is None or (isinstance(source, str) and source in ("probe", "zero-shot")):
        source = HeadClassifier(
            source or "probe", context.zero_shot if source == "zero-shot" else context.probe, context.encoder
        )
    if isinstance(source, str) and source == REFERENCE_NAME and context.dataset.modality == "image":
        dataset = context.dataset
        rows = sample_rows(dataset, ~dataset.held_out, context.report.settings.seed, MAX_TRAINING_ROWS)
        samples = [dataset.samples[row] for row in rows.tolist()]
        source = ReferenceClassifier(samples, dataset.labels[rows], len(dataset.classes))
    if isinstance(source, HeadClassifier | ReferenceClassifier):
        if label_map:
            raise InputError(
                Parameter("label_map"), " is for a model of your own. Name it with ", Parameter("classifier"), "."
            )
        return source
    matcher = LabelMatcher(context.dataset.classes, label_map)
    return MatchedClassifier(_wrap_model(source, context), matcher)


def _wrap_model(source: Any, context: RunContext) -> UserModel:
    modality = context.dataset.modality
    if isinstance(source, str | Path):
        precision = context.report.settings.precision
        return load_stored_model(source, modality, precision, trust_remote_code=context.trust_remote_code)
    if hasattr(source, "pretrained_cfg"):
        return wrap_timm_model(source.pretrained_cfg.get("architecture", "timm"), source, modality)
    if getattr(source, "task", None) in ("text-classification", "sentiment-analysis") and modality == "text":
        # The pipeline's tokenizer options, such as max_length, have no public accessor.
        options = source._preprocess_params
        return wrap_text_model(source.model.name_or_path or "pipeline", source.model, source.tokenizer, **options)
    if getattr(source, "task", None) == "image-classification" and modality == "image":
        return wrap_image_model(source.model.name_or_path or "pipeline", source.model, source.image_processor)
    if hasattr(source, "config") and hasattr(source, "save_pretrained"):
        raise InputError("A bare transformers model cannot read samples. Give its directory, or a pipeline made of it.")
    if hasattr(source, "feature_names_in_") and hasattr(source, "predict") and modality == "text":
        return wrap_python_model(source, create_frame_adapter(source, context.dataset))
    return wrap_python_model(source)
