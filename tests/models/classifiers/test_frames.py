"""scikit-learn pipelines that take a data frame."""

from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from bee_audit.context import RunContext
from bee_audit.data import ReadOptions, read_dataset
from bee_audit.errors import InputError
from bee_audit.stress.classifier_loading import load_classifier

COLUMNS = {"quip": ["so good", "so bad", "good one", "bad one"], "reply": list("abcd"), "lines": [1, 2, 3, 4]}
LABELS = ["good", "bad", "good", "bad"]


def fit_pipeline(frame, *steps):
    return make_pipeline(make_column_transformer(*steps), LogisticRegression()).fit(frame, LABELS)


def of_columns(context, *columns):
    dataset = read_dataset(COLUMNS, LABELS, options=ReadOptions(text_column=columns))
    rows = context.report.model_copy(update={"fingerprint": dataset.fingerprint})
    return RunContext(replace(context.run, report=rows), dataset, context.encoder)


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize("columns", [("quip",), ("reply", "quip")])
def test_a_pipeline_gets_its_text_columns(context, library, columns):
    frame, context = library.DataFrame(COLUMNS), of_columns(context, *columns)
    model = fit_pipeline(frame, *((TfidfVectorizer(analyzer="char"), column) for column in columns))
    answers = load_classifier(model, context).predict_probabilities(context.dataset.samples)
    np.testing.assert_allclose(answers, model.predict_proba(frame))


def test_the_only_column_may_have_any_name(context):
    frame = pd.DataFrame({"body": COLUMNS["quip"]})
    model = fit_pipeline(frame, (TfidfVectorizer(), "body"))
    np.testing.assert_allclose(
        load_classifier(model, context).predict_probabilities(COLUMNS["quip"]), model.predict_proba(frame)
    )


def test_a_pipeline_that_needs_other_columns_is_refused_at_once(context):
    model = fit_pipeline(pd.DataFrame(COLUMNS), (TfidfVectorizer(), "quip"), ("passthrough", ["lines"]))
    with pytest.raises(InputError, match=r"cannot predict from 'quip' alone .*'lines'.* Give a function") as raised:
        load_classifier(model, of_columns(context, "quip"))
    assert "so good" not in str(raised.value)
