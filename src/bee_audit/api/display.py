"""Register the terminal rendering of each result type as its `repr`."""

from bee_audit.report.terminal.console import render_to_text
from bee_audit.report.terminal.mitigation import render_mitigation
from bee_audit.report.terminal.review import render_comparison, render_explanation, render_prediction
from bee_audit.report.terminal.scan import format_finding, render_findings
from bee_audit.report.terminal.stress import render_model_stress
from bee_audit.results import Finding, Mitigation, ModelStress
from bee_audit.results.analysis import Comparison, Explanation, Prediction
from bee_audit.results.base import format_result


class Findings(tuple[Finding, ...]):
    """A tuple whose `repr` is a table."""

    __slots__ = ()

    def __repr__(self) -> str:
        return render_to_text(render_findings(self))


format_result.register(Finding, format_finding)
format_result.register(ModelStress, lambda model: render_to_text(render_model_stress(model)))
format_result.register(Comparison, lambda result: render_to_text(render_comparison(result)))
format_result.register(Explanation, lambda result: render_to_text(render_explanation(result)))
format_result.register(Prediction, lambda result: render_to_text(render_prediction(result)))
format_result.register(Mitigation, lambda result: render_to_text(render_mitigation(result)).rstrip())
