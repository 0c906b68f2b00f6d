"""The scored cues of a run, stored so that findings can be selected again with other thresholds."""

import io
import zipfile

import numpy as np
from pydantic import TypeAdapter
from scipy import sparse

from bee_audit.detectors.base import CueMatrix
from bee_audit.errors import InputError
from bee_audit.results import Cue

CUES_FILE = "cues.npz"
_CUE_LIST = TypeAdapter(tuple[Cue, ...])


def serialize_cues(matrix: CueMatrix, test_count: int) -> bytes:
    """Row indices are stored as differences, which compress well."""
    buffer, matches = io.BytesIO(), matrix.matches
    np.savez_compressed(
        buffer,
        cues=np.frombuffer(_CUE_LIST.dump_json(matrix.cues, exclude_defaults=True), dtype=np.uint8),
        row_differences=np.ediff1d(matches.indices, to_begin=matches.indices[:1]),
        offsets=matches.indptr,
        test_count=test_count,
    )
    return buffer.getvalue()


def deserialize_cues(content: bytes, row_count: int) -> tuple[CueMatrix, int]:
    try:
        with np.load(io.BytesIO(content)) as arrays:
            cues, rows = _CUE_LIST.validate_json(arrays["cues"].tobytes()), arrays["row_differences"].cumsum()
            matches = sparse.csc_array((np.ones(len(rows), bool), rows, arrays["offsets"]), (row_count, len(cues)))
            matches.check_format(full_check=True)
            return CueMatrix(cues, matches), int(arrays["test_count"])
    except (ValueError, KeyError, zipfile.BadZipFile) as error:
        raise InputError(f"The run's {CUES_FILE} is damaged. Scan again.") from error
