"""Adapt scikit-learn pipelines that were fitted on a data frame and select their text columns by name."""

from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from bee_audit.data import FIELD_SEPARATOR, Dataset
from bee_audit.data.cells import format_list
from bee_audit.errors import InputError


def create_frame_adapter(model: Any, dataset: Dataset) -> Callable[[list[Any]], Any]:
    """A function that builds the model's input frame from texts. Fails early if it needs other columns."""
    fitted = [str(name) for name in model.feature_names_in_]
    library = import_module("pandas" if find_spec("pandas") else "polars")
    columns = _match_text_columns(fitted, dataset.fields)

    def build_frame(texts: list[Any]) -> Any:
        fields = zip(*(text.split(FIELD_SEPARATOR, len(columns) - 1) for text in texts), strict=True)
        return library.DataFrame(dict(zip(columns, map(list, fields), strict=True)))

    try:
        model.predict(build_frame([dataset.samples[0]]))
    except (ValueError, KeyError) as error:
        reason = str(error).partition("\n")[0][:200]
        raise InputError(
            f"The {type(model).__name__} was fitted on the columns {format_list(fitted)}, and cannot predict from "
            f"{format_list(columns)} alone ({reason}). Give a function that takes a list of texts, builds the frame, "
            "and returns the labels."
        ) from None
    return build_frame


def _match_text_columns(fitted: Sequence[str], fields: Sequence[str]) -> Sequence[str]:
    """The model's names for `fields`. A single fitted column is the text column, whatever its name."""
    if len(fitted) == len(fields) == 1:
        return fitted
    spellings = {name.strip(): name for name in fitted}
    return [spellings.get(field, field) for field in fields]
