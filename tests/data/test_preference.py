import json

import numpy as np
import polars as pl
import pytest

from bee_audit.data import (
    FIELD_SEPARATOR,
    PREFERENCE_FIELDS,
    load_dataset,
    read_dataset,
    read_samples,
    save_dataset,
    write_in_input_format,
)

PAIRS = [{"prompt": f"Why {i}?", "chosen": f"Because of {i}.", "rejected": f"No {i}."} for i in range(120)]


def to_messages(pair, key, role="role", content="content"):
    return [{role: "user", content: pair["prompt"]}, {role: "assistant", content: pair[key]}]


CONVERTERS = {
    "strings": lambda pair: pair,
    "conversations": lambda pair: {key: to_messages(pair, key) for key in ("chosen", "rejected")},
    "prompt and conversations": lambda pair: pair | {key: to_messages(pair, key) for key in ("chosen", "rejected")},
    "turns": lambda pair: (
        {"prompt": to_messages(pair, "chosen")[:1]}
        | {key: to_messages(pair, key)[1:] for key in ("chosen", "rejected")}
    ),
    "sharegpt": lambda pair: (
        {"conversations": to_messages(pair, "chosen", "from", "value")[:1]}
        | {key: to_messages(pair, key, "from", "value")[1] for key in ("chosen", "rejected")}
    ),
    "literals": lambda pair: {key: repr(to_messages(pair, key)) for key in ("chosen", "rejected")},
}


def test_each_pair_gives_two_mirrored_rows_on_one_side():
    dataset = read_dataset([*PAIRS, PAIRS[0] | {"rejected": "Other."}, PAIRS[1] | {"rejected": PAIRS[1]["chosen"]}])
    assert (dataset.classes, dataset.fields) == (("chosen", "rejected"), PREFERENCE_FIELDS)
    assert [sample.split(FIELD_SEPARATOR) for sample in dataset.samples[:2]] == [
        ["Why 0?", "Because of 0.", "No 0."],
        ["Why 0?", "No 0.", "Because of 0."],
    ]
    assert (dataset.labels[:2].tolist(), dataset.rows[:4].tolist()) == ([0, 1], [0, 0, 1, 1])
    assert (dataset.held_out[::2] == dataset.held_out[1::2]).all()
    assert 0.1 < dataset.held_out.mean() < 0.3
    assert dataset.groups[-2:] == dataset.groups[:2] == ["1", "1"]
    assert [(skip.row, skip.reason) for skip in dataset.skipped] == [(122, "both responses are the same")]


def test_a_shared_first_line_is_the_prompt_if_there_is_no_prompt_column():
    records = [{key: f"{pair['prompt']}\n{pair[key]}" for key in ("chosen", "rejected")} for pair in PAIRS]
    assert read_samples(records)[0].split(FIELD_SEPARATOR) == ["Why 0?\n", "Because of 0.", "No 0."]


@pytest.mark.parametrize("suffix", [".jsonl", ".parquet"])
@pytest.mark.parametrize("schema", CONVERTERS)
def test_every_schema_reads_alike_and_exports_one_row_for_each_pair(schema, suffix, tmp_path):
    frame, path = pl.DataFrame(map(CONVERTERS[schema], PAIRS)), tmp_path / f"pairs{suffix}"
    frame.write_parquet(path) if suffix == ".parquet" else frame.write_ndjson(path)
    dataset = read_dataset(path)
    assert dataset.fingerprint == read_dataset(PAIRS).fingerprint

    origin = np.array([0, 1, 2, 3, 3])
    samples = [*dataset.samples[:4], dataset.samples[3].replace("No 1.", "Never.")]
    written = write_in_input_format(dataset, tmp_path / "out", samples, dataset.labels[origin], {}, origin)
    exported = pl.read_parquet(written) if suffix == ".parquet" else pl.read_ndjson(written)
    assert exported[:2].equals(frame[:2])
    assert read_samples(written)[2:] == [FIELD_SEPARATOR.join(["Why 1?", "Because of 1.", "Never."])]


def test_a_stored_copy_exports_the_same_pairs(tmp_path):
    records = list(map(CONVERTERS["conversations"], PAIRS))
    save_dataset(read_dataset(records), tmp_path / "copy")
    dataset = load_dataset(tmp_path / "copy")
    written = write_in_input_format(dataset, tmp_path / "out", dataset.samples, dataset.labels, {}, np.arange(240))
    assert json.loads(pl.read_csv(written)["chosen"][0]) == records[0]["chosen"]
    assert read_dataset(written).fingerprint == dataset.fingerprint
