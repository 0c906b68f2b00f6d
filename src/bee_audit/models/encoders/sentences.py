"""Embed texts with any sentence-transformers model."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from tokenizers import Tokenizer

from bee_audit.arrays import Floats, normalize_rows
from bee_audit.errors import InputError, Parameter
from bee_audit.models.encoders.windows import split_into_windows
from bee_audit.models.runtime import Backend, ModelFiles, Precision, guard_model_loading, run_batched_by_length
from bee_audit.models.runtime.calibration_samples import CALIBRATION_SENTENCES
from bee_audit.models.runtime.network import Network, Runner
from bee_audit.models.runtime.onnx.session import Session
from bee_audit.models.runtime.pretrained import check_vocabulary, create_tokenizer_error, to_numpy
from bee_audit.models.runtime.tokenization import (
    copy_backend_tokenizer,
    load_tokenizer,
    replace_lone_surrogates,
    save_tokenizer,
)

if TYPE_CHECKING:
    from bee_audit.models.runtime.onnx.layers import LayerBuilder

# Longer windows have quadratic cost.
_MAX_WINDOW = 512
_MAX_CHARACTERS = 2_000_000  # per group: tokenized text takes about 50 times the memory
_POOLING_FILE = "1_Pooling/config.json"
_VOCABULARY_FILES = ("tokenizer.json", "vocab.*", "*.model", "*.spm", "tekken.json")
_LIMIT_FILE = "reading.json"


def get_default_prompt(files: ModelFiles) -> str:
    """The one prompt for both samples and phrases, since their similarity is symmetric."""
    settings = files.read_config("config_sentence_transformers.json")
    prompts = {name.lower(): prompt for name, prompt in settings.get("prompts", {}).items()}
    default = (settings.get("default_prompt_name") or "").lower()
    # E5 was trained with this prefix, but says so only in its model card.
    if re.search(r"(^|[^a-z0-9])e5-(small|base|large)(?!-instruct)", files.name.lower()) and not default:
        return "query: "
    return next((prompts[name] for name in (default, "classification", "document", "passage") if prompts.get(name)), "")


class _WindowRunner(ABC):
    """Embeds a whole text as the length-weighted mean of its windows' unit vectors."""

    def __init__(self, tokenizer: Tokenizer, limit: int, prompt: str) -> None:
        self.tokenizer, self.limit, self.prompt = tokenizer, limit, prompt

    def __call__(self, items: Sequence[str]) -> Floats:
        groups = np.cumsum([len(text) for text in items]) // _MAX_CHARACTERS
        edges = [0, *np.flatnonzero(np.diff(groups)) + 1, len(items)]
        return np.concatenate([self._average_windows(items[start:end]) for start, end in pairwise(edges)])

    def _average_windows(self, items: Sequence[str]) -> Floats:
        max_tokens = self.limit - len(self.tokenizer.encode(self.prompt))
        by_text = split_into_windows([replace_lone_surrogates(text) for text in items], self.tokenizer, max_tokens)
        windows, lengths = zip(*(window for text in by_text for window in text), strict=True)
        weighted = normalize_rows(self.embed_windows(windows, lengths)) * np.array(lengths, np.float32)[:, None]
        return normalize_rows(np.add.reduceat(weighted, np.cumsum([0, *map(len, by_text[:-1])])))

    @abstractmethod
    def embed_windows(self, windows: Sequence[str], lengths: Sequence[int]) -> Floats: ...


