"""`Audit`, the result of a scan."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, cast

from bee_audit.api.display import Findings
from bee_audit.api.state import AuditState
from bee_audit.errors import InputError, Parameter
from bee_audit.policy import Thresholds, has_current_results
from bee_audit.policy.decisions import apply_decisions, resolve_decisions_path, write_decisions
from bee_audit.progress import log_progress
from bee_audit.report import gate
from bee_audit.report.terminal.console import render_to_text
from bee_audit.report.terminal.scan import render_scan
from bee_audit.results import Finding, Mitigation, ModelStress, Report, Verdict
from bee_audit.results.analysis import Comparison, Explanation, Prediction

if TYPE_CHECKING:
    import polars as pl

    from bee_audit.report.html import Plots

ModelName = Literal["zero-shot", "probe", "mitigated"]


class Audit:
    """The result of `scan` or `load`. Each step updates it in memory, and `save` writes it to its directory.

    A notebook displays it as the HTML report.
    """

    def __init__(self, state: AuditState) -> None:
        self._state = state

    @property
    def report(self) -> Report:
        """The content of `report.json`, as frozen objects. See docs/formats.md."""
        return self._state.run.report

    @property
    def findings(self) -> tuple[Finding, ...]:
        """The findings of all classes, most important first. See docs/findings.md."""
        return Findings(self.report.findings)

    @property
    def concepts(self) -> pl.DataFrame:
        """The content of `concepts.csv` as a Polars frame: every scored concept, and why it was kept or dropped."""
        from bee_audit.context import read_concept_table

        return read_concept_table(self._state.run)

    def reselect(self, **thresholds: float) -> Audit:
        """Select findings from the stored cues with other thresholds, without a new scan.

        Parameters
        ----------
        thresholds
            Fields of `ScanThresholds`. A threshold that decides which cues are stored, such as `min_gap`, is
            refused.

        Returns
        -------
        Audit
            A new, unsaved audit without stress or mitigation results.
        """
        from bee_audit.analysis.provenance import add_provenance
        from bee_audit.scanning.pipeline import reselect_findings

        context = self._state.get_context()
        context = context.with_run(
            reselect_findings(context.run, context.ranker, self.report.settings.thresholds.override_values(thresholds))
        )
        return Audit(
            AuditState(context.run.with_updates(add_provenance(context)), context.with_run, self._state.decisions)
        )

    @log_progress("Stressing")
    def stress(
        self,
        classifier: Any = None,
        *,
        concepts: Sequence[str] = (),
        findings: Sequence[str] = (),
        label_map: Mapping[Any, str] | None = None,
        predictions: Any = None,
        name: str | None = None,
        inpainter: str | None = None,
    ) -> ModelStress:
        """Test whether a model uses the cues of the findings. See docs/your-model.md.

        Parameters
        ----------
        classifier
            A model's name or directory, a scikit-learn pipeline or a function of a list of samples. By default the
            run's probe and, for images, a small reference model before it.
        concepts
            Your own concepts to test instead of the findings. The name of a built-in property, such as "long
            texts", requests that property.
        findings
            The ids of the findings to test. By default all.
        label_map
            Maps the labels of `classifier` to class names, where they differ.
        predictions
            The predictions for the rows of `stress.csv`, from a model that runs elsewhere.
        name
            The name under which the results are stored.
        inpainter
            A diffusers model that paints concepts which no image of the data contains.

        Returns
        -------
        ModelStress
            The model's `accuracy`, and by finding id its `gaps`, the `results` of edits and `untested` reasons.
        """
        from bee_audit.api.prediction import get_head
        from bee_audit.models.classifiers.protocol import HeadClassifier
        from bee_audit.stress.experiment import run_reference_test, run_stress_test

        context = self._state.get_context()
        if isinstance(classifier, str) and classifier == "mitigated":
            classifier = HeadClassifier(classifier, get_head(context, classifier), context.encoder)
        if classifier is None and predictions is None and not label_map:
            context = context.with_run(
                run_reference_test(context, concepts=concepts, findings=findings, inpainter=inpainter)
            )
        run = run_stress_test(
            context,
            classifier=classifier,
            concepts=concepts,
            findings=findings,
            label_map=label_map,
            predictions=predictions,
            name=name,
            inpainter=inpainter,
        )
        self._state.complete_step(run)
        return self.report.stressed[-1]

    @log_progress("Mitigating")
    def mitigate(self, findings: Sequence[str] = (), *, pool: Any = None, method: str | None = None) -> Mitigation:
        """Train a classifier that does not use the cues, and build repaired datasets. See docs/fixing.md.

        Parameters
        ----------
        findings
            The ids of the findings to remove. By default those marked as shortcuts, or else the confirmed ones.
        pool
            Unlabelled data in which to search for counterexamples.
        method
            The method to use. By default the one that scores best.

        Returns
        -------
        Mitigation
            The chosen `method`, `before`, `after`, `candidates` and `plan`. `save` writes its files.
        """
        from bee_audit.mitigation import run_mitigation

        run = run_mitigation(self._state.get_context(), findings=findings, pool=pool, method=method)
        self._state.complete_step(run)
        return cast(Mitigation, self.report.mitigation)

    def estimator(self) -> Any:
        """Return the mitigated classifier as a scikit-learn estimator on raw samples. Its `fit` changes nothing."""
        from bee_audit.mitigation import build_estimator

        return build_estimator(self._state.get_context())

    def regulariser(self, findings: Sequence[str] = ()) -> Any:
        """Build BEE's regulariser for your own training loop.

        Parameters
        ----------
        findings
            The ids of the findings to penalize. The default is that of `mitigate`.

        Returns
        -------
        torch.nn.Module
            A loss, with its `concepts` and `vectors`.
        """
        from bee_audit.mitigation import build_regulariser

        return build_regulariser(self._state.get_context(), findings)

    def predict(self, data: Any, model: ModelName = "probe") -> list[str | None]:
        """Classify new data.

        Parameters
        ----------
        data
            Samples in any form that `scan` takes. No labels are needed.
        model
            One of the run's models: "zero-shot", "probe" or "mitigated".

        Returns
        -------
        list
            One class per row, in order, or None for a row without a usable sample.
        """
        return self.predictions(data, model)["prediction"].to_list()

    def predictions(self, data: Any, model: ModelName = "probe") -> pl.DataFrame:
        """Classify new data, and return a table.

        Parameters
        ----------
        data, model
            As for `predict`.

        Returns
        -------
        polars.DataFrame
            The columns are `row` (from 1), `prediction` and, for images, `file_name`.
        """
        from bee_audit.api.prediction import predict_table

        return predict_table(self._state.get_context(), data, model)

    def rows(self, finding: str) -> pl.DataFrame:
        """List the rows that match a finding.

        Parameters
        ----------
        finding
            The id of the finding.

        Returns
        -------
        polars.DataFrame
            The table that `explain --rows` writes, with your row ids.
        """
        from bee_audit.analysis.rows import build_matching_rows_table

        context, selected = self._state.get_context(), self.report.get_finding(finding)
        return build_matching_rows_table(context.dataset, context.get_match_mask(selected), selected.label)

    def split(self) -> pl.DataFrame:
        """List the used rows as a Polars frame. `stress` tests on the `held_out` ones, so train on the others."""
        from bee_audit.analysis.rows import build_split_table

        return build_split_table(self._state.get_context().dataset)

    def explain(self, concept: str) -> Explanation:
        """Describe where a concept occurs in the data, and how the scan treated it.

        Parameters
        ----------
        concept
            The id of a finding, or any word or phrase.

        Returns
        -------
        Explanation
            It has `finding`, `status`, `shares` and `rows`.
        """
        from bee_audit.analysis.explanation import explain_concept

        return explain_concept(self._state.get_context(), concept)

    def explain_prediction(self, sample: Any, model: ModelName = "probe") -> Prediction:
        """Estimate how much each matching finding contributes to one prediction.

        Parameters
        ----------
        sample
            A text, the texts of a pair, or an image as a path, bytes or a PIL image.
        model
            One of the run's models: "zero-shot", "probe" or "mitigated".

        Returns
        -------
        Prediction
            The predicted `label`, its `probability`, and the findings' `contributions`.
        """
        from bee_audit.analysis.prediction import explain_prediction
        from bee_audit.api.prediction import get_head

        context = self._state.get_context()
        return explain_prediction(context, sample, get_head(context, model))

    def compare(self, later: Audit) -> Comparison:
        """Compare the findings with those of another audit.

        Parameters
        ----------
        later
            The audit to compare with this one.

        Returns
        -------
        Comparison
            The changes that are `new`, `gone`, `stronger`, `weaker` and `unchanged`.
        """
        from bee_audit.analysis.comparison import compare_reports

        return compare_reports(self.report, later.report)

    def decide(
        self, finding: str | Sequence[str], verdict: Verdict, reason: str, *, decisions: str | Path | None = None
    ) -> Path:
        """Write a verdict to the decisions file at once.

        Parameters
        ----------
        finding
            One id, or a list of ids.
        verdict
            "shortcut" or "legitimate".
        reason
            The justification, which must not be empty.
        decisions
            The file to write, which the audit then keeps using. An unsaved audit needs it.

        Returns
        -------
        pathlib.Path
            The decisions file.
        """
        state = self._state
        path = resolve_decisions_path(self.report, state.run.directory, decisions or state.decisions)
        write_decisions(self.report, path, finding, verdict, reason)
        if decisions:
            state.decisions = path.resolve()
        state.read_decisions()
        state.record_decisions()
        return path

    def check(
        self,
        classifier: Any = None,
        *,
        label_map: Mapping[Any, str] | None = None,
        results: str | None = None,
        decisions: str | Path | None = None,
        min_score: float = 0.0,
        min_share: float = 0.0,
        min_effect: float = 0.0,
        allow_untested: bool = False,
        unseen: bool = False,
    ) -> gate.Gate:
        """Run the gate on the data or on a model. See docs/ci.md.

        Parameters
        ----------
        classifier
            A model, as for `stress`. Without it, every finding that you have not accepted fails.
        label_map
            Maps the labels of `classifier` to class names, where they differ.
        results
            The name of stored stress results to use in place of `classifier`.
        decisions
            A decisions file for this check only.
        min_score, min_share
            Pass findings with a lower score, or in a smaller share of their class.
        min_effect
            Pass effects whose whole interval is below this share.
        allow_untested
            Pass findings that cannot be tested on the model.
        unseen
            Assert that the model was not trained on the held-out rows.

        Returns
        -------
        Gate
            It is true if it passed, and has `passed`, `failures`, `markdown()` and `junit()`.
        """
        if classifier is not None and results is not None:
            raise InputError("Give ", Parameter("classifier"), " or ", Parameter("results"), ", not both.")
        if label_map and classifier is None:
            raise InputError(
                Parameter("label_map"), " is for a model of your own. Name it with ", Parameter("classifier"), "."
            )
        thresholds = Thresholds(min_score, min_share, min_effect, allow_untested, unseen)
        self._state.verify_source()
        report = self._apply_decisions(decisions)  # before a long test, in case the file cannot be read
        if classifier is not None and (label_map or not has_current_results(report, classifier)):
            finding_ids = [finding.id for finding in report.all_findings]
            classifier = self.stress(classifier, findings=finding_ids, label_map=label_map).model
            report = self._apply_decisions(decisions)
        return gate.build_gate(report, results if classifier is None else classifier, thresholds)

    def plots(self, label: str | None = None) -> Plots:
        """Build the report's plots.

        Parameters
        ----------
        label
            The class to plot. By default that of the first finding.

        Returns
        -------
        Plots
            `curve`, `movement` and `map`, each with `svg`, or None where there is nothing to draw.
        """
        from bee_audit.report.html import build_plots

        return build_plots(self._state.attach_page_data(), label)

    def html(self, *, samples: bool = True) -> str:
        """Render the report as one self-contained HTML page.

        Parameters
        ----------
        samples
            If false, the page is redacted for sharing. See docs/report.md.
        """
        from bee_audit.report.html import render_page

        return render_page(self._state.attach_page_data(), samples=samples)

    def save(self, folder: str | Path | None = None) -> Path:
        """Write the run atomically.

        Parameters
        ----------
        folder
            The run directory. By default the one that the audit was loaded from or last saved to.

        Returns
        -------
        pathlib.Path
            The run directory.
        """
        return self._state.save_run(folder)

    def _repr_html_(self) -> str:
        from bee_audit.report.html import render_notebook_frame

        return render_notebook_frame(self._state.attach_page_data())

    def __repr__(self) -> str:
        return render_to_text(render_scan(self.report))

    def _apply_decisions(self, file: str | Path | None) -> Report:
        if file:
            return apply_decisions(self.report, self._state.run.directory, file)
        self._state.read_decisions()
        return self.report
