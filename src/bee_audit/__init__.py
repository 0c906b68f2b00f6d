"""Name, prove and remove the shortcuts that a classifier learns from labelled texts or images."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bee_audit.errors import InputError

if TYPE_CHECKING:
    from bee_audit.api.audit import Audit
    from bee_audit.api.loading import load
    from bee_audit.api.scanning import scan
    from bee_audit.detectors.base import Detector
    from bee_audit.editors.protocol import Editor
    from bee_audit.models.runtime.hardware import set_device
    from bee_audit.results.cue import Cue
    from bee_audit.results.thresholds import ScanThresholds

__all__ = ["Audit", "Cue", "Detector", "Editor", "InputError", "ScanThresholds", "load", "scan", "set_device"]

# Imported on first use, so that `--help` and `load` do not import the dependencies of `scan`.
_MODULES = {
    "Audit": "api.audit",
    "load": "api.loading",
    "scan": "api.scanning",
    "set_device": "models.runtime.hardware",
    "Cue": "results.cue",
    "Detector": "detectors.base",
    "Editor": "editors.protocol",
    "ScanThresholds": "results.thresholds",
}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return getattr(import_module(f"bee_audit.{_MODULES[name]}"), name)
    raise AttributeError(f"module 'bee_audit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
