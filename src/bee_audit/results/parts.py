"""The result of a partial-input baseline."""

from bee_audit.results.base import FrozenModel


class PartResult(FrozenModel):
    """How well one part of the samples predicts the label alone.

    Attributes
    ----------
    name
        The part, such as "border", "function words" or the name of a text column.
    accuracy
        Cross-validated balanced accuracy from the part.
    chance
        Balanced accuracy of a classifier that ignores its input: 1 over the number of classes.
    whole
        Cross-validated balanced accuracy from the embeddings of the whole samples, on the same rows and folds.
    predictive
        Whether `accuracy` is clearly above `chance`, after correction for the number of parts.
    """

    name: str
    accuracy: float
    chance: float
    whole: float
    predictive: bool
