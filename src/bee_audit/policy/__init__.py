"""The single policy that turns evidence and decisions into a status. Every output only renders it."""

from bee_audit.policy.evaluation import Evaluation, Outcome, Status, Thresholds, evaluate_accuracy, evaluate_finding
from bee_audit.policy.gate import GateResult, Judgement, evaluate_report, has_current_results

__all__ = [
    "Evaluation",
    "GateResult",
    "Judgement",
    "Outcome",
    "Status",
    "Thresholds",
    "evaluate_accuracy",
    "evaluate_finding",
    "evaluate_report",
    "has_current_results",
]
