"""Fine-tune a text classifier with transformers' Trainer, on the augmented data and with the regulariser.

usage: python examples/regularised_trainer.py RUN MODEL OUT

RUN is a run of a CSV file with `text` and `label`, on which `bee-audit mitigate` has been run.
Trainer needs the `accelerate` package.
"""

import sys
from pathlib import Path

import polars as pl
from transformers import AutoModelForSequenceClassification, AutoTokenizer, Trainer, TrainingArguments

import bee_audit


class RegularisedTrainer(Trainer):
    """At each step the model also reads the flagged concepts, and is penalised if they favour a class."""

    def __init__(self, *args, regulariser, **kwargs):
        super().__init__(*args, **kwargs)
        self.regulariser = regulariser
        self.concepts = self.processing_class(regulariser.concepts, padding=True, return_tensors="pt")
        self.model_accepts_loss_kwargs = False  # Trainer then averages over accumulated steps itself

    def compute_loss(self, model, inputs, return_outputs=False, num_items_in_batch=None):
        outputs = model(**inputs)
        loss = outputs.loss + self.regulariser(model(**self.concepts.to(outputs.logits.device)).logits)
        return (loss, outputs) if return_outputs else loss


def train_model(run, model_name, out, **arguments):
    """`arguments` go to TrainingArguments."""
    audit = bee_audit.load(run)
    table = pl.read_csv(Path(run) / "mitigation" / "augmented.csv", infer_schema=False)
    classes = sorted(set(table["label"]))
    tokenizer = AutoTokenizer.from_pretrained(model_name)
    rows = [
        {**tokenizer(text, truncation=True, max_length=256), "label": classes.index(label)}
        for text, label in table.select("text", "label").rows()
    ]
    trainer = RegularisedTrainer(
        model=AutoModelForSequenceClassification.from_pretrained(model_name, id2label=dict(enumerate(classes))),
        args=TrainingArguments(str(out), report_to="none", save_strategy="no", **arguments),
        train_dataset=rows,
        processing_class=tokenizer,
        regulariser=audit.regulariser(),
    )
    trainer.train()
    trainer.save_model()
    return trainer


if __name__ == "__main__":
    train_model(*sys.argv[1:], num_train_epochs=1)
