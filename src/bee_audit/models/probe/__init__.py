"""Linear probes that start from the class anchors."""

from bee_audit.models.probe.convex import build_zero_shot_head, fit_convex_probe
from bee_audit.models.probe.paper import fit_paper_probe
from bee_audit.models.probe.weights import compute_balanced_accuracy, compute_balancing_weights

__all__ = [
    "build_zero_shot_head",
    "compute_balanced_accuracy",
    "compute_balancing_weights",
    "fit_convex_probe",
    "fit_paper_probe",
]
