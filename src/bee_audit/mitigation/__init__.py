"""Remove findings from a classifier, and export data for retraining the user's model."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from bee_audit.context import RunContext
from bee_audit.data import restore_read_options
from bee_audit.errors import InputError
from bee_audit.mitigation.exports import load_mitigated_head
from bee_audit.mitigation.pipeline import run_mitigation
from bee_audit.mitigation.prompts import interleave_concepts
from bee_audit.mitigation.targets import choose_targets
from bee_audit.stress.selection import resolve_findings

if TYPE_CHECKING:
    from bee_audit.mitigation.estimators import RepairedClassifier
    from bee_audit.mitigation.loss import Regulariser

__all__ = ["build_estimator", "build_regulariser", "load_mitigated_head", "run_mitigation"]


def build_estimator(context: RunContext) -> "RepairedClassifier":
    """The repaired classifier, on raw texts or images."""
    from bee_audit.mitigation.estimators import RepairedClassifier

    options = restore_read_options(context.report)
    classes = tuple(entry.name for entry in context.report.classes)
    return RepairedClassifier(
        load_mitigated_head(context.run), context.encoder, classes, context.report.modality, options
    )


def build_regulariser(context: RunContext, findings: Sequence[str] = ()) -> "Regulariser":
    """The loss for `findings`. The default is those that `mitigate` removed, or otherwise would remove."""
    from bee_audit.mitigation.loss import Regulariser

    ids = findings or (context.report.mitigation.findings if context.report.mitigation else ())
    concepts = interleave_concepts(resolve_findings(context, ids) or choose_targets(context, ()).findings)
    if not concepts:
        raise InputError("The regulariser needs a finding that is a concept. Name one with findings=[...].")
    return Regulariser(concepts, context.concept_detector.embed_concepts(concepts))
