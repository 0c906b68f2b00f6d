"""Writers of (text, label) rows in each supported layout. The labels are "good" and "bad"."""

import csv
import io
import json
from functools import partial


def format_csv(rows, delimiter=","):
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=delimiter).writerows(rows)
    return buffer.getvalue()


def format_lines(rows, template):
    return "".join(template.format(text=text, label=label) + "\n" for text, label in rows)


def format_records(rows, create_record):
    return "".join(json.dumps(create_record(text, label)) + "\n" for text, label in rows)


def create_chat(text, label, role="role", content="content", names=("system", "user", "assistant")):
    return [{role: name, content: turn} for name, turn in zip(names, ("Classify.", text, label), strict=True)]


def create_task(text, *votes, **annotation):
    results = ([{"from_name": "tone", "type": "choices", "value": {"choices": [vote]}}] for vote in votes)
    return {"data": {"text": text}, "annotations": [{"result": result, **annotation} for result in results]}


def create_cats(label):
    return {"cats": {name: float(name == label) for name in ("good", "bad")}}


def split_by_class(rows, name, format_texts):
    return {name.format(label): format_texts([row for row in rows if row[1] == label]) for label in ("bad", "good")}


LAYOUTS = {
    "clean": lambda rows: {"a.csv": format_csv([("text", "label"), *rows])},
    "headerless": lambda rows: {"a.csv": format_csv(rows)},
    "headerless with ids": lambda rows: {"a.tsv": format_csv([(i, *row[::-1]) for i, row in enumerate(rows)], "\t")},
    "headerless without a suffix": lambda rows: {"Collection": format_lines(rows, "{label}\t{text}")},
    "numbered header": lambda rows: {"a.csv": format_csv([(0, 1), *rows])},
    "json rows": lambda rows: {"a.json": json.dumps({"train": rows})},
    "table per class": lambda rows: split_by_class(
        rows,
        "reviews_{}.csv",
        lambda part: format_csv([("text", "day", "site"), *((t, len(t), t[4]) for t, _ in part)]),
    ),
    "lines per class": lambda rows: split_by_class(rows, "reviews.{}", partial(format_lines, template="{text}")),
    "lines per split and class": lambda rows: split_by_class(
        rows, "train/{}.txt", partial(format_lines, template="{text}")
    ),
    "parallel files": lambda rows: {
        "train_text.txt": format_lines(rows, "{text}"),
        "train_labels.txt": "".join(f"{int(label == 'good')}\n" for _, label in rows),
        "mapping.txt": "0\tbad\n1\tgood\n",
    },
    "table per directory": lambda rows: split_by_class(
        rows, "{}/data.csv", lambda part: format_csv([("text",), *((text,) for text, _ in part)])
    ),
    "json texts by class": lambda rows: {
        "a.json": json.dumps(split_by_class(rows, "{}", lambda part: [text for text, _ in part]))
    },
    "json labels by text": lambda rows: {"a.json": json.dumps(dict(rows))},
    "fasttext as tsv": lambda rows: {"a.tsv": format_lines(rows, "__label__{label}\t{text}")},
    "prompt and completion": lambda rows: {
        "a.jsonl": format_records(
            rows,
            lambda *row: {"prompt": create_chat(*row)[:2], "completion": create_chat(*row)[2:], "topic": row[0][4]},
        )
    },
    "fasttext": lambda rows: {"a.train": format_lines(rows, "__label__{label} {text}")},
    "fasttext label last": lambda rows: {"a.txt": format_lines(rows, "{text}\t__label__{label}")},
    "chat": lambda rows: {"a.jsonl": format_records(rows, lambda *row: {"messages": create_chat(*row)})},
    "sharegpt": lambda rows: {
        "a.jsonl": format_records(
            rows, lambda *row: {"conversations": create_chat(*row, "from", "value", ("system", "human", "gpt"))}
        )
    },
    "chat with a json reply": lambda rows: {
        "a.jsonl": format_records(rows, lambda t, label: {"messages": create_chat(t, json.dumps({"tone": label}))})
    },
    "label studio": lambda rows: {"a.json": json.dumps([create_task(*row) for row in rows])},
    "label studio csv": lambda rows: {
        "a.csv": format_csv(
            [("annotator", "lead_time", "text", "tone"), *((1, 2, t, json.dumps({"choices": [c]})) for t, c in rows)]
        )
    },
    "prodigy": lambda rows: {
        "a.jsonl": format_records(rows, lambda text, label: {"text": text, "label": label, "answer": "accept"})
        + format_records(rows * 2, lambda text, label: {"text": text, "label": "good", "answer": "reject"})
    },
    "prodigy choices": lambda rows: {
        "a.jsonl": format_records(rows, lambda text, label: {"text": text, "accept": [label], "answer": "accept"})
        + format_records(rows[:2], lambda text, label: {"text": text, "accept": ["bad"], "answer": "ignore"})
    },
    "spacy": lambda rows: {"a.jsonl": format_records(rows, lambda text, label: {"text": text, **create_cats(label)})},
    "spacy pairs": lambda rows: {"a.json": json.dumps([(text, create_cats(label)) for text, label in rows])},
}


def write_layout(layout, rows, write):
    paths = [write(content, f"{layout}/{name}") for name, content in LAYOUTS[layout](rows).items()]
    return paths[0] if len(paths) == 1 else next(path for path in paths[0].parents if path.name == layout)
