"""A dataset in each published layout gives the same samples, labels and findings as its clean CSV."""

import io
import json
import shutil

import numpy as np
import pytest
from editors.image.synthetic_images import ColourEncoder, draw_image
from PIL import Image

import bee_audit
from bee_audit.data import ReadOptions, read_dataset, reread_dataset, write_in_input_format
from bee_audit.models.entailment import EntailmentModel

CLASSES = ["apple", "plum"]


def encode_png(image):
    buffer = io.BytesIO()
    image.save(buffer, "PNG")
    return buffer.getvalue()


MASK = encode_png(Image.fromarray(np.tri(48, dtype=np.uint8) * 255))


def generate_rows(seed, rows_per_class):
    """(number, label, PNG bytes), in the order in which a directory is listed."""
    rng, rows = np.random.default_rng(seed), []
    for label, grounds in zip(CLASSES, [("sea", "desert"), ("desert", "sea")], strict=True):
        for index in range(rows_per_class):
            rows.append((len(rows), label, encode_png(draw_image(rng, label, grounds[index == 0], side=48).open())))
    return rows


def place_images(rows, template):
    return {template.format(n=number, label=label, half=2 * number // len(rows)): png for number, label, png in rows}


def format_lines(rows, template, header=""):
    return header + "".join(f"{template.format(n=n, label=label)}\n" for n, label, _ in rows)


def build_table(rows, image_template, cell_template, header="file_name,label", table="train.csv"):
    return {**place_images(rows, image_template), table: format_lines(rows, cell_template, f"{header}\n")}


def build_sidecars(rows, image_template, sidecar_template, format_label):
    sidecars = {sidecar_template.format(n=n): format_label(label) for n, label, _ in rows}
    return place_images(rows, image_template) | sidecars


def build_coco(rows):
    return json.dumps(
        {
            "images": [{"id": n + 7, "file_name": f"{n}.png"} for n, _, _ in rows],
            "categories": [{"id": code + 3, "name": name} for code, name in enumerate(CLASSES)],
            "annotations": [{"image_id": n + 7, "category_id": CLASSES.index(label) + 3} for n, label, _ in rows * 2],
        }
    )


def add_json(rows, document):
    return {**place_images(rows, "images/{n}.png"), "labels.json": json.dumps(document)}


LAYOUTS = {
    "class directories": lambda rows: place_images(rows, "{label}/{n}.png"),
    "wrappers": lambda rows: place_images(rows, "v2/all/{label}/images/{n}.png"),
    "folds": lambda rows: place_images(rows, "fold_{half}/{label}/{n}.png"),
    "unlabelled": lambda rows: place_images(rows, "{label}/{n}.png") | {"unlabeled/1.png": rows[0][2]},
    "mask twins": lambda rows: place_images(rows, "{label}/{n}.png") | {f"{c}/{n}.gif": MASK for n, c, _ in rows},
    "mask names": lambda rows: place_images(rows, "{label}/{n}.png") | {f"{c}/{n}_m.png": MASK for n, c, _ in rows},
    "mask directory": lambda rows: place_images(rows, "{label}/{n}.png") | {f"masks/{n}.png": MASK for n, _, _ in rows},
    "no suffix": lambda rows: place_images(rows, "{label}/1.2.{n}"),
    "file names": lambda rows: place_images(rows, "train/{label}.{n}.png"),
    "subdirectory": lambda rows: build_table(rows, "train_images/{n}.png", "{n}.png,{label}"),
    "ids": lambda rows: build_table(rows, "train/{n}.png", "{n},{label}", "code,diagnosis") | {"test/1.png": MASK},
    "two parts": lambda rows: build_table(rows, "part_{half}/x{n}.png", "x{n},{label}", "image_id,label", "all.csv"),
    "another machine": lambda rows: build_table(rows, "{label}/{n}.png", "C:\\data\\{label}\\{n}.png,{label}"),
    "uploads": lambda rows: build_table(rows, "all/{n}.png", "/data/upload/3/0a1b2c3d-{n}.png,{label}"),
    "boxes": lambda rows: build_table(rows * 2, "{n}.png", "{n}.png,{label},1", "filename,class,xmin"),
    "COCO": lambda rows: (
        place_images(rows, "train2017/{n}.png")
        | {"annotations/instances_train2017.json": build_coco(rows), "annotations/captions_train2017.json": "{}"}
    ),
    "label by file": lambda rows: add_json(rows, {f"{n}.png": label for n, label, _ in rows}),
    "files by label": lambda rows: add_json(rows, {c: [f"{n}.png" for n, x, _ in rows if x == c] for c in CLASSES}),
    "CreateML": lambda rows: add_json(rows, [{"image": f"{n}.png", "annotations": [{"label": c}]} for n, c, _ in rows]),
    "list": lambda rows: place_images(rows, "jpg/{n}.png") | {"labels.txt": format_lines(rows, "jpg/{n}.png {label}")},
    "Pascal VOC": lambda rows: build_sidecars(
        rows,
        "JPEGImages/{n}.png",
        "Annotations/{n}.xml",
        "<annotation><object><name>{}</name></object></annotation>".format,
    ),
    "YOLO": lambda rows: (
        build_sidecars(rows, "images/{n}.png", "labels/{n}.txt", lambda label: f"{CLASSES.index(label)} .5 .5 .1 .1\n")
        | {"data.yaml": "names:\n  0: apple\n  1: plum\n"}
    ),
    "LabelMe": lambda rows: build_sidecars(
        rows, "train/{n}.png", "train/{n}.json", '{{"shapes":[{{"label":"{}"}}]}}'.format
    ),
    "one word": lambda rows: build_sidecars(rows, "{n}.png", "{n}.txt", str),
    "same names in test": lambda rows: (
        build_table(rows, "train/{n}.png", "{n},{label}", "id,label", "trainLabels.csv")
        | {f"test/{n}.png": rows[0][2] for n, _, _ in rows}
    ),
    "Label Studio": lambda rows: add_json(
        rows,
        [
            {
                "id": n,
                "data": {"image": f"/data/upload/1/0a1b2c3d-{n}.png"},
                "annotations": [{"result": [{"type": "choices", "from_name": "fruit", "value": {"choices": [label]}}]}],
            }
            for n, label, _ in rows
        ],
    ),
    "WebDataset": lambda rows: build_sidecars(rows, "{n}.png", "{n}.cls", str),
}


@pytest.fixture
def write_layout(write, tmp_path):
    def write_layout(files, name):
        for path, content in files.items():
            write(content, f"{name}/{path}")
        return tmp_path / name

    return write_layout


def build_clean_table(rows):
    return build_table(rows, "{n}.png", "{n}.png,{label}")


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_layout_gives_the_dataset_of_its_clean_csv(layout, seed, write_layout, tmp_path, empty_cache):
    rows = generate_rows(seed, 4 + 2 * seed)
    expected = read_dataset(write_layout(build_clean_table(rows), "clean") / "train.csv")
    directory = write_layout(LAYOUTS[layout](rows), "input")
    archive = shutil.make_archive(tmp_path / "packed", ["zip", "gztar"][seed], tmp_path, "input")
    for data in (directory, archive):
        dataset = read_dataset(data)
        assert dataset.fingerprint == expected.fingerprint  # It covers the samples, labels, order and split.
    export = write_in_input_format(dataset, tmp_path / "out/export", dataset.samples, dataset.labels, {}, dataset.rows)
    shutil.rmtree(empty_cache)
    assert read_dataset(export, options=ReadOptions()).fingerprint == expected.fingerprint
    assert reread_dataset(dataset.source).fingerprint == expected.fingerprint


def test_a_layout_gives_the_findings_of_its_clean_csv(write_layout, monkeypatch):
    monkeypatch.setattr(EntailmentModel, "__init__", lambda *_, **__: None)
    monkeypatch.setattr(EntailmentModel, "compute_log_odds", lambda self, pairs: np.full(len(pairs), -9.0))
    rows = generate_rows(3, 16)

    def list_findings(files, name):
        audit = bee_audit.scan(write_layout(files, name), encoder=ColourEncoder())
        return [(finding.id, finding.score) for finding in audit.findings]

    expected = list_findings(build_clean_table(rows), "clean")
    assert "apple/sea" in dict(expected)
    # Given equal fingerprints, only paths and other columns can change a scan, and these layouts vary them most.
    for name in ("class directories", "COCO", "file names"):
        assert list_findings(LAYOUTS[name](rows), name) == expected, name
