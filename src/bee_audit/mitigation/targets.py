"""Select the findings to mitigate."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from bee_audit.context import RunContext
from bee_audit.editors.protocol import Edits
from bee_audit.policy import evaluate_finding
from bee_audit.results import Finding, ModelStress
from bee_audit.results.mitigation import SelectionBasis
from bee_audit.results.stress import PROXY_MODELS
from bee_audit.stress.experiment import run_stress_test
from bee_audit.stress.selection import resolve_findings
from bee_audit.stress.table import read_edits


@dataclass(frozen=True)
class Targets:
    """`context` has a stress result for each finding that is testable."""

    context: RunContext
    findings: tuple[Finding, ...]
    basis: SelectionBasis

    @cached_property
    def stress_edits(self) -> Edits:
        """The stress test's edits of held-out rows, excluding a user concept's edits toward other classes."""
        dataset = self.context.dataset
        labels = {finding.id: dataset.classes.index(finding.label) for finding in self.findings}
        return {
            key: [edit for edit in edits if (edit.direction == "add") != (dataset.labels[edit.row] == labels[key])]
            for key, edits in read_edits(self.context.run, list(labels)).items()
        }


def choose_targets(context: RunContext, ids: Sequence[str]) -> Targets:
    """The findings in `ids`; otherwise those marked as shortcuts; otherwise those that a model relies on."""
    candidates = [f for f in context.report.all_findings if f.decision != "legitimate"]
    named = resolve_findings(context, ids) if ids else [f for f in candidates if f.decision == "shortcut"]
    target_ids = [finding.id for finding in named or candidates]
    tested = {key for model in context.report.stressed for key in (*model.results, *model.untested)}
    if untested := [key for key in target_ids if key not in tested]:
        context = context.with_run(run_stress_test(context, findings=untested))
    if not named:
        selected = {key for model in context.report.stressed for key in select_relied_on(candidates, model)}
        target_ids = [finding.id for finding in candidates if finding.id in selected]
    findings = tuple(map(context.report.get_finding, target_ids))
    return Targets(context, findings, "named" if ids else "marked" if named else "confirmed")


def select_relied_on(findings: Sequence[Finding], model: ModelStress) -> list[str]:
    """The ids of the findings that `model` relies on. On a proxy for the user model, a finding must be confirmed.

    A proxy's gap on real samples may be due to a correlated finding. If edits confirm any finding, those that edits
    test and do not confirm are left out, since erasing them would remove valid features.
    """
    if model.model not in PROXY_MODELS:
        return [finding.id for finding in findings if evaluate_finding(finding, model).shows_reliance]
    confirmed = [finding for finding in findings if evaluate_finding(finding, model).status == "confirmed"]
    by_edits = {key: result.confirmed for key, result in model.results.items()}
    has_causal_finding = any(by_edits.get(finding.id) for finding in confirmed)
    return [finding.id for finding in confirmed if by_edits.get(finding.id, True) or not has_causal_finding]
