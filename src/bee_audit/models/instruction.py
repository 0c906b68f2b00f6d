"""Replies from an instruction model: one on this machine, or one behind an endpoint that the user names."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Protocol

from bee_audit.cache import get_or_compute_texts
from bee_audit.data import hash_sample
from bee_audit.errors import InputError, Parameter
from bee_audit.models.runtime.batching import iterate_batch_results
from bee_audit.models.runtime.files import ModelFiles, locate_model
from bee_audit.models.runtime.generation import generate_greedy
from bee_audit.models.runtime.hardware import Backend, Precision, choose_backend
from bee_audit.models.runtime.pretrained import load_model, load_pretrained
from bee_audit.models.runtime.tokenization import replace_lone_surrogates

_BATCH_SIZE = 8
_REASONING_MAX_TOKENS = 2048


class _Chat(Protocol):
    identity: str

    def __call__(self, prompts: Sequence[str], max_tokens: int) -> list[str]: ...


class CachedInstructionModel:
    def __init__(self, name: str, chat: _Chat) -> None:
        self.name, self._chat = name, chat

    def generate_replies(self, prompts: Sequence[str], *, max_tokens: int = 64) -> list[str]:
        """The greedy reply to each prompt, each in a conversation of its own."""

        def compute_replies(indices: list[int]) -> list[str]:
            return self._generate_answers([replace_lone_surrogates(prompts[index]) for index in indices], max_tokens)

        namespace, keys = f"answers {self._chat.identity} {max_tokens}", [hash_sample(prompt) for prompt in prompts]
        return get_or_compute_texts(namespace, keys, compute_replies, f"Asking {self.name}", chunk_size=_BATCH_SIZE)

    def _generate_answers(self, prompts: Sequence[str], max_tokens: int) -> list[str]:
        """Repeat a prompt with a higher token limit if its answer is empty, since reasoning counts toward the limit."""
        answers = dict.fromkeys(prompts, "")
        for token_limit in (max_tokens, max_tokens + _REASONING_MAX_TOKENS):
            pending = [prompt for prompt, answer in answers.items() if not answer]
            answers.update(zip(pending, map(_strip_reasoning, self._chat(pending, token_limit)), strict=True))
            if all(answers.values()):
                return [answers[prompt] for prompt in prompts]
        raise InputError(
            f"The model '{self.name}' gave no complete answer within {token_limit} tokens. Turn off its "
            "reasoning, or choose another ",
            Parameter("instructor"),
            ".",
        )


def _strip_reasoning(reply: str) -> str:
    """A chat template may hold the opening tag, and a truncated reply lacks the closing tag."""
    return reply.rpartition("</think>")[2].partition("<think>")[0].strip()


def load_instruction_model(
    model: str, endpoint: str | None = None, *, precision: Precision = "auto", trust_remote_code: bool = False
) -> CachedInstructionModel:
    """`endpoint` is the base URL of an OpenAI-compatible API. Without one, nothing leaves this machine."""
    if endpoint is not None:
        from bee_audit.models.endpoint import EndpointChat

        return CachedInstructionModel(model, EndpointChat(model, endpoint))
    files = locate_model(model, trust_remote_code=trust_remote_code, check_updates=True)
    return CachedInstructionModel(model, _LocalChat(files, choose_backend(precision)))


class _LocalChat:
    def __init__(self, files: ModelFiles, backend: Backend) -> None:
        self.identity = f"{backend.dtype} {files.identity}"
        self._files, self._backend = files, backend

    def __call__(self, prompts: Sequence[str], max_tokens: int) -> list[str]:
        tokenizer = self._tokenizer

        def run_batch(batch: Sequence[str]) -> list[str]:
            chats = [[{"role": "user", "content": self._escape_control_tokens(prompt)}] for prompt in batch]
            inputs = tokenizer.apply_chat_template(chats, add_generation_prompt=True, padding=True, return_tensors="pt")
            return generate_greedy(self._model, tokenizer, inputs, max_tokens)

        return [reply for part in iterate_batch_results(run_batch, prompts, lambda _: _BATCH_SIZE) for reply in part]

    def _escape_control_tokens(self, prompt: str) -> str:
        """Prompts quote users' texts, and a control token in one would end the turn. A space makes it text."""
        for token in self._tokenizer.added_tokens_decoder.values():
            if token.special:
                prompt = prompt.replace(token.content, f"{token.content[0]} {token.content[1:]}")
        return prompt

    @cached_property
    def _tokenizer(self) -> Any:
        tokenizer = load_pretrained("AutoTokenizer", self._files, padding_side="left")
        if not tokenizer.chat_template:
            raise InputError(f"'{self._files.name}' is not an instruction model: it has no chat template.")
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        return tokenizer

    @cached_property
    def _model(self) -> Any:
        return load_model("AutoModelForCausalLM", self._files, self._backend)
