"""`bee_audit.load`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bee_audit.api.audit import Audit
from bee_audit.api.multilabel import MultiLabelAudit, MultiLabelState, get_label_directory
from bee_audit.api.state import AuditState
from bee_audit.run import Run

if TYPE_CHECKING:
    from bee_audit.context import RunContext


def load(
    folder: str | Path,
    *,
    encoder: Any = None,
    decisions: str | Path | None = None,
    trust_remote_code: bool = False,
    detectors: Sequence[Any] = (),
    editors: Sequence[Any] = (),
) -> Audit:
    """Open a saved run. Its data and models are loaded when a step needs them.

    Parameters
    ----------
    folder
        The run directory.
    encoder, detectors, editors
        The objects of your own that were passed to `scan`, if any.
    decisions
        A decisions file, in place of the one that the run uses.
    trust_remote_code
        Allow a model to run the code that it ships.
    """
    create_context = partial(
        _create_context, encoder=encoder, trust_remote_code=trust_remote_code, detectors=detectors, editors=editors
    )
    run = Run.from_directory(folder)
    if not run.report.labels:
        return Audit(AuditState(run, create_context, decisions))
    runs = {label: Run.from_directory(Path(folder) / get_label_directory(label)) for label in run.report.labels}
    audits = {label: Audit(AuditState(label_run, create_context)) for label, label_run in runs.items()}
    return MultiLabelAudit(MultiLabelState(run, audits, decisions))


def _create_context(run: Run, **options: Any) -> RunContext:
    from bee_audit.context import RunContext

    return RunContext(run, **options)
