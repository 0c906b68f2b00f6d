"""Load models with transformers, suppressing its logging and converting its errors."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from bee_audit.arrays import Floats
from bee_audit.errors import InputError, Parameter
from bee_audit.models.runtime.files import ModelFiles
from bee_audit.models.runtime.hardware import Backend
from bee_audit.models.runtime.hub import suppress_warnings


@contextmanager
def guard_model_loading(files: ModelFiles) -> Iterator[None]:
    """Silence the model libraries, and convert their loading errors to `InputError`."""
    from safetensors import SafetensorError
    from transformers.utils import logging as transformers_logging

    had_bars = transformers_logging.is_progress_bar_enabled()
    transformers_logging.disable_progress_bar()
    try:
        with suppress_warnings("transformers"), suppress_warnings("sentence_transformers"):
            yield
    except InputError:
        raise
    except (OSError, ValueError, ImportError, SafetensorError) as error:
        if "trust_remote_code" in str(error):
            raise InputError(
                f"The model '{files.name}' needs to run code of its own. If you trust it, pass ",
                Parameter("trust_remote_code", value="True"),
                ".",
            ) from error
        reason = str(error).strip().partition("\n")[0]
        raise InputError(f"Cannot load the model '{files.name}': {reason}") from error
    finally:
        if had_bars:
            transformers_logging.enable_progress_bar()


def load_pretrained(auto_class: str, files: ModelFiles, **options: Any) -> Any:
    """For example `load_pretrained("AutoTokenizer", files)`."""
    import transformers

    with guard_model_loading(files):
        loader = getattr(transformers, auto_class)
        loaded = loader.from_pretrained(files.directory, trust_remote_code=files.trust_remote_code, **options)
    if hasattr(tokenizer := getattr(loaded, "tokenizer", loaded), "get_vocab"):
        check_vocabulary(files.name, tokenizer)
    return loaded


def check_vocabulary(name: str, tokenizer: Any) -> None:
    """Without tokenizer files, transformers silently builds a tokenizer that maps every word to the unknown token."""
    # SentencePiece tokenizers keep one regular token, the word boundary.
    if len(tokenizer.get_vocab().keys() - set(getattr(tokenizer, "all_special_tokens", ()))) <= 1:
        raise create_tokenizer_error(name)


def create_tokenizer_error(name: str) -> InputError:
    return InputError(
        f"The model '{name}' has no tokenizer vocabulary, so it cannot read text. "
        "Save the tokenizer that it was trained with in its directory, with tokenizer.save_pretrained(DIRECTORY)."
    )


def load_model(auto_class: str, files: ModelFiles, backend: Backend) -> Any:
    """Load a model on its device for inference. Missing weights would be random, so they are an error."""
    model, report = load_pretrained(auto_class, files, dtype=backend.dtype, output_loading_info=True)
    if missing := sorted(report["missing_keys"]):
        raise InputError(f"The model '{files.name}' is not trained for this job: it has no weights for {missing[0]}.")
    return model.to(backend.device).eval().requires_grad_(False)


def to_numpy(tensor: Any) -> Floats:
    return tensor.detach().cpu().float().numpy()
