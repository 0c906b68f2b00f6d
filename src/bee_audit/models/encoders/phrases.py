"""The text tower of an image model."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tokenizers import Tokenizer

from bee_audit.arrays import Floats, normalize_rows
from bee_audit.models.encoders.vision import is_fixed_size_siglip
from bee_audit.models.runtime import Backend, ModelFiles, load_model, load_pretrained, run_in_batches
from bee_audit.models.runtime.calibration_samples import CALIBRATION_SENTENCES
from bee_audit.models.runtime.network import Network, Runner
from bee_audit.models.runtime.onnx.session import Session
from bee_audit.models.runtime.pretrained import to_numpy
from bee_audit.models.runtime.tokenization import (
    copy_backend_tokenizer,
    load_tokenizer,
    replace_lone_surrogates,
    save_tokenizer,
)

if TYPE_CHECKING:
    from bee_audit.models.runtime.onnx.layers import LayerBuilder


def _tokenize_phrases(tokenizer: Tokenizer, phrases: Sequence[str]) -> list[list[int]]:
    """These models were trained on lower-case text, which not all of their tokenizers enforce."""
    texts = [replace_lone_surrogates(phrase).lower() for phrase in phrases]
    return [encoding.ids for encoding in tokenizer.encode_batch_fast(texts)]


class _TorchRunner:
    def __init__(self, files: ModelFiles, backend: Backend) -> None:
        self.model = load_model("AutoModel", files, backend)
        del self.model.vision_model
        # AutoTokenizer would require the sentencepiece package for SigLIP.
        original = load_pretrained("PreTrainedTokenizerFast", files)
        # SigLIP pools its last position, even if that is padding, so pad to the training length.
        length = self.model.config.text_config.max_position_embeddings
        self.tokenizer = copy_backend_tokenizer(original)
        self.tokenizer.enable_truncation(length)
        self.tokenizer.enable_padding(length=length, pad_id=original.pad_token_id, pad_token=original.pad_token)
        self._size = backend.tokens_per_batch // length

    def __call__(self, items: Sequence[str]) -> Floats:
        return normalize_rows(run_in_batches(self._run_batch, _tokenize_phrases(self.tokenizer, items), self._size))

    def _run_batch(self, ids: Sequence[Any]) -> Floats:
        import torch

        return to_numpy(self.model.get_text_features(torch.tensor(ids, device=self.model.device)).pooler_output)


class PhraseNetwork(Network[Runner]):
    job = "phrases"
    tolerance = 0.005
    cpu_chunk_size = 192

    def create_torch_runner(self, backend: Backend) -> Runner:
        return _TorchRunner(self.files, backend)

    def is_convertible(self) -> bool:
        return is_fixed_size_siglip(self.files)

    def build_graph(self, layers: "LayerBuilder", reference: _TorchRunner, directory: Path) -> list[str]:
        from bee_audit.models.runtime.onnx.architectures import build_siglip_text

        save_tokenizer(reference.tokenizer, directory)
        return build_siglip_text(layers, reference.model.text_model)

    def create_onnx_runner(self, session: Session, directory: Path) -> Runner:
        tokenizer = load_tokenizer(directory)
        return lambda items: normalize_rows(session.run_tokens(_tokenize_phrases(tokenizer, items)))

    def get_calibration_samples(self) -> Sequence[str]:
        return CALIBRATION_SENTENCES[4:]
