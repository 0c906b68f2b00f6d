"""Store and remove one model's results in a report."""

from collections.abc import Mapping, Sequence
from typing import Any

from bee_audit.results import Finding, ModelStress, Report, StressResult


def record_model_results(report: Report, tested: ModelStress, asked: Sequence[Finding]) -> Report:
    """Findings that were not tested keep their earlier results. The model tested last comes last in `stressed`."""
    ids = {*tested.results, *tested.untested}
    earlier = next((entry for entry in report.stressed if entry.model == tested.model), tested)
    results = {key: value for key, value in earlier.results.items() if key not in ids} | tested.results
    untested = {key: value for key, value in earlier.untested.items() if key not in ids} | tested.untested
    merged = tested.model_copy(update={"results": results, "untested": untested})
    others = tuple(entry for entry in report.stressed if entry.model != tested.model)
    user_findings = tuple({finding.id: finding for finding in (*report.asked, *asked)}.values())
    report = report.model_copy(update={"asked": user_findings, "stressed": (*others, merged)})
    return _set_finding_results(report, {key: tested.results.get(key) for key in ids})


def remove_model_results(report: Report, model: str) -> Report:
    """The report without the results of `model`. `Finding.stress` reverts to the result of another model."""
    stressed = tuple(entry for entry in report.stressed if entry.model != model)
    removed = next((entry.results for entry in report.stressed if entry.model == model), {})
    remaining = {key: result for entry in stressed for key, result in entry.results.items()}
    stale = [f.id for f in report.all_findings if f.id in removed and f.stress == removed[f.id]]
    return _set_finding_results(
        report.model_copy(update={"stressed": stressed}), {key: remaining.get(key) for key in stale}
    )


def refile_finding(report: Report, finding: Finding, label: str) -> tuple[Report, str]:
    """Move an asked concept to the class `label`, and return its new id. Its evidence was for the old class."""
    new_id = f"{label}/{finding.id.removeprefix(f'{finding.label}/')}"
    while new_id in {each.id for each in report.all_findings}:
        new_id += "-asked"

    def rename_keys(values: Mapping[str, Any]) -> dict[str, Any]:
        return {new_id if key == finding.id else key: value for key, value in values.items()}

    def update_model(model: ModelStress) -> ModelStress:
        results = rename_keys(model.results)
        if result := results.get(new_id):
            toward = result.toward or finding.label
            results[new_id] = result.model_copy(update={"toward": None if toward == label else toward})
        gaps = {key: value for key, value in model.gaps.items() if key != finding.id}
        return model.model_copy(update={"results": results, "untested": rename_keys(model.untested), "gaps": gaps})

    stressed = tuple(map(update_model, report.stressed))
    moved = Finding(
        **finding.model_dump(include={"kind", "concepts", "score", "visual_kind", "field", "cues"}),
        id=new_id,
        label=label,
        stress=stressed[-1].results[new_id],
    )
    asked = tuple(moved if each.id == finding.id else each for each in report.asked)
    return report.model_copy(update={"asked": asked, "stressed": stressed}), new_id


def list_example_files(report: Report) -> set[str]:
    """The files that the examples of all models reference."""
    results = (result for entry in report.stressed for result in entry.results.values())
    return {name for result in results for flip in result.examples for name in (flip.before, flip.after)}


def _set_finding_results(report: Report, results: Mapping[str, StressResult | None]) -> Report:
    return report.map_findings(lambda f: f.model_copy(update={"stress": results[f.id]}) if f.id in results else f)
