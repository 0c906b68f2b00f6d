"""Models that are Python objects: scikit-learn pipelines, SetFit models and plain callables."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from bee_audit.arrays import Floats
from bee_audit.data import Sample
from bee_audit.errors import InputError
from bee_audit.models.classifiers.protocol import ModelOutputs, UserModel
from bee_audit.models.runtime.batching import split_into_chunks

_BATCH_SIZE = 64


def wrap_python_model(model: Any, prepare: Callable[[list[Any]], Any] = list) -> UserModel:
    """`prepare` converts a list of texts or PIL images into the model's input."""
    name = getattr(model, "__name__", type(model).__name__)
    if hasattr(model, "predict_proba") and hasattr(model, "classes_"):
        return _wrap_probabilities(name, lambda batch: _predict_probabilities(model, prepare(batch)), model.classes_)
    if hasattr(model, "model_head"):
        return wrap_setfit_model(name, model)
    predict = getattr(model, "predict", model)
    if not callable(predict):
        raise InputError(f"A {name} is no classifier. Give a directory, a hub name, a fitted pipeline or a function.")
    return UserModel(name, lambda samples: parse_model_outputs(_run_batches(lambda x: predict(prepare(x)), samples)))


def wrap_setfit_model(name: str, model: Any) -> UserModel:
    """The integer classes of a SetFit head index `model.labels`; its string classes are the labels."""
    if model.multi_target_strategy:
        raise InputError(f"'{name}' gives several labels for a text. Wrap it in a function that picks one.")
    head = model.model_head
    columns = head.classes_ if hasattr(head, "classes_") else range(head.out_features)
    labels = [model.labels[c] if model.labels and isinstance(c, int | np.integer) else c for c in columns]
    return _wrap_probabilities(name, lambda texts: model.predict_proba(texts, as_numpy=True), labels)


def parse_model_outputs(outputs: Sequence[Any]) -> ModelOutputs:
    """Each output is a label, a mapping of labels to probabilities, or a transformers pipeline result."""
    try:
        rows = [{str(label): float(score) for label, score in _parse_scores(output).items()} for output in outputs]
    except InputError:
        raise
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"The classifier's answers must map labels to probabilities: {error!r}.") from error
    labels = list(dict.fromkeys(label for row in rows for label in row))
    scores = np.array([[row.get(label, 0.0) for label in labels] for row in rows])
    is_distribution = all(len(row) == len(labels) and abs(sum(row.values()) - 1) < 1e-4 for row in rows)
    single_label_indices = np.array([labels.index(next(iter(row))) if len(row) == 1 else -1 for row in rows])
    return ModelOutputs(labels, scores, is_distribution and min(len(rows), len(labels)) > 1, single_label_indices)


def _predict_probabilities(model: Any, inputs: Any) -> Floats:
    """Return `predict_proba`, adjusted so that the most probable label is the one that `predict` returns.

    They differ with a tuned decision threshold or a separate calibration. Such rows move to just past a tie.
    """
    probabilities = np.array(model.predict_proba(inputs), dtype=np.float64)
    if hasattr(model, "predict"):
        is_predicted = np.reshape(model.predict(inputs), (-1, 1)) == np.asarray(model.classes_)
        rows = is_predicted.any(axis=1) & (is_predicted.argmax(axis=1) != probabilities.argmax(axis=1))
        adjusted = np.where(is_predicted, probabilities.max(axis=1, keepdims=True) + 1e-6, probabilities)[rows]
        probabilities[rows] = adjusted / adjusted.sum(axis=1, keepdims=True)
    return probabilities


def _parse_scores(output: Any) -> Mapping[Any, Any]:
    if isinstance(output, str | int | np.integer | np.bool_):
        return {output: 1.0}
    if isinstance(output, Mapping) and "label" in output and "score" in output:
        return {output["label"]: 1.0}
    if isinstance(output, Mapping):
        return output
    if isinstance(output, list) and all(isinstance(entry, Mapping) for entry in output):
        return {entry["label"]: entry["score"] if len(output) > 1 else 1.0 for entry in output}
    raise InputError(
        "The classifier's answers do not name their labels, and positions are never guessed. "
        "Return a label for each sample, or a dict of labels to probabilities."
    )


def _wrap_probabilities(name: str, predict: Callable[[list[Any]], Any], columns: Sequence[Any]) -> UserModel:
    labels = list(map(str, columns))
    return UserModel(name, lambda samples: ModelOutputs(labels, np.array(_run_batches(predict, samples))), labels)


def _run_batches(predict: Callable[[list[Any]], Any], samples: Sequence[Sample]) -> list[Any]:
    batches = ([s if isinstance(s, str) else s.open() for s in c] for c in split_into_chunks(samples, _BATCH_SIZE))
    return [output for batch in batches for output in predict(batch)]
