"""Describe a cue's provenance in sentences that quote no sample."""

from collections.abc import Sequence

from bee_audit.results import Concentration, Provenance, Report, Share, Validation

_MAX_COLUMNS = 4
_MIN_VALIDATION_MATCHES = 3


def describe_provenance(provenance: Provenance, label: str, report: Report, columns: Sequence[str]) -> tuple[str, ...]:
    sentences = [_describe_concentration(concentration, label) for concentration in provenance.concentrations]
    if duplicates := provenance.duplicates:
        sentences.append(
            f"Duplicates inflate it: of the rows of {label} that match it, {_format_share(duplicates.share)} repeat an "
            "earlier row. Its figures count each sample once, but training sees every copy."
        )
    if template := provenance.template:
        description = (
            "share one wording, word for word" if report.modality == "text" else "are near copies of one another"
        )
        sentences.append(
            f"It comes with a template: {template.share.value:.0%} of its matching rows in {label} {description}."
        )
    if not sentences:
        column_names = ", ".join(columns[:_MAX_COLUMNS]) + ", …" * (len(columns) > _MAX_COLUMNS)
        column_text = f"a column ({column_names}), " * bool(columns)
        sentences.append(f"It could not be traced to {column_text}a range of rows, duplicates or a template.")
    if provenance.validation:
        sentences.append(_describe_validation(provenance.validation, label, report.own_validation))
    return tuple(sentences)


def _describe_concentration(concentration: Concentration, label: str) -> str:
    location = {
        "column": f'where {concentration.name} is "{concentration.value}"'
        if concentration.value
        else f"where {concentration.name} is empty",
        "folder": f'in the directory "{concentration.value}"',
        "stretch": f"in rows {concentration.value}",
    }[concentration.kind]
    inside, outside = _format_share(concentration.inside), _format_share(concentration.outside)
    if concentration.within_class:
        return f"It is concentrated {location}: {inside} of {label} match it there, and {outside} elsewhere."
    return f"It comes together with {label} {location}: {inside} of all rows match it there, and {outside} elsewhere."


def _describe_validation(validation: Validation, label: str, own_validation: bool) -> str:
    shares = f"{validation.inside.value:.0%} of {label}, {validation.outside.value:.0%} of the rest"
    if not validation.blind:
        return f"Your validation rows do not share the link ({shares}), so their accuracy can reveal it."
    if not own_validation:
        return f"The held-out rows come from the same data ({shares}), so their accuracy cannot reveal it."
    if validation.inside.count < _MIN_VALIDATION_MATCHES:
        return "Too few of your validation rows match it for their accuracy to reveal it."
    return f"Your validation rows share the link ({shares}), so their accuracy cannot reveal it."


def _format_share(share: Share) -> str:
    return f"{share.value:.0%} ({share.count:,} of {share.total:,})"
