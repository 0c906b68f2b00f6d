"""Evidence from the sentences of held-out texts: a positive review of a book has negative sentences about books.

The NLI model labels each sentence. Among sentences with one label, a sound model's predictions do not depend on the
topic of the source row, whatever words it consists of.
"""

from dataclasses import replace
from itertools import compress
from typing import cast

import numpy as np

from bee_audit.arrays import Floats, Ints, Mask
from bee_audit.context import RunContext
from bee_audit.editors.text.splicing import split_sentences
from bee_audit.models.entailment import EntailmentModel
from bee_audit.results import Finding
from bee_audit.results.stress import MAX_GAP
from bee_audit.stress.contrast import MIN_CELL_SIZE, Contrast, estimate_gap, list_cell_masks
from bee_audit.stress.design import list_neighbor_classes
from bee_audit.stress.table import export_sample

_MIN_WORDS, _MAX_WORDS = 3, 40
_MIN_FRAGMENTS = 200  # fewer cannot give an interval under MAX_GAP
_MAX_CLASS_PAIRS = 3  # NLI inference dominates the run time
_MIN_LOG_ODDS = 2.0
_MIN_LABELLER_AUC = 0.65
_FOLD_COUNT = 5


class ClassFragmentSource:
    """Up to `fragment_count` sentences from the finding's class and the class nearest to it.

    The gap belongs to all cues of the class together, so it can clear a finding but not confirm one.
    """

    def __init__(self, context: RunContext, rows: Ints, fragment_count: int) -> None:
        self._context, self._rows, self._fragment_count = context, rows, fragment_count
        self._contrasts: dict[tuple[int, ...], Contrast | None] = {}

    def build_contrast(self, finding: Finding) -> Contrast | None:
        context, dataset = self._context, self._context.dataset
        is_english_text = (dataset.modality, context.report.language) == ("text", "en")
        if not is_english_text or len(dataset.fields) > 1 or not all(dataset.class_words):
            return None
        target = dataset.classes.index(finding.label)
        pair = tuple(sorted((target, list_neighbor_classes(context.probe.weight, target)[0])))
        if pair not in self._contrasts and len(self._contrasts) < _MAX_CLASS_PAIRS:
            self._contrasts[pair] = self._label_fragments(*pair)
        contrast = self._contrasts.get(pair)
        if contrast is None or contrast.target == target:
            return contrast
        return replace(contrast, target=target, has_cue=~contrast.has_cue, reference=~cast(Mask, contrast.reference))

    def _label_fragments(self, target: int, other: int) -> Contrast | None:
        from sklearn.metrics import roc_auc_score

        context, dataset = self._context, self._context.dataset
        source_rows = {
            str(export_sample(sentence.strip())): row
            for row in self._rows[np.isin(dataset.labels[self._rows], (target, other))][: self._fragment_count].tolist()
            for sentence in split_sentences(cast(str, dataset.samples[row]))
            if _MIN_WORDS <= len(sentence.split()) <= _MAX_WORDS
        }
        texts = np.array(list(source_rows), dtype=object)
        texts = np.random.default_rng(context.report.settings.seed).permutation(texts)[: self._fragment_count]
        rows = np.array([source_rows[text] for text in texts], dtype=np.int64)
        has_cue = dataset.labels[rows] == target
        if len(texts) < _MIN_FRAGMENTS or min(has_cue.sum(), (~has_cue).sum()) < 2 * MIN_CELL_SIZE:
            return None
        labeller = EntailmentModel(precision=context.report.settings.precision)
        hypotheses = [context.concept_detector.create_prompts(str(dataset.class_words[i]))[0] for i in (target, other)]
        log_odds = labeller.compute_log_odds([(text, each) for text in texts for each in hypotheses]).reshape(-1, 2) @ [
            1,
            -1,
        ]
        mask, in_class = np.abs(log_odds) >= _MIN_LOG_ODDS, log_odds > 0
        if roc_auc_score(has_cue, log_odds) < _MIN_LABELLER_AUC or not _has_full_stratum(in_class[mask], has_cue[mask]):
            return None
        reference = predict_reference(context.encoder.embed(list(texts)), np.tanh(log_odds / 4), has_cue, rows)[mask]
        design = (in_class[mask], has_cue[mask], rows[mask])
        # A large reference gap means that the sentences which seem to contradict their row are labelling errors.
        if abs(estimate_gap(1.0 * reference, *design, pooled=True)[0]) > MAX_GAP:
            return None
        labels, samples = np.where(in_class, target, other)[mask], list(texts[mask])
        return Contrast(
            "class-fragments", target, rows[mask], samples, labels, has_cue[mask], reference, can_confirm=False
        )


class FragmentSource:
    """The sentences of `class_source` from rows of the class with the cue, and from other rows without it."""

    def __init__(self, context: RunContext, class_source: ClassFragmentSource) -> None:
        self._context, self._class_source = context, class_source

    def build_contrast(self, finding: Finding) -> Contrast | None:
        if (whole := self._class_source.build_contrast(finding)) is None:
            return None
        mask = self._context.get_match_mask(finding)[whole.rows] == whole.has_cue
        rows, labels, has_cue = whole.rows[mask], whole.labels[mask], whole.has_cue[mask]
        if not _has_full_stratum(labels == whole.target, has_cue):
            return None
        samples, reference = list(compress(whole.samples, mask)), cast(Mask, whole.reference)[mask]
        return Contrast("fragments", whole.target, rows, samples, labels, has_cue, reference)


def _has_full_stratum(in_class: Mask, has_cue: Mask) -> bool:
    """One label suffices, since the labeller may find sentences against only one of the classes."""
    sizes = np.reshape([cell.sum() for cell in list_cell_masks(in_class, has_cue)], (2, 2))
    return bool(sizes.min(axis=1).max() >= MIN_CELL_SIZE)


def predict_reference(embeddings: Floats, scores: Floats, sources: Mask, rows: Ints) -> Mask:
    """Out-of-fold predictions of whether `scores` are above their median, by a model that cannot learn `sources`.

    Both sides of the regression are centered within each source, so it sees no difference between the sources.
    """
    from sklearn.linear_model import Ridge
    from sklearn.model_selection import GroupKFold

    predictions = np.zeros(len(scores))
    for train, test in GroupKFold(min(_FOLD_COUNT, len(set(rows.tolist())))).split(rows, groups=rows):
        table = np.column_stack([embeddings[train], scores[train]])
        for source in np.unique(sources[train]):
            table[sources[train] == source] -= table[sources[train] == source].mean(axis=0)
        weights = Ridge().fit(table[:, :-1], table[:, -1]).coef_
        predictions[test] = (embeddings[test] - embeddings[train].mean(axis=0)) @ weights
    return predictions > np.median(predictions)
