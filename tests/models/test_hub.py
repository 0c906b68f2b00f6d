"""Revisions of Hugging Face models, against a mock hub on loopback."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import numpy as np
import pytest
from huggingface_hub import constants, hf_api
from synthetic_reviews import BagOfWords, generate_reviews

import bee_audit
from bee_audit.errors import InputError
from bee_audit.models.encoders.pretrained import TextEncoder
from bee_audit.models.entailment import EntailmentModel
from bee_audit.models.runtime import hub, locate_model

NAME, OLD_COMMIT, NEW_COMMIT = "owner/model", "a" * 40, "b" * 40
FILE_NAMES = ["config.json", "tokenizer.json", "model.safetensors"]


class HubHandler(BaseHTTPRequestHandler):
    """Serves one repository, in which each file holds its commit hash."""

    def do_GET(self):
        path = urlsplit(self.path).path
        self.server.request_paths.append(path)
        if self.server.is_unresponsive:
            self.server.shutdown_event.wait()
            return
        commit = OLD_COMMIT if OLD_COMMIT in path or "/v1" in path else self.server.head_commit
        body = content = json.dumps({"commit": commit}).encode()
        etag = hashlib.sha1(content).hexdigest()
        if "/tree/" in path:
            entries = [{"type": "file", "path": name, "size": len(content), "oid": etag} for name in FILE_NAMES]
            body = json.dumps(entries).encode()
        elif path.startswith("/api/"):
            body = json.dumps({"id": NAME, "sha": commit, "siblings": [{"rfilename": n} for n in FILE_NAMES]}).encode()
        self.send_response(self.server.status)
        for header in {"X-Repo-Commit": commit, "ETag": etag, "Content-Length": len(body)}.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    do_HEAD = do_GET

    def log_message(self, *args):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch, empty_cache):
    with ThreadingHTTPServer(("127.0.0.1", 0), HubHandler) as server:
        server.request_paths, server.head_commit, server.status = [], OLD_COMMIT, 200
        server.is_unresponsive, server.shutdown_event = False, threading.Event()
        url = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(hf_api.api, "endpoint", url)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.chdir(tmp_path)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown_event.set()
        server.shutdown()


def get_commit(name):
    files = locate_model(name, check_updates=True)
    assert files.read_config() == {"commit": files.compute_content_hash()}
    return files.revision


def test_name_follows_updates_and_pinned_revision_does_not(server):
    assert get_commit(NAME) == OLD_COMMIT
    server.head_commit = NEW_COMMIT
    assert [get_commit(NAME), get_commit(f"{NAME}@v1")] == [NEW_COMMIT, OLD_COMMIT]
    server.request_paths.clear()
    assert [get_commit(f"{NAME}@{OLD_COMMIT}"), locate_model(NAME).revision] == [OLD_COMMIT, NEW_COMMIT]
    assert server.request_paths == []


@pytest.mark.parametrize(("attribute", "value"), [("is_unresponsive", True), ("status", 503)])
def test_cached_model_loads_when_hub_is_unavailable(server, monkeypatch, caplog, attribute, value):
    get_commit(NAME)
    monkeypatch.setattr(hub, "_CACHED_TIMEOUT_SECONDS", 0.05)
    monkeypatch.setattr(hub, "_TIMEOUT_SECONDS", 0.05)
    setattr(server, attribute, value)
    assert get_commit(NAME) == OLD_COMMIT
    assert f"cached revision {OLD_COMMIT}" in caplog.text
    with pytest.raises(InputError, match=r"cannot be reached|answered 503"):
        get_commit(f"{NAME}@{NEW_COMMIT}")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("existing", r"joblib\.load"),
        ("missing.joblib", r"joblib\.load"),
        ("models/missing", "directory 'models' has no 'missing'"),
        ("./missing", "neither a directory"),
        ("~/missing", "neither a directory"),
        ("C:\\missing", "neither a directory"),
    ],
)
def test_local_path_is_not_sent_to_hub(server, tmp_path, name, message):
    (tmp_path / "existing").touch()
    (tmp_path / "models").mkdir()
    with pytest.raises(InputError, match=message):
        get_commit(name)
    assert server.request_paths == []


@pytest.fixture
def scan_with(monkeypatch, tmp_path):
    """Scan and save a run, replacing only the networks' computations."""
    for method in ("embed", "embed_phrases"):
        monkeypatch.setattr(TextEncoder, method, BagOfWords.embed)
    monkeypatch.setattr(EntailmentModel, "__init__", lambda *args, **kwargs: None)
    monkeypatch.setattr(EntailmentModel, "compute_log_odds", lambda self, pairs: np.full(len(pairs), -9.0))
    return lambda encoder, **options: bee_audit.scan(
        *generate_reviews(), encoder=encoder, out=tmp_path / "run", **options
    )


def test_saved_run_keeps_its_encoder_revision(server, scan_with, monkeypatch):
    assert scan_with(NAME).report.versions["encoder"] == OLD_COMMIT
    server.head_commit = NEW_COMMIT
    assert get_commit(NAME) == NEW_COMMIT
    revisions = set()

    def record_revision(self, texts):
        revisions.add(self.network.files.revision)
        return BagOfWords().embed(texts)

    monkeypatch.setattr(TextEncoder, "embed", record_revision)
    bee_audit.load("run").predict(["It came on Monday."], model="probe")
    assert revisions == {OLD_COMMIT}


def test_saved_run_refuses_retrained_local_encoder(server, scan_with, tmp_path):
    (tmp_path / "encoder").mkdir()
    for name in FILE_NAMES:
        (tmp_path / "encoder" / name).write_text('{"model_type": "bert"}')
    scan_with("encoder")
    (tmp_path / "encoder" / "model.safetensors").write_text("retrained")
    with pytest.raises(InputError, match="have changed since this run"):
        bee_audit.load("run").predict(["It came on Monday."], model="probe")
