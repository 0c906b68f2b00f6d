"""An OpenAI-compatible endpoint, played by a real server on loopback."""

import json
import threading
import time
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from bee_audit.errors import InputError
from bee_audit.models.instruction import load_instruction_model
from bee_audit.results import Settings


class Shouter(BaseHTTPRequestHandler):
    """Replies with the prompt in capitals, after any answers that the test has queued."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.seen.append((self.path, self.headers["Authorization"], request))
        reply = {"choices": [{"message": {"content": request["messages"][0]["content"].upper()}}]}
        status, body = self.server.queued.pop() if self.server.queued else (200, json.dumps(reply))
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.send_header("Retry-After", self.server.retry_after)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *args):
        pass


@pytest.fixture
def server(empty_cache, monkeypatch):
    monkeypatch.delenv("BEE_AUDIT_API_KEY", raising=False)
    with ThreadingHTTPServer(("127.0.0.1", 0), Shouter) as server:
        server.seen, server.queued, server.url = [], [], f"http://127.0.0.1:{server.server_port}/v1"
        server.retry_after = ""
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_replies_are_greedy_ordered_and_cached(server, monkeypatch, empty_cache):
    monkeypatch.setenv("BEE_AUDIT_API_KEY", "secret")
    prompts = [f"prompt {number % 12}" for number in range(20)]
    for _ in range(2):
        assert load_instruction_model("llama", server.url).generate_replies(prompts) == [
            prompt.upper() for prompt in prompts
        ]
    sent = [(path, key, request["model"], request["temperature"]) for path, key, request in server.seen]
    assert sent == [("/v1/chat/completions", "Bearer secret", "llama", 0)] * 12
    assert not any(b"secret" in path.read_bytes() for path in empty_cache.glob("*/*"))


def test_other_keys_and_proxies_are_not_used(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not for this")
    monkeypatch.setenv("http_proxy", server.url.removesuffix("/v1"))  # A proxy would be sent the whole URL.
    monkeypatch.setenv("no_proxy", "")
    load_instruction_model("llama", server.url).generate_replies(["hi"])
    assert server.seen[0][:2] == ("/v1/chat/completions", None)


@pytest.mark.parametrize(
    ("status", "body", "message"),
    [
        (401, "", "BEE_AUDIT_API_KEY"),
        (404, "", "serves 'llama'"),
        (307, "", "answered 307"),
        (200, "<html>", "chat completion"),
        (200, '{"choices": []}', "chat completion"),
    ],
)
def test_failures_are_explained(server, status, body, message):
    server.queued.append((status, body))
    with pytest.raises(InputError, match=message):
        load_instruction_model("llama", server.url).generate_replies(["hi"])
    assert len(server.seen) == 1


@pytest.mark.parametrize("url", ["localhost:8000", "ftp://localhost", "http://me:password@localhost/v1", ""])
def test_bad_urls_are_refused(url):
    with pytest.raises(InputError, match="URL"):
        load_instruction_model("llama", url)


def create_completion(content, finish_reason="stop", **fields):
    return 200, json.dumps({"choices": [{"message": {"content": content, **fields}, "finish_reason": finish_reason}]})


@pytest.fixture
def delays(monkeypatch):
    recorded = []
    monkeypatch.setattr(time, "sleep", recorded.append)
    return recorded


@pytest.mark.parametrize(
    ("status", "retry_after", "expected_delay"),
    [(429, "7", 7), (503, "Thu, 01 Jan 2015 00:00:00 GMT", 0), (500, "", 0.5), (429, "soon", 0.5)],
)
def test_transient_failure_is_retried_after_the_requested_delay(server, delays, status, retry_after, expected_delay):
    server.queued.append((status, ""))
    server.retry_after = retry_after
    assert load_instruction_model("llama", server.url).generate_replies(["hi"]) == ["HI"]
    assert delays == [expected_delay]


@pytest.mark.parametrize(("retry_after", "request_count"), [("", 5), ("86400", 1)])
def test_persistent_failure_is_an_error_without_the_key(server, delays, retry_after, request_count):
    server.queued, server.retry_after = [(500, "")] * 9, retry_after
    url = f"{server.url}?key=secret"
    with pytest.raises(InputError, match="answered 500") as caught:
        load_instruction_model("llama", url).generate_replies(["hi"])
    assert "secret" not in "".join(traceback.format_exception(caught.value))
    assert [path for path, *_ in server.seen] == ["/v1/chat/completions?key=secret"] * request_count


@pytest.mark.parametrize(
    "response",
    [
        create_completion("", reasoning_content="Let me see"),
        create_completion(None, reasoning="Let me see"),
        create_completion("<think>Let me see"),
        create_completion("Let me see", "length"),
    ],
)
def test_empty_answer_is_retried_with_more_tokens_and_never_cached(server, response):
    server.queued += [response] * 3
    with pytest.raises(InputError, match="no complete answer"):
        load_instruction_model("llama", server.url).generate_replies(["hi"])
    assert load_instruction_model("llama", server.url).generate_replies(["hi"]) == ["HI"]
    assert [request["max_tokens"] for *_, request in server.seen] == [64, 2112] * 2


def test_reasoning_is_stripped_from_the_answer(server):
    server.queued.append(create_completion("<think>A sedan\nis a car.</think>\n\n-"))
    assert load_instruction_model("llama", server.url).generate_replies(["hi"]) == ["-"]


@pytest.mark.parametrize("url", ["http://localhost/v1?key=a@secret", "http://me:secret@localhost/v1#secret"])
def test_credentials_in_the_url_are_not_serialized(url):
    settings = Settings(endpoint=url)
    assert json.loads(settings.model_dump_json())["endpoint"] == "http://localhost/v1"
    assert "secret" not in repr(settings)
