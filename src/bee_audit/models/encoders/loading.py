"""Load an `Encoder` from a name, a directory or an object."""

from pathlib import Path

from bee_audit.data import Modality
from bee_audit.errors import InputError, Parameter
from bee_audit.models.encoders.custom import CustomEncoder
from bee_audit.models.encoders.pretrained import ImageEncoder, TextEncoder
from bee_audit.models.encoders.protocols import Encoder
from bee_audit.models.runtime import Precision, locate_model

DEFAULT_TEXT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_TEXT_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
DEFAULT_IMAGE_ENCODER = "google/siglip2-base-patch16-224"

_SHORT_NAMES = {
    name.partition("/")[2]: name for name in (DEFAULT_TEXT_ENCODER, MULTILINGUAL_TEXT_ENCODER, DEFAULT_IMAGE_ENCODER)
}


def load_encoder(
    encoder: str | object | None,
    modality: Modality,
    *,
    multilingual: bool = False,
    trust_remote_code: bool = False,
    precision: Precision = "auto",
    ray: str | None = None,
    check_updates: bool = False,
    revision: str | None = None,
) -> Encoder:
    """Resolve a name, a directory, the user's object or None (the default). The model is loaded lazily.

    With `ray` ('local', or a cluster's address), samples are decoded and encoded on Ray Data.
    `check_updates` and `revision` are those of `locate_model`.
    """
    if encoder is None:
        text_encoder = MULTILINGUAL_TEXT_ENCODER if multilingual else DEFAULT_TEXT_ENCODER
        encoder = DEFAULT_IMAGE_ENCODER if modality == "image" else text_encoder
    if isinstance(encoder, str | Path):
        name = _SHORT_NAMES.get(str(encoder), encoder)
        files = locate_model(name, trust_remote_code=trust_remote_code, check_updates=check_updates, revision=revision)
        return (ImageEncoder if modality == "image" else TextEncoder)(files, precision, ray)
    if ray is not None:
        raise InputError(Parameter("ray"), " needs an encoder given by name or directory, so that workers can load it.")
    if isinstance(encoder, Encoder):
        return encoder
    if callable(getattr(encoder, "encode", None)):
        return CustomEncoder(encoder)
    raise InputError(f"An encoder is a model's name or an object with encode(list), not {type(encoder).__name__}.")


def get_encoder_versions(encoder: Encoder) -> dict[str, str]:
    """The entry of `Report.versions` that pins a pretrained encoder. An object has none."""
    if isinstance(encoder, TextEncoder | ImageEncoder):
        return {"encoder": encoder.network.files.compute_content_hash()}
    return {}
