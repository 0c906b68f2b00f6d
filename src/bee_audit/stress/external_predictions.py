"""The predictions of an external model for the lines of `stress.csv`."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

import polars as pl

from bee_audit.arrays import Floats
from bee_audit.data import Dataset, ReadOptions, Sample
from bee_audit.data.cells import cell_to_text
from bee_audit.data.sources import read_tables
from bee_audit.data.table import Table, concatenate_tables
from bee_audit.errors import InputError, Parameter
from bee_audit.models.classifiers.labels import LabelMatcher
from bee_audit.models.classifiers.objects import parse_model_outputs
from bee_audit.run import Run
from bee_audit.stress.table import SAMPLE_COLUMNS, STRESS_TABLE_FILE, read_exported_cells, sample_to_cell

_PREDICTION = "prediction"
_PROBABILITY = "probability_"


class ExternalPredictions:
    """`predictions` is a table's path, a data frame or a list of answers, with one row for each line of the table.

    A table that repeats the samples' column is matched by it, so may come in any order and without duplicates.
    """

    identity: str | None = None

    def __init__(self, predictions: Any, run: Run, dataset: Dataset, label_map: Mapping[Any, str] | None) -> None:
        if STRESS_TABLE_FILE not in run.file_names:
            raise InputError(
                f"The run has no {STRESS_TABLE_FILE} to answer. Run `bee-audit stress` without ",
                Parameter("predictions"),
                " first.",
            )
        self.name = Path(predictions).stem if isinstance(predictions, str | Path) else "predictions"
        column = SAMPLE_COLUMNS[dataset.modality]
        table = _read_table(predictions)
        answers = list(predictions) if table is None else _read_predictions(table)
        lines = table.columns[column] if table and column in table.columns else read_exported_cells(run)
        if len(lines) != len(answers):
            raise InputError(
                f"There are {len(answers)} predictions for the {len(lines)} lines of {STRESS_TABLE_FILE}. "
                f"Give one for each line, or keep its '{column}' column beside them."
            )
        self._lines = {_normalize_cell(cell_to_text(sample), column): index for index, sample in enumerate(lines)}
        self._column, self._answers = column, answers
        self._matcher = LabelMatcher(dataset.classes, label_map)

    def covers_samples(self, samples: Iterable[Sample]) -> bool:
        return all(_normalize_cell(sample_to_cell(sample), self._column) in self._lines for sample in samples)

    def predict_probabilities(self, samples: Sequence[Sample]) -> Floats:
        keys = [_normalize_cell(sample_to_cell(sample), self._column) for sample in samples]
        if missing := [key for key in keys if key not in self._lines]:
            raise InputError(
                f"The predictions have no answer for {missing[0][:60]!r}. Predict the run's current "
                f"{STRESS_TABLE_FILE}, or name the findings that they cover with ",
                Parameter("findings", option="--finding"),
                ".",
            )
        return self._matcher.map_probabilities(parse_model_outputs([self._answers[self._lines[key]] for key in keys]))


def _normalize_cell(sample: str, column: str) -> str:
    """Other programs change line endings, trim cells and make paths absolute, with either kind of slash."""
    return "\n".join(sample.strip().splitlines()) if column == "text" else PureWindowsPath(sample).name


def _read_table(predictions: Any) -> Table | None:
    if isinstance(predictions, str | Path) or hasattr(predictions, "columns"):
        return concatenate_tables(read_tables(predictions, None, ReadOptions()))
    return None


def _read_predictions(table: Table) -> list[Any]:
    """Probabilities where the table has a column for each label, and otherwise the predicted labels."""
    columns = {name: name.removeprefix(_PROBABILITY) for name in table.columns if name.startswith(_PROBABILITY)}
    has_probabilities = len(columns) > 1 or bool(columns and _PREDICTION not in table.columns)
    if not has_probabilities and _PREDICTION not in table.columns:
        raise InputError(f"The predictions need a '{_PREDICTION}' column, or a '{_PROBABILITY}LABEL' column per label.")
    cells = {
        label: [cell_to_text(answer).strip() or None for answer in table.columns[name]]
        for name, label in (columns if has_probabilities else {_PREDICTION: _PREDICTION}).items()
    }
    answers = pl.DataFrame(cells).cast(pl.Float64 if has_probabilities else pl.String, strict=False)
    if missing_count := len(answers) - len(answers.drop_nulls()):
        raise InputError(f"The predictions are empty or unreadable in {missing_count} rows.")
    return answers.to_dicts() if has_probabilities else answers[_PREDICTION].to_list()
