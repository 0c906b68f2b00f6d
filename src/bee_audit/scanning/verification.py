"""Apply the concept detector's verification of names to the selection."""

from collections.abc import Sequence

from bee_audit.detectors.concepts import ConceptDetector
from bee_audit.scanning.class_filter import FilterResult
from bee_audit.scanning.scores import CueScores
from bee_audit.scanning.selection_log import Cell, SelectionLog


def verify_concepts(detector: ConceptDetector, scores: CueScores, cells: Sequence[Cell], log: SelectionLog) -> None:
    """Drop the names that their rows do not show, and record those of a class's own subject as class-defining."""
    matrix = scores.candidates.matrix
    # The user's lists and WordNet have already decided the cells that have a result.
    pending = {(cell[0], matrix.cues[cell[1]].key): cell for cell in cells if cell not in log.filter_results}
    if not any(scores.is_significant[cell] for cell in pending.values()):
        return
    results = detector.verify_concepts({key: matrix.get_rows(column) for key, (_, column) in pending.items()})
    for key, (rejection, class_overlap) in results.items():
        result = FilterResult(class_overlap, "covers the same image regions as the class", is_final=True)
        if rejection:
            log.drop_cell(pending[key], rejection)
        elif result.is_defining:
            log.record_result(pending[key], result)