class _TorchRunner(_WindowRunner):
    def __init__(self, files: ModelFiles, backend: Backend) -> None:
        from sentence_transformers import SentenceTransformer

        with guard_model_loading(files):
            self.model = SentenceTransformer(
                str(files.directory),
                device=backend.device,
                trust_remote_code=files.trust_remote_code,
                model_kwargs={"dtype": backend.dtype},
            ).requires_grad_(False)
        check_vocabulary(files.name, self.model.tokenizer)
        limit = int(min(self.model.max_seq_length or _MAX_WINDOW, _MAX_WINDOW))
        super().__init__(copy_backend_tokenizer(self.model.tokenizer), limit, get_default_prompt(files))
        self._token_budget = backend.tokens_per_batch

    def embed_windows(self, windows: Sequence[str], lengths: Sequence[int]) -> Floats:
        def run_batch(batch: Sequence[str]) -> Floats:
            options = {"batch_size": len(batch), "show_progress_bar": False, "convert_to_tensor": True}
            return to_numpy(self.model.encode(list(batch), prompt=self.prompt, **options))

        return run_batched_by_length(run_batch, windows, lengths, self._token_budget)


class _OnnxRunner(_WindowRunner):
    def __init__(self, session: Session, directory: Path, prompt: str) -> None:
        super().__init__(load_tokenizer(directory), json.loads((directory / _LIMIT_FILE).read_text())["limit"], prompt)
        self._session = session

    def embed_windows(self, windows: Sequence[str], lengths: Sequence[int]) -> Floats:
        encodings = self.tokenizer.encode_batch_fast([self.prompt + window.strip() for window in windows])
        return self._session.run_tokens([encoding.ids[: self.limit] for encoding in encodings])


class SentenceNetwork(Network[Runner]):
    job = "texts"
    tolerance = 0.005
    cpu_chunk_size = 1024

    def __init__(self, files: ModelFiles, precision: Precision) -> None:
        if "vision_config" in files.read_config() and not files.read_config("modules.json"):
            raise InputError(
                f"'{files.name}' encodes images, but the data is texts. Choose another ", Parameter("encoder"), "."
            )
        # Checked without loading the model, since cached embeddings and converted graphs bypass the loader.
        if not any(any(files.directory.rglob(pattern)) for pattern in _VOCABULARY_FILES):
            raise create_tokenizer_error(files.name)
        super().__init__(files, precision)

    @property
    def namespace(self) -> str:
        return f"{super().namespace} {get_default_prompt(self.files)}"

    def create_torch_runner(self, backend: Backend) -> Runner:
        return _TorchRunner(self.files, backend)

    def is_convertible(self) -> bool:
        config = self.files.read_config()
        steps = [module["type"].rpartition(".")[2] for module in self.files.read_config("modules.json")]
        return (
            (config.get("model_type"), config.get("hidden_act")) == ("bert", "gelu")
            and "auto_map" not in config
            and steps in (["Transformer", "Pooling"], ["Transformer", "Pooling", "Normalize"])
            and self.files.read_config(_POOLING_FILE).get("include_prompt", True)
            and self._get_pooling_modes() in (["mean"], ["cls"])
        )

    def build_graph(self, layers: "LayerBuilder", reference: _TorchRunner, directory: Path) -> list[str]:
        from bee_audit.models.runtime.onnx.architectures import build_bert

        save_tokenizer(reference.tokenizer, directory)
        (directory / _LIMIT_FILE).write_bytes(json.dumps({"limit": reference.limit}).encode())
        return build_bert(layers, reference.model[0].auto_model, mean_pooling=self._get_pooling_modes() == ["mean"])

    def create_onnx_runner(self, session: Session, directory: Path) -> Runner:
        return _OnnxRunner(session, directory, get_default_prompt(self.files))

    def get_calibration_samples(self) -> Sequence[str]:
        return [*CALIBRATION_SENTENCES, " ".join(CALIBRATION_SENTENCES[::2]), " ".join(CALIBRATION_SENTENCES[1::2])]

    def _get_pooling_modes(self) -> list[str]:
        """The pooling modes, from the current config format or the older one with a flag per mode."""
        settings = self.files.read_config(_POOLING_FILE)
        flags = {"pooling_mode_mean_tokens": "mean", "pooling_mode_cls_token": "cls"}
        modes = [flags.get(name, name) for name, on in settings.items() if name.startswith("pooling_mode_") and on]
        return [settings["pooling_mode"]] if "pooling_mode" in settings else modes
