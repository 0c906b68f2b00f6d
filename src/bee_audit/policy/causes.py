"""The explanation and remedy for each cause of an inconclusive result."""

from typing import NamedTuple

from bee_audit.results.stress import InconclusiveCause


class CauseDescription(NamedTuple):
    title: str
    reason: str
    remedy: str


CAUSES: dict[InconclusiveCause, CauseDescription] = {
    "chance": CauseDescription(
        "near chance",
        "The model is not clearly better than chance on unedited held-out rows, so ignoring a cue proves nothing.",
        "Check the model and --label-map. If both are right, scan with more held-out rows.",
    ),
    "labels": CauseDescription(
        "labels swapped",
        "The predictions fit the held-out rows far better with some classes exchanged.",
        "Correct --label-map, or the model's label names.",
    ),
    "unmeasured": CauseDescription(
        "accuracy unknown",
        "The model's accuracy on unedited held-out rows was not measured.",
        "Run stress again. The run needs held-out rows, and --predictions must cover the unedited lines of stress.csv.",
    ),
    "seen": CauseDescription(
        "rows seen",
        "The model does so well on the held-out rows that it was probably trained on them, which hides flips.",
        "Train it without them (bee-audit split lists them) and without stress.csv, or scan with --validation rows "
        "that it has not seen. If it never saw them, check with --unseen.",
    ),
    "margin": CauseDescription(
        "probability moves",
        "The cue moves the probability by 10 points or more. Few answers flip, as other cues in the samples hold them.",
        "Remove it with mitigate, or mark it as legitimate.",
    ),
    "placebos": CauseDescription(
        "large effect",
        "The cue changes many answers, but placebos vary too much to single it out.",
        "Mark it as a shortcut, so that mitigate removes it, or as legitimate.",
    ),
    "reversed": CauseDescription(
        "other class",
        "The cue moves many answers toward another class.",
        "Retrain with the cue equally frequent in every class, or mark it as legitimate.",
    ),
    "removal": CauseDescription(
        "removal flips",
        "Removing the cue from real samples changes many answers, although adding it to others changes few.",
        "Retrain on real samples where cue and class disagree, or mark it as legitimate.",
    ),
    "samples": CauseDescription(
        "few samples",
        "There are too few samples to rule out an effect of 10 points in both directions.",
        "Scan with more held-out rows (--validation), or raise --min-effect. "
        "With --predictions, first predict any lines that were appended to stress.csv.",
    ),
    "counterexamples": CauseDescription(
        "few counterexamples",
        "The cue cannot be edited, and the held-out rows cannot rule out a gap of 20 points.",
        "Scan with --validation rows in which cue and class disagree, mark the finding as legitimate, "
        "or check with --allow-untested.",
    ),
    "topic": CauseDescription(
        "topic remains",
        "The edits leave much of the topic behind the cue, and no real samples show that the model ignores it.",
        "Scan with --validation rows in which topic and class disagree, or mark the finding as legitimate. "
        "With --predictions, first predict any lines that were appended to stress.csv.",
    ),
}
