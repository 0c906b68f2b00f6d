"""Resolve a model's name or directory to local files."""

import hashlib
import json
import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from bee_audit.errors import InputError, Parameter
from bee_audit.models.runtime.hub import get_snapshot

_HUB_NAME = re.compile(r"(?P<repository>(?:\w[\w.-]*/)?\w[\w.-]*)(?:@(?P<revision>\w[\w./-]*))?", re.ASCII)
_FILE_SUFFIX = re.compile(r"\.(joblib|pkl|pickle|skops|pth?|ckpt|bin|safetensors|onnx|h5|keras|json|py|zip|gz)$", re.I)
# Trainer state and documentation, which do not affect predictions.
_UNHASHED = (".*", "*.md", "optimizer.*", "scheduler.*", "scaler.*", "rng_state*", "train*", "*_results.json")


@dataclass(frozen=True)
class ModelFiles:
    """For a Hugging Face model, `repository` is its id and `revision` is the commit hash."""

    name: str
    directory: Path
    revision: str
    trust_remote_code: bool = False
    repository: str | None = None

    @property
    def identity(self) -> str:
        """Changes whenever the weights do."""
        return f"{Path(self.repository or self.name).name}@{self.revision}"

    @property
    def pinned_name(self) -> str:
        """The name by which `locate_model` finds these same files in another process."""
        return f"{self.repository}@{self.revision}" if self.repository else str(self.directory)

    def compute_content_hash(self) -> str:
        """The commit hash, or for a local directory the SHA-256 of its files without their modification times."""
        if self.repository:
            return self.revision
        content_hash = hashlib.sha256()
        for path in _list_model_files(self.directory):
            if not any(fnmatchcase(path.name, pattern) for pattern in _UNHASHED):
                with path.open("rb") as file:
                    content_hash.update(path.relative_to(self.directory).as_posix().encode())
                    content_hash.update(hashlib.file_digest(file, "sha256").digest())
        return content_hash.hexdigest()

    def read_config(self, file_name: str = "config.json") -> Any:
        """The content of one of the model's JSON files; empty if it has no such file."""
        path = self.directory / file_name
        try:
            return json.loads(path.read_bytes()) if path.is_file() else {}
        except ValueError as error:
            raise InputError(f"The model file {path} is damaged: {error}") from error


def locate_model(
    model: str | Path, *, trust_remote_code: bool = False, check_updates: bool = False, revision: str | None = None
) -> ModelFiles:
    """Find a local directory, or a Hugging Face model given as `name` or `name@revision`.

    `check_updates` is for names that the user gave: it resolves a branch or tag on the Hub, not in the cache.
    `revision` is a stored result of `compute_content_hash`, which the files must match.
    """
    directory = Path(model).expanduser()
    if directory.is_dir():
        files = ModelFiles(str(model), directory.resolve(), _compute_fingerprint(directory), trust_remote_code)
        if revision and files.compute_content_hash() != revision:
            raise InputError(f"The files of the model '{model}' have changed since this run was made. Scan again.")
    else:
        repository, requested_revision = _parse_hub_name(model, is_user_input=check_updates)
        extra_patterns = ("*.py",) if trust_remote_code else ()
        directory = get_snapshot(
            repository, revision or requested_revision, extra_patterns, check_updates=check_updates
        )
        files = ModelFiles(str(model), directory, directory.name, trust_remote_code, repository)
    if not (files.read_config() or files.read_config("modules.json")):
        raise InputError(f"'{model}' is not a transformers model: it has no config.json.")
    return files


def _list_model_files(directory: Path) -> list[Path]:
    return sorted(path for pattern in ("*", "[0-9]_*/*") for path in directory.glob(pattern) if path.is_file())


def _compute_fingerprint(directory: Path) -> str:
    paths = _list_model_files(directory)
    state = [(str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns) for path in paths]
    return hashlib.sha256(repr(state).encode()).hexdigest()[:40]


def _parse_hub_name(model: str | Path, *, is_user_input: bool) -> tuple[str, str | None]:
    """Return the repository and revision. Anything that may be a local path is refused, so it is never sent out."""
    from huggingface_hub.errors import HFValidationError
    from huggingface_hub.utils import validate_repo_id

    path, match = Path(model).expanduser(), _HUB_NAME.fullmatch(str(model))
    if path.exists() or _FILE_SUFFIX.search(path.name):
        raise InputError(
            f"'{model}' names a file, but a model is a directory with config.json or a Hugging Face name. Load "
            "any other model in Python and pass the object, as in audit.stress(joblib.load(PATH)), or use ",
            Parameter("predictions"),
            ".",
        )
    message = f"Unknown model '{model}': it is neither a directory nor a Hugging Face model."
    if isinstance(model, Path) or not match:
        raise InputError(message)
    if is_user_input and not match["revision"] and path.parent.name and path.parent.is_dir():
        raise InputError(f"The directory '{path.parent}' has no '{path.name}'. For a Hub model, give '{model}@main'.")
    try:
        validate_repo_id(match["repository"])
    except HFValidationError as error:
        raise InputError(message) from error
    return match["repository"], match["revision"]
