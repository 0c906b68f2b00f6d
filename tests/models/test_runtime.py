"""Finding models, choosing hardware, and batching."""

import json

import httpx2
import huggingface_hub
import huggingface_hub.errors
import numpy as np
import pytest
from tokenizers import Tokenizer, models, pre_tokenizers

from bee_audit.errors import InputError
from bee_audit.models.encoders import load_encoder
from bee_audit.models.encoders.windows import split_into_windows
from bee_audit.models.entailment import EntailmentModel
from bee_audit.models.runtime import (
    Backend,
    choose_backend,
    hardware,
    load_model,
    locate_model,
    run_batched_by_length,
    run_in_batches,
)
from bee_audit.models.runtime.batching import map_in_threads


@pytest.mark.parametrize(
    ("device", "features", "precision", "dtype"),
    [
        ("cpu", ["AVX2"], "auto", "float32"),
        ("cpu", ["AVX512BF16"], "auto", "bfloat16"),
        ("cuda", [], "auto", "float16"),
        ("mps", [], "auto", "float16"),
        ("cuda", ["AVX512BF16"], "fp32", "float32"),
    ],
)
def test_precision_follows_the_hardware(monkeypatch, device, features, precision, dtype):
    monkeypatch.setattr(hardware, "select_device", lambda: device)
    monkeypatch.setattr(hardware, "get_cpu_features", lambda: features)
    assert choose_backend(precision) == Backend(device, dtype)


def test_batches_by_length_keep_the_order_and_the_budget():
    lengths = np.random.default_rng(0).integers(1, 80, size=300).tolist()

    def run(batch):
        assert len(batch) == 1 or len(batch) * max(batch) <= 64
        return np.array(batch)

    assert run_batched_by_length(run, lengths, lengths, 64).tolist() == lengths
    assert list(map_in_threads(abs, lengths)) == lengths


def test_batches_shrink_when_memory_runs_out():
    def device(room):
        def run(batch):
            if len(batch) > room:
                raise RuntimeError("CUDA out of memory. Tried to allocate 2 GiB")
            return np.array(batch)

        return run

    assert run_in_batches(device(5), range(100), 64).tolist() == list(range(100))
    with pytest.raises(InputError, match="too little free memory"):
        run_in_batches(device(0), range(100), 64)


def test_windows_hold_the_whole_text_and_fit():
    tokenizer = Tokenizer(models.WordPiece({"?": 0, "a": 1, "##a": 2}, unk_token="?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    rng = np.random.default_rng(0)
    texts = [" ".join("a" * size for size in rng.integers(1, 5, size=words)) for words in range(0, 200, 3)]
    for text, pieces in zip(texts, split_into_windows(texts, tokenizer, 32), strict=True):
        assert "".join(piece for piece, _ in pieces) == text
        assert [word for piece, _ in pieces for word in piece.split()] == text.split()
        assert all(max(1, len(tokenizer.encode(piece))) == length <= 32 for piece, length in pieces)


def answer(status):
    return httpx2.Response(status, request=httpx2.Request("GET", "http://localhost"))


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        (huggingface_hub.errors.RepositoryNotFoundError("", response=answer(404)), "Unknown model"),
        (huggingface_hub.errors.GatedRepoError("", response=answer(403)), "gated"),
        (huggingface_hub.errors.HfHubHTTPError("", response=answer(500)), "answered 500"),
        (huggingface_hub.errors.OfflineModeIsEnabled(), "cannot be reached"),
        (httpx2.ConnectError("no route"), "cannot be reached"),
    ],
)
def test_unavailable_model_error_names_the_cause(monkeypatch, failure, message):
    def fail(*args, **options):
        raise failure

    monkeypatch.setattr(huggingface_hub, "model_info", fail)
    with pytest.raises(InputError, match=message):
        locate_model("nobody/nothing")


def test_directories_that_hold_no_suitable_model_are_explained(tmp_path):
    with pytest.raises(InputError, match="neither a directory"):
        locate_model(tmp_path / "missing")
    with pytest.raises(InputError, match=r"no config\.json"):
        locate_model(tmp_path)
    (tmp_path / "config.json").write_text('{"model_type": "bert", "id2label": {"0": "bad", "1": "good"}}')
    with pytest.raises(InputError, match="SigLIP"):
        load_encoder(tmp_path, "image")
    with pytest.raises(InputError, match="An entailment model has the label"):
        EntailmentModel(str(tmp_path))


def test_a_directory_has_a_new_identity_when_its_weights_change(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "bert"}')
    before = locate_model(tmp_path).identity
    assert locate_model(tmp_path).identity == before
    (tmp_path / "model.safetensors").write_text("retrained")
    assert locate_model(tmp_path).identity != before


def test_remote_code_is_refused_and_not_run(tmp_path):
    classes = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "homemade", "auto_map": classes}))
    (tmp_path / "vocab.txt").touch()
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(InputError, match="`trust_remote_code"):
        load_model("AutoModel", locate_model(tmp_path), choose_backend())
    with pytest.raises(InputError, match="`trust_remote_code"):
        load_encoder(tmp_path, "text").embed(["hello"])
    assert not (tmp_path / "ran").exists()
