import sys

import pytest

from bee_audit.errors import InputError
from bee_audit.models.classifiers.networks import load_stored_model

TEXTS = ["good film", "bad film bad"]


def save_adapter(directory, base_class):
    """Save a tiny base model and a LoRA adapter with three labels. Returns the adapted model's probabilities."""
    import peft
    import torch
    import transformers

    torch.manual_seed(0)
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "good", "bad", "film"]
    tokenizer = transformers.BertTokenizer(vocab={word: index for index, word in enumerate(words)})
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = transformers.BertConfig(vocab_size=len(words), initializer_range=0.5, **sizes)
    getattr(transformers, base_class)(config).save_pretrained(directory / "base")
    tokenizer.save_pretrained(directory / "base")
    base = transformers.BertForSequenceClassification.from_pretrained(
        directory / "base", num_labels=3, ignore_mismatched_sizes=True
    )
    model = peft.get_peft_model(base, peft.LoraConfig(task_type="SEQ_CLS", init_lora_weights=False)).eval()
    model.save_pretrained(directory / "adapter", save_embedding_layers=False)
    with torch.no_grad():
        return torch.cat([model(**tokenizer(text, return_tensors="pt")).logits for text in TEXTS]).softmax(-1).numpy()


def load_adapter(directory):
    return load_stored_model(directory / "adapter", "text", "fp32", trust_remote_code=False)


@pytest.mark.parametrize("base_class", ["BertModel", "BertForSequenceClassification"])
def test_an_adapter_gives_the_probabilities_of_the_adapted_model(base_class, tmp_path):
    expected = save_adapter(tmp_path, base_class)
    model = load_adapter(tmp_path)
    assert model.predict(TEXTS).scores == pytest.approx(expected, abs=1e-5)
    (tmp_path / "base/notes.json").write_text("{}")
    assert load_adapter(tmp_path).content_hash != model.content_hash


def test_an_incomplete_adapter_is_refused(tmp_path, monkeypatch):
    save_adapter(tmp_path, "BertForMaskedLM")  # It has no pooler, and the adapter does not save one.
    with pytest.raises(InputError, match=r"no weights for .*pooler"):
        load_adapter(tmp_path)
    monkeypatch.setitem(sys.modules, "peft", None)
    with pytest.raises(InputError, match="'peft' extra"):
        load_adapter(tmp_path)
    (tmp_path / "base").rename(tmp_path / "moved")
    with pytest.raises(InputError, match="base_model_name_or_path"):
        load_adapter(tmp_path)
