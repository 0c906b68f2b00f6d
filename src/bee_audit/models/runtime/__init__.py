"""Locate models and run them on the available hardware. Importing this package loads no model library."""

from bee_audit.models.runtime.batching import run_batched_by_length, run_in_batches
from bee_audit.models.runtime.files import ModelFiles, locate_model
from bee_audit.models.runtime.hardware import Backend, Precision, choose_backend
from bee_audit.models.runtime.pretrained import guard_model_loading, load_model, load_pretrained

__all__ = [
    "Backend",
    "ModelFiles",
    "Precision",
    "choose_backend",
    "guard_model_loading",
    "load_model",
    "load_pretrained",
    "locate_model",
    "run_batched_by_length",
    "run_in_batches",
]
