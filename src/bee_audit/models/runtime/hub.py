"""Resolve a Hugging Face model revision to a snapshot directory in the Hugging Face cache."""

import logging
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from fnmatch import fnmatchcase
from pathlib import Path

from bee_audit.errors import InputError

_SETTINGS = (
    *("config.json", "modules.json", "sentence_*_config.json", "config_sentence_transformers.json", "[0-9]_*/*.json"),
    *("tokenizer*", "vocab.*", "merges.txt", "s*.model", "special_tokens_map.json", "added_tokens.json"),
    *("preprocessor_config.json", "processor_config.json", "generation_config.json", "chat_template.*"),
    *("config_setfit.json", "model_head.pkl"),
)
_SAFETENSORS = ("model*.safetensors*", "[0-9]_*/model.safetensors")
_TORCH_WEIGHTS = ("pytorch_model*.bin*", "[0-9]_*/pytorch_model.bin")
# For the metadata request. The shorter timeout applies when a cached snapshot can be used instead.
_TIMEOUT_SECONDS, _CACHED_TIMEOUT_SECONDS = 20, 3

logger = logging.getLogger(__name__)


@contextmanager
def suppress_warnings(library: str) -> Iterator[None]:
    library_logger = logging.getLogger(library)
    level = library_logger.level
    library_logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        library_logger.setLevel(level)


def get_snapshot(name: str, revision: str | None, extra_patterns: tuple[str, ...], *, check_updates: bool) -> Path:
    """Return the snapshot directory, whose name is the commit hash.

    A complete cached snapshot needs no request, unless `check_updates` is set and `revision` is not a commit hash.
    """
    import httpx2
    import huggingface_hub as hub
    from huggingface_hub import errors, utils

    config_path = hub.try_to_load_from_cache(name, "config.json", revision=revision)
    cached = Path(config_path).parent if isinstance(config_path, str) else None
    is_fixed = not check_updates or bool(re.fullmatch("[0-9a-f]{40}", revision or ""))
    if cached and is_fixed:
        if _is_complete(name, cached, extra_patterns):
            return cached
        revision = cached.name
    try:
        progress_bars = nullcontext() if sys.stderr.isatty() else utils.disable_progress_bars()
        with suppress_warnings("huggingface_hub"), progress_bars:
            timeout = _CACHED_TIMEOUT_SECONDS if cached else _TIMEOUT_SECONDS
            info = hub.model_info(name, revision=revision, timeout=timeout)
            if cached and cached.name == info.sha and _is_complete(name, cached, extra_patterns):
                return cached
            file_names = _select_files((file.rfilename for file in info.siblings or ()), extra_patterns)
            return Path(hub.snapshot_download(name, revision=revision, allow_patterns=file_names))
    except (httpx2.HTTPError, errors.OfflineModeIsEnabled, errors.LocalEntryNotFoundError) as error:
        # Another program may have downloaded the model without storing the listing that _is_complete reads.
        if not (cached and any(any(cached.glob(pattern)) for pattern in (_SAFETENSORS[0], _TORCH_WEIGHTS[0]))):
            raise InputError(_describe_error(name, revision, error)) from error
        if not is_fixed and not isinstance(error, errors.OfflineModeIsEnabled):
            logger.warning("Cannot check %s for updates. Using the cached revision %s.", name, cached.name)
        return cached


def _select_files(file_names: Iterable[str], extra_patterns: tuple[str, ...]) -> list[str]:
    """Select the configuration files and one weight format."""
    file_names = list(file_names)
    weights = _SAFETENSORS if any(fnmatchcase(name, _SAFETENSORS[0]) for name in file_names) else _TORCH_WEIGHTS
    patterns = (*_SETTINGS, *weights, *extra_patterns)
    return [name for name in file_names if any(fnmatchcase(name, pattern) for pattern in patterns)]


def _is_complete(name: str, directory: Path, extra_patterns: tuple[str, ...]) -> bool:
    import huggingface_hub as hub
    from huggingface_hub import errors

    try:
        listing = hub.get_cached_repo_tree(name, revision=directory.name)
    except errors.CachedRepoTreeNotFoundError:
        return False
    return all((directory / file).is_file() for file in _select_files((f.path for f in listing), extra_patterns))


def _describe_error(name: str, revision: str | None, error: Exception) -> str:
    from huggingface_hub import errors

    if isinstance(error, errors.GatedRepoError):
        return f"The model '{name}' is gated. Accept its terms, then run: hf auth login"
    if isinstance(error, errors.RepositoryNotFoundError):
        return f"Unknown model '{name}': it is neither a directory nor a Hugging Face model."
    if isinstance(error, errors.RevisionNotFoundError):
        return f"The model '{name}' has no revision '{revision}'."
    model = f"{name}@{revision}" if revision else name
    if isinstance(error, errors.HfHubHTTPError):
        return f"Unknown or unavailable model '{model}': Hugging Face answered {error.response.status_code}."
    return (
        f"The model '{model}' is not on this machine, and Hugging Face cannot be reached. "
        "Connect once to download it, or give the path of a directory that contains it."
    )
