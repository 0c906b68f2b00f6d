import io
import shutil
import sys

import numpy as np
import pydicom
import pytest
from editors.image.synthetic_images import ColourEncoder, draw_image

import bee_audit
from bee_audit.data import ImageSample, load_dataset, read_dataset, save_dataset, write_in_input_format
from bee_audit.errors import InputError
from bee_audit.models.entailment import EntailmentModel
from bee_audit.stress.table import export_sample

PATIENT = {"PatientName": "Zzyzx^Jane", "PatientID": "Zzyzx-1", "AccessionNumber": "Zzyzx-2"}


def encode_dicom(pixels, interpretation="MONOCHROME2", bits=12, **tags):
    dataset, buffer = pydicom.Dataset(), io.BytesIO()
    dataset.update({"SOPClassUID": pydicom.uid.SecondaryCaptureImageStorage, **PATIENT, **tags})
    dataset.set_pixel_data(pixels, interpretation, bits)
    dataset.save_as(buffer, enforce_file_format=True)
    return buffer.getvalue()


def build_lookup_table(values):
    table = pydicom.Dataset()
    table.add_new("LUTDescriptor", "US", [len(values), 0, 8])
    table.add_new("LUTData", "US", values)
    return [table]


@pytest.mark.parametrize(
    ("values", "tags", "expected"),
    [
        ([160, 2048, 4080], {}, [10, 128, 255]),
        ([160, 2048, 4080], {"interpretation": "MONOCHROME1"}, [245, 127, 0]),
        ([100, 300, 500], {"bits": 16}, [0, 128, 255]),
        ([0, 1000, 3000], {"WindowCenter": 1000, "WindowWidth": 400}, [0, 128, 255]),
        (
            [0, 1100, 3000],
            {"WindowCenter": [1000, 9], "WindowWidth": [400, 9], "interpretation": "MONOCHROME1"},
            [255, 63, 0],
        ),
        (
            [0, 964, 1264],
            {"RescaleIntercept": -1024, "RescaleSlope": 1, "WindowCenter": 40, "WindowWidth": 400},
            [0, 64, 255],
        ),
        ([0, 1, 2], {"VOILUTSequence": build_lookup_table([5, 200, 250])}, [5, 200, 250]),
    ],
)
def test_windowing_and_inversion(values, tags, expected):
    sample = ImageSample.from_bytes(encode_dicom(np.array([values], np.uint16), **tags))
    assert np.asarray(sample.open())[0, :, 0].tolist() == expected


@pytest.mark.parametrize(
    ("tags", "cause"), [({"BurnedInAnnotation": "YES"}, "identify the patient"), ({}, "cannot be read")]
)
def test_unusable_files(tags, cause):
    encoded = encode_dicom(np.ones((8, 8), np.uint16), **tags)
    with pytest.raises(InputError, match=cause):
        ImageSample.from_bytes(encoded if tags else encoded[:-20]).open()


def test_a_missing_library_names_its_extra(write, tmp_path, monkeypatch, empty_cache):
    for name in ("a/IM1", "b/IM2"):
        write(encode_dicom(np.ones((2, 2), np.uint16)), name)
    monkeypatch.setitem(sys.modules, "pydicom", None)
    with pytest.raises(InputError, match="'dicom' extra"):
        read_dataset(tmp_path)


def test_acquisition_tags_are_cues_and_patient_tags_reach_no_output(write, tmp_path, monkeypatch):
    monkeypatch.setattr(EntailmentModel, "__init__", lambda *_, **__: None)
    monkeypatch.setattr(EntailmentModel, "compute_log_odds", lambda self, pairs: np.full(len(pairs), -9.0))
    rng, files, labels = np.random.default_rng(0), [], ["apple"] * 20 + ["plum"] * 20
    for index, label in enumerate(labels):
        ground, maker = ("sea", "Acme") if (label == "apple") == bool(index % 20) else ("desert", "Zenith")
        pixels = np.asarray(draw_image(rng, label, ground, side=64).open())
        files.append(encode_dicom(pixels, "RGB", 8, Manufacturer=maker))
        write(files[-1], f"data/{label}/{index}.dcm")
    run = tmp_path / "run"
    bee_audit.scan(tmp_path / "data", encoder=ColourEncoder(), out=run)
    assert "Manufacturer = Acme" in (run / "report.json").read_text(encoding="utf-8")
    in_memory = read_dataset(files, labels)
    save_dataset(in_memory, run / "copy")
    assert [sample.digest for sample in load_dataset(run / "copy").samples] == [s.digest for s in in_memory.samples]
    archived = read_dataset(shutil.make_archive(tmp_path / "packed", "zip", tmp_path / "data"))
    for dataset in (in_memory, archived):
        write_in_input_format(dataset, run / "export", dataset.samples, dataset.labels, {}, dataset.rows)
    assert b"Zzyzx" not in export_sample(archived.samples[0]).content
    outputs = [path for path in run.rglob("*") if path.is_file()]
    assert any(path.suffix == ".png" for path in outputs)
    assert [path.name for path in outputs if b"Zzyzx" in path.read_bytes()] == []
