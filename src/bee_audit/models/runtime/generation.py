"""Greedy generation with a transformers model."""

from typing import Any

from bee_audit.models.runtime.hub import suppress_warnings


def generate_greedy(model: Any, tokenizer: Any, inputs: Any, max_tokens: int) -> list[str]:
    """The generated continuation of each of the left-padded `inputs`."""
    # A generation config may request sampling, and transformers warns about each overridden setting.
    with suppress_warnings("transformers"):
        ids = model.generate(**inputs.to(model.device), max_new_tokens=max_tokens, do_sample=False, num_beams=1)
    if "input_ids" in inputs and not model.config.is_encoder_decoder:
        ids = ids[:, inputs["input_ids"].shape[1] :]
    return [text.strip() for text in tokenizer.batch_decode(ids, skip_special_tokens=True)]
