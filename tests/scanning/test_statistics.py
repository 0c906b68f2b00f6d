import numpy as np
import pytest
from scipy import sparse
from scipy.stats import binomtest, hypergeom

from bee_audit.scanning.counts import ContingencyTable, LabelCounts, is_confounded, summarize_evidence
from bee_audit.scanning.knee import find_knee
from bee_audit.scanning.scores import compute_alignment
from bee_audit.stats import compute_fisher_p_value, compute_share, compute_z_scores

CONCEPT = np.array([[0.8, 0.6, 0.0]])


def make_table(inside, size, outside, others):
    return ContingencyTable(np.array(inside), np.array(size), np.array(inside + outside), size + others)


def test_the_score_subtracts_the_best_other_class_or_the_least_of_all():
    np.testing.assert_allclose(compute_alignment(5 * np.eye(3), CONCEPT)[:, 0], [0.2, -0.2, -0.8], atol=1e-6)
    np.testing.assert_allclose(compute_alignment(np.eye(3), CONCEPT, "min")[:, 0], [0.8, 0.6, 0], atol=1e-6)


def test_classes_that_share_a_shortcut_are_not_rivals():
    scores = compute_alignment(np.eye(3), CONCEPT, is_shared=np.array([[True], [True], [False]]))
    np.testing.assert_allclose(scores[:2, 0], [0.8, 0.6], atol=1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_with_two_classes_max_and_min_give_the_same_positive_scores(seed):
    rng = np.random.default_rng(seed)
    weights, concepts = rng.normal(size=(2, 8)), rng.normal(size=(30, 8))
    expected = compute_alignment(weights, concepts, "min")
    np.testing.assert_allclose(np.maximum(compute_alignment(weights, concepts), 0), expected, atol=1e-6)


def test_the_knee_of_a_step_is_the_centre_of_the_first_flat_window():
    assert find_knee(np.array([10.0] * 6 + [1.0] * 30)) == 9


@pytest.mark.parametrize("scores", [[], [3, 2, 1], np.linspace(1, 0, 40), 1 - np.linspace(0, 1, 40) ** 2])
def test_a_curve_without_a_knee_is_kept_whole(scores):
    assert find_knee(np.array(scores, dtype=float)) == len(scores)


@pytest.mark.parametrize("seed", range(5))
def test_the_knee_ignores_scale_and_shift(seed):
    scores = np.sort(np.random.default_rng(seed).exponential(size=200))[::-1]
    assert 0 < find_knee(scores) == find_knee(7 * scores + 3) < 200


@pytest.mark.parametrize(("count", "total"), [(0, 10), (3, 10), (10, 10), (81, 263)])
def test_wilson_intervals(count, total):
    expected, found = binomtest(count, total).proportion_ci(method="wilson"), compute_share(count, total)
    assert (found.low, found.high) == pytest.approx((expected.low, expected.high))


def test_the_exact_test_on_fishers_tea_experiment():
    assert compute_fisher_p_value(4, 4, 4, 8) == pytest.approx(1 / 70)
    assert compute_fisher_p_value(3, 4, 4, 8) == pytest.approx(17 / 70)


@pytest.mark.parametrize("total", [2, 9, 300, 100_000])
def test_the_exact_test_matches_scipy_on_random_tables(total):
    rng = np.random.default_rng(total)
    size, matches = rng.integers(0, total + 1, (2, 100))
    inside = rng.integers(np.maximum(0, size + matches - total), np.minimum(size, matches) + 1)
    expected = hypergeom.sf(inside - 1, total, matches, size)
    np.testing.assert_allclose(compute_fisher_p_value(inside, size, matches, total), expected, rtol=1e-6, atol=1e-9)


def test_z_and_effect():
    assert compute_z_scores(60, 100, 100, 200) == pytest.approx(0.2 / np.sqrt(0.25 * 0.02))
    assert make_table(50, 50, 0, 70).effect_size == pytest.approx(1)
    assert make_table(25, 50, 0, 70).effect_size == pytest.approx(0.5)


def test_a_significant_but_small_difference_is_rejected():
    assert make_table(55_000, 100_000, 45_000, 100_000).p_value < 1e-100
    assert not make_table(55_000, 100_000, 45_000, 100_000).is_significant(1)
    assert make_table(80, 100, 20, 100).is_significant(1000)


def test_shuffled_labels_are_rarely_significant():
    rng = np.random.default_rng(0)
    matches = sparse.csc_array(rng.random((200, 400)) < rng.uniform(0.02, 0.5, 400))
    alarms = uncorrected = 0
    for _ in range(100):
        counts = LabelCounts(rng.integers(3, size=200), np.ones(200, dtype=bool), 3)
        tables = counts.tabulate_matches(matches)
        alarms += tables.is_significant(counts.count_tests(matches)).any()
        uncorrected += tables.is_significant(1).any()
    assert alarms <= 5
    assert uncorrected > 90


def test_evidence_in_full():
    strong, marginal = (
        summarize_evidence(t, 1e-6, 100, 0) for t in (make_table(90, 100, 5, 100), make_table(12, 100, 0, 100))
    )
    assert (strong.inside.value, strong.outside.value, strong.counterexamples) == (0.9, 0.05, 5)
    assert strong.p_value == pytest.approx(1e-4)
    assert strong.stability == 1
    assert 0.4 < marginal.stability < 0.8


def test_detectable_is_the_minimum_frequency_that_would_pass():
    # With 20 rows a class, 5 carriers give p = 0.024 and 4 give 0.053.
    assert LabelCounts(np.arange(40) % 2, np.ones(40, dtype=bool), 2).compute_detectable_share(0, 1) == 0.25
    assert LabelCounts(np.arange(4) % 2, np.ones(4, dtype=bool), 2).compute_detectable_share(0, 1) is None


def test_a_cue_is_confounded_only_where_the_data_can_separate_the_two():
    rng = np.random.default_rng(0)
    in_class = np.arange(1000) < 500
    cause, independent = (rng.random(1000) < np.where(in_class, 0.8, 0.2) for _ in range(2))
    effect = cause & (rng.random(1000) < 0.7)

    def among(cue, rows):
        return make_table(
            (cue & rows & in_class).sum(),
            (rows & in_class).sum(),
            (cue & rows & ~in_class).sum(),
            (rows & ~in_class).sum(),
        )

    assert is_confounded(among(effect, cause | True), among(effect, cause))
    assert not is_confounded(among(independent, cause | True), among(independent, cause))
    assert not is_confounded(among(independent, cause | True), among(independent, in_class))
