import tracemalloc
from types import SimpleNamespace

import numpy as np

from bee_audit.editors.protocol import Edit
from bee_audit.stress.scoring import score_edits


def test_scores_keep_no_column_for_each_class():
    rows, classes = 200, 2000
    edits = [Edit(row, "add", f"cue {row}", (f"placebo {row}",), ("placebo",)) for row in range(rows)]

    def probabilities(texts):
        return (np.arange(classes) == np.array([[7 if "cue" in text else 3] for text in texts])).astype(float)

    tracemalloc.start()
    scores = score_edits(edits, SimpleNamespace(predict_probabilities=probabilities), np.full(rows, 3), target=7)
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert (scores.effect, scores.has_probabilities) == (1, False)
    assert kept < rows * classes
