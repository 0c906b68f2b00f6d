"""The findings and concepts that a user names."""

from collections.abc import Sequence

from bee_audit.context import RunContext
from bee_audit.data import to_name_tuple
from bee_audit.detectors.registry import match_named_property
from bee_audit.errors import InputError, Parameter
from bee_audit.language.tokens import tokenize_text
from bee_audit.results import Finding


def resolve_findings(context: RunContext, ids: Sequence[str]) -> list[Finding]:
    return [context.report.get_finding(key) for key in _deduplicate_names(ids)]


def create_user_findings(context: RunContext, concepts: Sequence[str]) -> list[Finding]:
    """A finding for each user-supplied concept."""
    concepts = _deduplicate_names(concepts)
    if wordless := [concept for concept in concepts if not tokenize_text(concept)]:
        raise InputError(
            Parameter("concepts", option="--concept"), f" needs a word or a phrase, and {wordless[0]!r} holds none."
        )
    return [create_user_finding(context, concept) for concept in concepts]


def create_user_finding(context: RunContext, concept: str) -> Finding:
    """A finding for a user-supplied concept or the name of a property, in the class where it scores highest."""
    if not (name := " ".join(concept.split())):
        raise InputError("A concept cannot be empty.")
    matrix = match_named_property(name, context.detectors.values(), context.dataset)
    finding = context.ranker.describe_best_cue(matrix or context.concept_detector.match_concepts([name]))
    is_duplicate = finding.id in {other.id for other in context.report.findings}
    return finding.model_copy(update={"id": f"{finding.id}-asked"}) if is_duplicate else finding


def _deduplicate_names(names: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(to_name_tuple(names)))
