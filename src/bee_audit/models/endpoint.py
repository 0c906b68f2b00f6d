"""An instruction model behind an OpenAI-compatible API."""

import hashlib
import os
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from email.utils import mktime_tz, parsedate_tz

import httpx2
import tenacity
from pydantic import BaseModel, Field, ValidationError

from bee_audit.errors import InputError

API_KEY_VARIABLE = "BEE_AUDIT_API_KEY"

_MAX_CONCURRENCY = 4
_TIMEOUT = httpx2.Timeout(300, connect=10)
_MAX_ATTEMPTS, _MAX_RETRY_DELAY_SECONDS = 5, 120
_BACKOFF = tenacity.wait_exponential(multiplier=0.5)
_TRANSIENT_STATUSES = (408, 429, 500, 502, 503, 504)


class _Message(BaseModel):
    content: str | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)


class EndpointChat:
    def __init__(self, model: str, endpoint: str) -> None:
        try:
            base = httpx2.URL(endpoint)
        except httpx2.InvalidURL:
            raise InputError("The endpoint is not a URL.") from None  # The cause may quote a key.
        if base.scheme not in ("http", "https") or not base.host:
            raise InputError("The endpoint must be a URL such as http://localhost:8000/v1.")
        if base.userinfo:
            raise InputError(f"Keep passwords out of the endpoint's URL. Put the key in {API_KEY_VARIABLE}.")
        self._url = base.copy_with(path=base.path.rstrip("/").removesuffix("/chat/completions") + "/chat/completions")
        self._description = f"The endpoint at {base.netloc.decode()}"
        self._model = model
        self.identity = f"{model} {base.netloc.decode()}{hashlib.sha256(self._url.path.encode()).hexdigest()}"

    def __call__(self, prompts: Sequence[str], max_tokens: int) -> list[str]:
        key = os.environ.get(API_KEY_VARIABLE, "").strip()
        if not (key.isascii() and key.isprintable()):
            raise InputError(f"{API_KEY_VARIABLE} holds characters that no key has.")
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        # Prompts for a server on this machine must not go out through a proxy. Redirects are never followed.
        is_local = self._url.host in ("localhost", "127.0.0.1", "::1")
        with (
            httpx2.Client(headers=headers, timeout=_TIMEOUT, trust_env=not is_local) as client,
            ThreadPoolExecutor(_MAX_CONCURRENCY) as pool,
        ):
            return list(pool.map(lambda prompt: self._request_completion(client, prompt, max_tokens), prompts))

    def _request_completion(self, client: httpx2.Client, prompt: str, max_tokens: int) -> str:
        messages = [{"role": "user", "content": prompt}]
        request = {"model": self._model, "messages": messages, "temperature": 0, "max_tokens": max_tokens}
        retry = tenacity.Retrying(
            retry=tenacity.retry_if_exception(_is_transient),
            wait=_get_retry_delay,
            stop=tenacity.stop_after_attempt(_MAX_ATTEMPTS) | tenacity.stop_before_delay(_MAX_RETRY_DELAY_SECONDS),
            reraise=True,
        )
        try:
            response = retry(lambda: client.post(self._url, json=request).raise_for_status())
            choice = _Completion.model_validate_json(response.content).choices[0]
        except httpx2.RequestError as error:
            raise InputError(f"{self._description} cannot be reached: {error}") from None
        except httpx2.HTTPStatusError as error:
            # The library's message contains the URL with its query string, so it is not chained.
            status = error.response.status_code
            advice = f"Check its URL, and that it serves '{self._model}'."
            advice = f"Check {API_KEY_VARIABLE}." if status in (401, 403) else advice
            advice = "Scan again later; earlier replies are cached." if _is_transient(error) else advice
            raise InputError(f"{self._description} answered {status}. {advice}") from None
        except ValidationError:
            raise InputError(f"{self._description} did not answer with a chat completion in OpenAI's form.") from None
        # A truncated reply may be reasoning without a marker.
        return "" if choice.finish_reason == "length" else choice.message.content or ""


def _is_transient(error: BaseException) -> bool:
    if isinstance(error, httpx2.HTTPStatusError):
        return error.response.status_code in _TRANSIENT_STATUSES
    return isinstance(error, httpx2.ReadError | httpx2.RemoteProtocolError)


def _get_retry_delay(state: tenacity.RetryCallState) -> float:
    """Seconds from the Retry-After header, which holds a number or an HTTP date; else exponential backoff."""
    error = state.outcome and state.outcome.exception()
    header = error.response.headers.get("Retry-After", "") if isinstance(error, httpx2.HTTPStatusError) else ""
    if header.replace(".", "", 1).isdecimal():
        return float(header)
    return max(0, mktime_tz(date) - time.time()) if (date := parsedate_tz(header)) else _BACKOFF(state)
