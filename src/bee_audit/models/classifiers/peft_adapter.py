"""A PEFT adapter in a local directory, such as LoRA, applied to its base model."""

import re
import warnings
from pathlib import Path
from typing import Any

from bee_audit.errors import InputError, import_extra
from bee_audit.models.runtime import Backend, ModelFiles, locate_model
from bee_audit.models.runtime.pretrained import guard_model_loading, load_pretrained

_ADAPTER_CONFIG = "adapter_config.json"
_HEAD_WEIGHT = re.compile(r"\.(classifier(\.out_proj|\.\d+)?|score)\.weight$")


def locate_adapter(source: str | Path, trust_remote_code: bool) -> tuple[ModelFiles, ModelFiles] | None:
    """The files of the adapter and of its base model, or None if `source` is not an adapter's directory."""
    directory = Path(source).expanduser().resolve()
    adapter = ModelFiles(str(source), directory, "", trust_remote_code)
    config = adapter.read_config(_ADAPTER_CONFIG)
    if not config or any(directory.glob("model*.safetensors")) or any(directory.glob("pytorch_model*.bin")):
        return None
    if not isinstance(config, dict) or not isinstance(name := config.get("base_model_name_or_path"), str):
        raise InputError(f"The adapter '{source}' has no base_model_name_or_path in {_ADAPTER_CONFIG}.")
    # A relative path is relative to the working directory of the training, usually a parent of the adapter.
    candidates = (parent / name for parent in (*directory.parents, Path.cwd()))
    base = next((path for path in candidates if (path / "config.json").is_file()), None)
    revision = f"@{config['revision']}" if config.get("revision") else ""
    try:
        return adapter, locate_model(base or name + revision, trust_remote_code=trust_remote_code, check_updates=True)
    except InputError as error:
        raise InputError(f"Cannot find base_model_name_or_path of {directory / _ADAPTER_CONFIG}. ", error) from error


def load_adapted_model(auto_class: str, adapter: ModelFiles, base: ModelFiles, backend: Backend) -> Any:
    """Weights that neither the base model nor the adapter has would be random, so they are an error."""
    peft = import_extra("peft", "peft")
    with guard_model_loading(adapter):
        weights = peft.load_peft_weights(str(adapter.directory), device="cpu")
    config = load_pretrained("AutoConfig", adapter if adapter.read_config() else base)
    label_count = next((len(weights[key]) for key in weights if _HEAD_WEIGHT.search(key)), config.num_labels)
    if label_count != config.num_labels:
        config.num_labels = label_count
    network, report = load_pretrained(
        auto_class, base, config=config, dtype=backend.dtype, output_loading_info=True, ignore_mismatched_sizes=True
    )
    untrained = {*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])}
    with guard_model_loading(adapter), warnings.catch_warnings(action="ignore"):
        try:
            model = peft.PeftModel.from_pretrained(network, str(adapter.directory), torch_device="cpu")
        except (RuntimeError, KeyError, TypeError) as error:
            raise InputError(
                f"The adapter '{adapter.name}' does not fit its base model '{base.name}': {error}"
            ) from error
        expected = peft.get_peft_model_state_dict(model, save_embedding_layers=False).keys()
    if model.active_peft_config.is_prompt_learning:
        raise InputError(f"The adapter '{adapter.name}' is a learned prompt. Wrap it in a function in Python.")
    if missing := sorted({*expected, *(f"base_model.model.{key}" for key in untrained)} - weights.keys()):
        raise InputError(f"The adapter '{adapter.name}' and its base model have no weights for {missing[0]}.")
    if unused := sorted(key for key in weights.keys() - expected if "lora_" in key):
        raise InputError(f"The adapter '{adapter.name}' does not fit its base model, which has no {unused[0]}.")
    return model.get_base_model().to(backend.device).eval().requires_grad_(False)
