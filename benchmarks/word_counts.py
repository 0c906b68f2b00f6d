"""The baseline for texts: words that are more frequent in a class than outside it."""

import numpy as np
from scipy.special import ndtri
from sklearn.feature_extraction.text import CountVectorizer

from bee_audit.stats import compute_z_scores


def rank_words_by_z_score(texts, labels, *, corrected=False):
    """Each class's words by the two-proportion z of the texts that hold them, best first. Stop words stay.

    The list ends at z = 1.96, or if `corrected` at Bonferroni's bound: 5% over all words and classes, one-sided.
    """
    counter, labels = CountVectorizer(binary=True), np.array(labels)
    table, classes = counter.fit_transform(texts), np.unique(labels).tolist()
    words, text_counts = counter.get_feature_names_out(), table.sum(axis=0).A1
    min_z = -ndtri(0.05 / (len(words) * len(classes))) if corrected else 1.96
    found = {}
    for label in classes:
        inside = labels == label
        z = compute_z_scores(table[inside].sum(axis=0).A1, inside.sum(), text_counts, len(texts))
        found[label] = words[np.argsort(-z)[: (z > min_z).sum()]].tolist()
    return found
