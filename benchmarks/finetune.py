"""Fully fine-tune a small transformer or image network on a dataset's training rows, and save it to a directory."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from bee_audit.data import Dataset

TEXT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
IMAGE_MODEL = "microsoft/resnet-18"
_MAX_TOKENS, _SIDE, _BATCH_SIZE = 128, 160, 16


def finetune_model(dataset: Dataset, directory: Path, *, steps: int = 120, seed: int = 0) -> Path:
    """Every weight is trained, for `steps` batches of rows that are not held out."""
    torch.manual_seed(seed)
    network, preprocessor, rate = _load_pretrained(dataset)
    rows = np.flatnonzero(~dataset.held_out)
    rng = np.random.default_rng(seed)
    order = np.concatenate([rng.permutation(rows) for _ in range(steps * _BATCH_SIZE // len(rows) + 1)])
    optimizer = torch.optim.AdamW(network.parameters(), lr=rate)
    schedule = transformers.get_linear_schedule_with_warmup(optimizer, steps // 10, steps)
    network.train()
    for batch in order[: steps * _BATCH_SIZE].reshape(steps, _BATCH_SIZE):
        inputs = _preprocess_samples(preprocessor, [dataset.samples[row] for row in batch])
        network(**inputs, labels=torch.as_tensor(dataset.labels[batch])).loss.backward()
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    network.save_pretrained(directory)
    preprocessor.save_pretrained(directory)
    return directory


def _load_pretrained(dataset: Dataset) -> tuple[Any, Any, float]:
    head = {
        "id2label": dict(enumerate(dataset.classes)),
        "label2id": {name: index for index, name in enumerate(dataset.classes)},
        "ignore_mismatched_sizes": True,
    }
    if dataset.modality == "text":
        network = transformers.AutoModelForSequenceClassification.from_pretrained(TEXT_MODEL, **head)
        return network, transformers.AutoTokenizer.from_pretrained(TEXT_MODEL, model_max_length=_MAX_TOKENS), 1e-4
    network = transformers.AutoModelForImageClassification.from_pretrained(IMAGE_MODEL, **head)
    return network, transformers.AutoImageProcessor.from_pretrained(IMAGE_MODEL, size={"shortest_edge": _SIDE}), 2e-4


def _preprocess_samples(preprocessor: Any, samples: list[Any]) -> Any:
    if isinstance(samples[0], str):
        return preprocessor(samples, padding=True, truncation=True, return_tensors="pt")
    return preprocessor(images=[image.open() for image in samples], return_tensors="pt")
