"""Entailment scores from a natural language inference (NLI) model."""

import json
from collections.abc import Sequence
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bee_audit.arrays import Floats
from bee_audit.cache import get_or_compute
from bee_audit.errors import InputError
from bee_audit.models.runtime.batching import run_batched_by_length
from bee_audit.models.runtime.calibration_samples import CALIBRATION_HYPOTHESES, CALIBRATION_SENTENCES
from bee_audit.models.runtime.files import ModelFiles, locate_model
from bee_audit.models.runtime.hardware import Backend, Precision
from bee_audit.models.runtime.network import Network, Runner
from bee_audit.models.runtime.onnx.session import Session
from bee_audit.models.runtime.pretrained import load_model, load_pretrained, to_numpy
from bee_audit.models.runtime.tokenization import (
    copy_backend_tokenizer,
    load_tokenizer,
    replace_lone_surrogates,
    save_tokenizer,
)

if TYPE_CHECKING:
    from bee_audit.models.runtime.onnx.layers import LayerBuilder

DEFAULT_MODEL = "MoritzLaurer/deberta-v3-base-zeroshot-v2.0"
_MAX_TOKENS = 128
_DEBERTA_V3 = {
    "model_type": "deberta-v2",
    "relative_attention": True,
    "share_att_key": True,
    "position_biased_input": False,
    "type_vocab_size": 0,
    "conv_kernel_size": 0,
}

SentencePair = tuple[str, str]


class EntailmentModel:
    def __init__(
        self, model: str = DEFAULT_MODEL, *, precision: Precision = "auto", trust_remote_code: bool = False
    ) -> None:
        self.name = model
        files = locate_model(model, trust_remote_code=trust_remote_code)
        columns = {label.lower(): int(column) for column, label in files.read_config().get("id2label", {}).items()}
        if "entailment" not in columns:
            raise InputError(f"An entailment model has the label 'entailment', but '{model}' has {list(columns)}.")
        self._column = columns["entailment"]
        self.network = _PairNetwork(files, precision)

    def compute_log_odds(self, pairs: Sequence[SentencePair]) -> Floats:
        """For each (premise, hypothesis), the log-odds of entailment against all other answers."""

        def compute_scores(indices: list[int]) -> Floats:
            logits = self.network([tuple(map(replace_lone_surrogates, pairs[index])) for index in indices])
            others = np.logaddexp.reduce(np.delete(logits, self._column, axis=1), axis=1, keepdims=True)
            return logits[:, [self._column]] - others

        keys, chunk_size = [json.dumps(pair) for pair in pairs], self.network.chunk_size
        return get_or_compute(self.network.namespace, keys, compute_scores, "Judging", chunk_size=chunk_size).ravel()


class _TorchRunner:
    def __init__(self, files: ModelFiles, backend: Backend) -> None:
        self.model = load_model("AutoModelForSequenceClassification", files, backend)
        self.tokenizer = load_pretrained("AutoTokenizer", files, split_special_tokens=True)
        self._token_budget = backend.tokens_per_batch

    def __call__(self, items: Sequence[SentencePair]) -> Floats:
        lengths = [len(ids) for ids in self._tokenize_pairs(items)["input_ids"]]
        return run_batched_by_length(self._run_batch, items, lengths, self._token_budget)

    def _tokenize_pairs(self, pairs: Sequence[SentencePair], **options: Any) -> Any:
        return self.tokenizer(list(pairs), truncation=True, max_length=_MAX_TOKENS, **options)

    def _run_batch(self, pairs: Sequence[SentencePair]) -> Floats:
        inputs = self._tokenize_pairs(pairs, padding=True, return_tensors="pt").to(self.model.device)
        return to_numpy(self.model(**inputs).logits)


class _PairNetwork(Network[Runner]):
    job = "entailment"
    tolerance = 0.4
    cpu_chunk_size = 384

    def create_torch_runner(self, backend: Backend) -> Runner:
        return _TorchRunner(self.files, backend)

    def is_convertible(self) -> bool:
        config = self.files.read_config()
        has_exact_buckets = config.get("position_buckets", 0) >= 2 * _MAX_TOKENS
        is_disentangled = sorted(config.get("pos_att_type") or ()) == ["c2p", "p2c"]
        return has_exact_buckets and is_disentangled and all(config.get(k, 0) == v for k, v in _DEBERTA_V3.items())

    def build_graph(self, layers: "LayerBuilder", reference: _TorchRunner, directory: Path) -> list[str]:
        from bee_audit.models.runtime.onnx.architectures import build_deberta_classifier

        save_tokenizer(copy_backend_tokenizer(reference.tokenizer), directory)
        return build_deberta_classifier(layers, reference.model, _MAX_TOKENS)

    def create_onnx_runner(self, session: Session, directory: Path) -> Runner:
        tokenizer = load_tokenizer(directory)
        tokenizer.enable_truncation(_MAX_TOKENS)
        tokenizer.encode_special_tokens = True  # "</s>" in a user's text is text.
        return lambda items: session.run_tokens([pair.ids for pair in tokenizer.encode_batch_fast(list(items))])

    def get_calibration_samples(self) -> Sequence[SentencePair]:
        return list(zip(CALIBRATION_SENTENCES, cycle(CALIBRATION_HYPOTHESES)))

    def compute_error(self, expected: Floats, actual: Floats) -> float:
        return float(np.abs(expected - actual).mean())
