"""DICOM files, through pydicom. Only pixels and the tags in `_ACQUISITION_TAGS` leave this module."""

from typing import Any, BinaryIO

import numpy as np
from PIL import Image

from bee_audit.arrays import Floats
from bee_audit.errors import import_extra

DICOM_FORMAT = "DICOM"
DICOM_SUFFIXES = (".dcm", ".dicom", ".dic", ".ima")
# An allowlist: names, ids, dates, serial numbers and free-text descriptions can identify a patient.
_ACQUISITION_TAGS = (
    *("Modality", "Manufacturer", "ManufacturerModelName", "InstitutionName", "BodyPartExamined", "ViewPosition"),
    *("PatientPosition", "ImageLaterality", "PhotometricInterpretation", "KVP", "SliceThickness"),
    *("ConvolutionKernel", "MagneticFieldStrength"),
)

Tags = tuple[tuple[str, str], ...]


def has_dicom_signature(head: bytes) -> bool:
    return head[128:132] == b"DICM"


def read_dicom(stream: BinaryIO, max_pixels: int) -> Image.Image:
    """Decode the first frame as a viewer displays it. `info["tags"]` of the result has the acquisition tags."""
    pydicom = import_extra("pydicom", "dicom")
    dataset = pydicom.dcmread(stream, force=True)
    if "PixelData" not in dataset:
        raise ValueError("it has no DICOM pixel data")
    if dataset.get("BurnedInAnnotation") == "YES":
        raise ValueError("its BurnedInAnnotation tag says that the pixels identify the patient")
    if dataset.Rows * dataset.Columns > max_pixels:
        raise Image.DecompressionBombError
    if "TransferSyntaxUID" not in dataset.file_meta:
        dataset.file_meta.TransferSyntaxUID = pydicom.uid.ImplicitVRLittleEndian  # The standard's default.
    pixels = pydicom.pixels.pixel_array(dataset, index=0)
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        pixels = pydicom.pixels.apply_color_lut(pixels, dataset)
        pixels = pixels >> 8 if pixels.max() > 255 else pixels
    elif pixels.ndim == 3:
        pixels = pixels >> max(dataset.BitsStored - 8, 0)
    else:
        pixels = np.clip(256 * _apply_window(pixels, dataset), 0, 255).astype(np.uint8)
        pixels = 255 - pixels if dataset.PhotometricInterpretation == "MONOCHROME1" else pixels
    image = Image.fromarray(pixels.astype(np.uint8))
    image.format = DICOM_FORMAT
    tags = ((name, dataset.get(name)) for name in _ACQUISITION_TAGS)
    image.info["tags"] = tuple((name, str(value)) for name, value in tags if value not in (None, ""))
    return image


def _apply_window(stored: Any, dataset: Any) -> Floats:
    """Map stored values to [0, 1] by the file's VOI LUT or window, else by its bit depth, else by min-max scaling."""
    from pydicom.pixels import apply_modality_lut, apply_voi_lut

    values = apply_modality_lut(stored, dataset)
    if lookup_tables := dataset.get("VOILUTSequence"):
        return apply_voi_lut(np.rint(values).astype(np.int64), dataset) / 2 ** lookup_tables[0].LUTDescriptor[2]
    if dataset.get("WindowCenter") is not None and dataset.get("WindowWidth"):
        with np.errstate(over="ignore"):
            # pydicom's output range depends on several tags, so read it from two values outside any window.
            (low, high), values = apply_voi_lut(np.array([-1e12, 1e12]), dataset), apply_voi_lut(values, dataset)
    else:
        low, high = float(values.min()), float(values.max())
        white = 2 ** (dataset.BitsStored - dataset.PixelRepresentation) - 1
        # Many devices use a small part of the declared range, which would be nearly black on that scale.
        if np.array_equal(values, stored) and low >= 0 and (white <= 255 or high >= white / 4):
            low, high = 0, white
    return (values.astype(np.float32) - low) / (high - low or 1)
