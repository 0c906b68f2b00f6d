"""Neural classifiers: transformers, timm and SetFit, from files or already loaded."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bee_audit.arrays import Floats
from bee_audit.data import FIELD_SEPARATOR, Modality
from bee_audit.errors import InputError, Parameter, import_extra
from bee_audit.models.classifiers.objects import wrap_setfit_model
from bee_audit.models.classifiers.peft_adapter import load_adapted_model, locate_adapter
from bee_audit.models.classifiers.protocol import ModelOutputs, UserModel
from bee_audit.models.runtime import Backend, ModelFiles, Precision, choose_backend, locate_model, run_in_batches
from bee_audit.models.runtime.pretrained import check_vocabulary, guard_model_loading, load_model, load_pretrained
from bee_audit.models.runtime.tokenization import replace_lone_surrogates

_IMAGE_BATCH_SIZE = 16
_TOKENS_PER_BATCH = 2048
_MAX_TOKENS = 8192  # Bounds the memory of a model without a position limit.


def load_stored_model(
    source: str | Path, modality: Modality, precision: Precision, *, trust_remote_code: bool
) -> UserModel:
    """Load a classifier from a directory or the Hugging Face Hub."""
    # "auto" is the checkpoint's own dtype, as in a transformers pipeline. A lower precision would change predictions.
    backend = Backend(choose_backend().device, "float32" if precision == "fp32" else "auto")
    if located := locate_adapter(source, trust_remote_code):
        content_hash = "+".join(files.compute_content_hash() for files in located)
        return replace(_load_adapter(*located, modality, backend), content_hash=content_hash)
    files = locate_model(source, trust_remote_code=trust_remote_code, check_updates=True)
    return replace(_load_stored_model(files, modality, backend), content_hash=files.compute_content_hash())


def _load_adapter(adapter: ModelFiles, base: ModelFiles, modality: Modality, backend: Backend) -> UserModel:
    if modality == "image":
        files = adapter if adapter.read_config("preprocessor_config.json") else base
        network = load_adapted_model("AutoModelForImageClassification", adapter, base, backend)
        return wrap_image_model(adapter.name, network, load_pretrained("AutoImageProcessor", files))
    files = adapter if adapter.read_config("tokenizer_config.json") else base
    network = load_adapted_model("AutoModelForSequenceClassification", adapter, base, backend)
    return wrap_text_model(adapter.name, network, load_pretrained("AutoTokenizer", files))


def _load_stored_model(files: ModelFiles, modality: Modality, backend: Backend) -> UserModel:
    if "pretrained_cfg" in files.read_config():
        timm = import_extra("timm", "timm")
        with guard_model_loading(files):
            network = timm.create_model(f"local-dir:{files.directory}", pretrained=True)
        return wrap_timm_model(files.name, network.to(backend.device), modality)
    if files.read_config("modules.json") and "Classification" not in str(files.read_config().get("architectures")):
        return _load_setfit_model(files, modality)
    if modality == "image":
        network = load_model("AutoModelForImageClassification", files, backend)
        return wrap_image_model(files.name, network, load_pretrained("AutoImageProcessor", files))
    network = load_model("AutoModelForSequenceClassification", files, backend)
    return wrap_text_model(files.name, network, load_pretrained("AutoTokenizer", files))


def wrap_text_model(name: str, network: Any, tokenizer: Any, **tokenizer_options: Any) -> UserModel:
    """A batch holds inputs of one length. Padding changes the output of decoders and of models that ignore masks."""
    check_vocabulary(name, tokenizer)
    labels = _get_labels(name, network.config)
    options = {"truncation": True, "max_length": _get_token_limit(network, tokenizer), **tokenizer_options}
    # Decoders refuse a batch of several inputs without a pad_token_id.
    token_budget = _TOKENS_PER_BATCH if getattr(network.config, "pad_token_id", None) is not None else 1

    def run_batch(batch: Sequence[Any]) -> Floats:
        inputs = tokenizer.pad(list(batch), padding=False, return_tensors="pt")
        return _run_network(network, **inputs.to(network.device))

    def predict(texts: Sequence[Any]) -> ModelOutputs:
        encoded = [tokenizer(*replace_lone_surrogates(text).split(FIELD_SEPARATOR, 1), **options) for text in texts]
        lengths, scores = np.array([len(each["input_ids"]) for each in encoded]), np.empty((len(texts), len(labels)))
        for length in np.unique(lengths).tolist():
            rows = np.flatnonzero(lengths == length)
            # An edit can leave a text with no tokens, on which a decoder has no output.
            batch_size = token_budget // max(length, 1)
            scores[rows] = run_in_batches(run_batch, [encoded[row] for row in rows], batch_size) if length else 0
        return ModelOutputs(labels, scores)

    return UserModel(name, predict, labels)


def _get_token_limit(network: Any, tokenizer: Any) -> int:
    """A tokenizer saved without a limit reports a huge one, and a model with relative positions may report none."""
    position_count = getattr(network.config, "max_position_embeddings", 0)
    # RoBERTa and its relatives number their positions from padding_idx + 1.
    table = getattr(getattr(network.base_model, "embeddings", None), "position_embeddings", None)
    padding_index = getattr(table, "padding_idx", None)
    offset = 0 if padding_index is None else padding_index + 1
    return min(tokenizer.model_max_length, position_count - offset if position_count > 0 else _MAX_TOKENS)


def wrap_image_model(name: str, network: Any, processor: Any) -> UserModel:
    labels = _get_labels(name, network.config)

    def run_batch(batch: Sequence[Any]) -> Floats:
        inputs = processor(images=[image.open() for image in batch], return_tensors="pt")
        return _run_network(network, **inputs.to(network.device, network.dtype))

    return _wrap_image_batches(name, run_batch, labels)


def wrap_timm_model(name: str, network: Any, modality: Modality) -> UserModel:
    """Labels are the model's `label_names`, or ImageNet's, or else the numbers of its outputs."""
    import torch

    _check_modality(name, "image", modality)
    data = import_extra("timm.data", "timm")
    # Unlike pretrained_cfg, this reflects the img_size and in_chans that the model was created with.
    config = data.resolve_input_data_config(network)
    transform, mode = data.create_transform(**config), "L" if config["input_size"][0] == 1 else "RGB"
    labels = network.pretrained_cfg.get("label_names") or []
    if len(labels) != network.num_classes:
        subset = data.infer_imagenet_subset(network)
        describe = data.ImageNetInfo(subset).index_to_description if subset else str
        labels = [describe(index) for index in range(network.num_classes)]
    weight = next(network.parameters())

    def run_batch(batch: Sequence[Any]) -> Floats:
        pixels = torch.stack([transform(image.open().convert(mode)) for image in batch])
        return _run_network(network, pixels.to(weight))

    return _wrap_image_batches(name, run_batch, labels)


def _wrap_image_batches(name: str, run: Callable[[Sequence[Any]], Floats], labels: Sequence[str]) -> UserModel:
    return UserModel(name, lambda images: ModelOutputs(labels, run_in_batches(run, images, _IMAGE_BATCH_SIZE)), labels)


def _load_setfit_model(files: ModelFiles, modality: Modality) -> UserModel:
    _check_modality(files.name, "text", modality)
    if not files.trust_remote_code:
        raise InputError(
            f"'{files.name}' is a sentence encoder. If it is a SetFit classifier, its head is a pickle, which can "
            "run code as it loads: pass ",
            Parameter("trust_remote_code", value="True"),
            " if you trust it. To scan with an encoder, use ",
            Parameter("encoder"),
            ".",
        )
    setfit = import_extra("setfit", "setfit")
    with guard_model_loading(files):
        model = setfit.SetFitModel.from_pretrained(str(files.directory), device=choose_backend().device)
    if not hasattr(model.model_head, "classes_") and not model.has_differentiable_head:
        raise InputError(f"'{files.name}' is a sentence encoder without a trained classifier.")
    return wrap_setfit_model(files.name, model)


def _check_modality(name: str, expected: Modality, modality: Modality) -> None:
    if expected != modality:
        raise InputError(f"'{name}' classifies {expected}s, but this run is of {modality}s.")


def _get_labels(name: str, config: Any) -> list[str]:
    if config.num_labels < 2 or config.problem_type == "regression":
        raise InputError(
            f"'{name}' gives scores, not one label for a sample. In Python, wrap it in a function that picks a "
            "class; or hand back its answers with ",
            Parameter("predictions"),
            ".",
        )
    return [str(config.id2label[index]) for index in range(config.num_labels)]


def _run_network(network: Any, *args: Any, **kwargs: Any) -> Floats:
    """Return probabilities in eval mode, and then restore each layer's training flag."""
    import torch

    modes = [(layer, layer.training) for layer in network.modules()]
    try:
        with torch.no_grad():
            output = network.eval()(*args, **kwargs)
    finally:
        for layer, mode in modes:
            layer.training = mode
    logits = getattr(output, "logits", output).cpu().double()
    is_multilabel = getattr(getattr(network, "config", None), "problem_type", None) == "multi_label_classification"
    return np.asarray(logits.sigmoid() if is_multilabel else logits.softmax(-1))
