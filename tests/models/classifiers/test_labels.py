import numpy as np
import pytest

from bee_audit.errors import InputError
from bee_audit.models.classifiers.labels import LabelMatcher
from bee_audit.models.classifiers.objects import parse_model_outputs
from bee_audit.models.classifiers.protocol import ModelOutputs


def match_outputs(classes, labels, scores, label_map=None):
    return LabelMatcher(classes, label_map).map_probabilities(ModelOutputs(labels, np.array([scores])))[0].tolist()


def test_labels_match_by_name_in_any_order_and_case():
    assert match_outputs(["negative", "non-toxic"], ["NON_TOXIC", "Negative"], [0.25, 0.75]) == [0.75, 0.25]


def test_a_sign_is_part_of_a_name():
    assert match_outputs(["-1", "1"], ["1", "-1"], [0.25, 0.75]) == [0.75, 0.25]


def test_several_labels_can_make_one_class_and_the_rest_are_left_out():
    labels = ["ant, emmet", "bee", "apiary, bee house", "tractor"]
    label_map = {"ant": "ant", "apiary": "bee"}
    assert match_outputs(["ant", "bee"], labels, [0.125, 0.125, 0.25, 0.5], label_map) == [0.25, 0.75]


def test_wildcard_maps_all_other_labels():
    assert match_outputs(["cat", "other"], ["dog", "cat", "cow"], [0.25, 0.5, 0.25], {"*": "other"}) == [0.5, 0.5]


def test_the_map_overrides_a_matching_name():
    assert match_outputs(["a", "b"], ["a", "b"], [1, 0], {"a": "b", "b": "a"}) == [0, 1]


@pytest.mark.parametrize(
    ("labels", "label_map", "message"),
    [
        (["LABEL_0", "LABEL_1"], None, "none stands for 'bad', 'good'.*`label_map"),
        (["bad", "neutral", "good"], None, "'neutral' would be left out"),
        (["x", "y"], {"x": "bad", "y": "god"}, "names the class 'god'"),
        (["x", "y"], {"x": "bad", "z": "good"}, "names the label 'z'"),
        (["x", "y"], {"x": "bad", "y": "bad"}, "none stands for 'good'"),
    ],
)
def test_a_mismatch_is_refused(labels, label_map, message):
    with pytest.raises(InputError, match=message):
        match_outputs(["bad", "good"], labels, [1 / len(labels)] * len(labels), label_map)


def test_logits_are_refused():
    with pytest.raises(InputError, match="must be probabilities"):
        match_outputs(["a", "b"], ["a", "b"], [-2.0, 3.0])


def test_answers_may_be_labels_mappings_or_pipeline_output():
    every = [{"label": "b", "score": 0.25}, {"label": "a", "score": 0.75}]
    answers = parse_model_outputs(["b", {"a": 0.5, "b": 0.5}, {"label": "a", "score": 0.9}, every])
    assert LabelMatcher(["a", "b"]).map_probabilities(answers).tolist() == [[0, 1], [0.5, 0.5], [1, 0], [0.75, 0.25]]


def test_unnamed_columns_are_refused():
    with pytest.raises(InputError, match="positions are never guessed"):
        parse_model_outputs(list(np.array([[0.2, 0.8]])))


def read_probabilities(classes, answers, label_map=None):
    return LabelMatcher(classes, label_map).map_probabilities(parse_model_outputs(answers)).tolist()


def test_single_probability_implies_its_complement():
    answers = [{"positive": 0.25}, {"positive": 0.0}, {"negative": 0.75}]
    assert read_probabilities(["negative", "positive"], answers) == [[0.75, 0.25], [1, 0], [0.75, 0.25]]
    assert read_probabilities(["a", "b"], [{"toxic": 0.25}], {"toxic": "b"}) == [[0.75, 0.25]]
    assert read_probabilities(["a", "b", "c"], [{"b": 0.5}]) == [[0.25, 0.5, 0.25]]
    with pytest.raises(InputError, match="among 3 classes"):
        read_probabilities(["a", "b", "c"], [{"b": 0.5}, {"b": 0.1}])


@pytest.mark.parametrize("answer", [{"a": 3.2, "b": 0.4}, {"a": 0.9, "b": 0.8}, {"a": 70}, {"a": "high"}, {"a": None}])
def test_scores_that_are_not_probabilities_are_refused(answer):
    with pytest.raises(InputError, match="probabilities"):
        read_probabilities(["a", "b"], [answer])


@pytest.mark.parametrize("answers", [["pos", "neg"], [{"pos": 0.25}], [{"pos": 0.25, "neg": 0.75}] * 2])
def test_mistyped_label_map_is_refused_for_a_function(answers):
    with pytest.raises(InputError, match="'pos'"):
        read_probabilities(["bad", "good"], answers, {"neg": "bad", "poss": "good"})


def test_unmapped_label_is_left_out_once_every_class_has_a_label():
    matcher = LabelMatcher(["bad", "good"], {"neg": "bad", "pos": "good"})
    matcher.map_probabilities(parse_model_outputs(["neg", "pos"]))
    assert matcher.map_probabilities(parse_model_outputs(["neutral", "pos"])).tolist() == [[0, 0], [0, 1]]
