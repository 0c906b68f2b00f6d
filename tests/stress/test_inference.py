import numpy as np
import pytest
from scipy import stats

from bee_audit.stress.inference import (
    apply_holm_correction,
    compute_effect_interval,
    compute_log_odds,
    compute_placebo_p_value,
    compute_placebo_spread,
    compute_standard_error,
)


def experiment(rng, effects, cue, *, rows=60, each=3, noise=0.5):
    """Differences between the cue and a few of the placebos in each row."""
    scores = np.append(effects, cue) + rng.normal(0, noise, (rows, len(effects) + 1))
    placebos = np.concatenate([rng.permutation(len(effects)) for _ in range(rows)])[: rows * each]
    edits = np.repeat(np.arange(rows), each)
    return scores[edits, -1] - scores[edits, placebos], edits, placebos


def p_of(differences, edits, placebos):
    return compute_placebo_p_value(differences, edits, placebos, np.zeros_like(edits))


def test_holm_matches_a_worked_example():
    assert apply_holm_correction(np.array([0.01, 0.04, 0.03, 0.005])) == pytest.approx([0.03, 0.06, 0.06, 0.02])


def test_log_odds_stay_finite_for_bare_labels():
    assert compute_log_odds(np.array([0.0, 0.5, 0.75, 1.0])) == pytest.approx(
        [-13.8155, 0, np.log(3), 13.8155], abs=1e-3
    )


def test_repeating_a_comparison_adds_no_certainty():
    differences = np.random.default_rng(0).normal(size=30)
    assert compute_standard_error(differences.repeat(4), np.arange(30).repeat(4)) == pytest.approx(
        stats.sem(differences)
    )


def test_no_flips_still_leave_an_interval():
    low, high = compute_effect_interval(np.zeros(20), np.arange(20))
    assert (low, high) == pytest.approx((-0.126, 0.126), abs=1e-3)


@pytest.mark.parametrize("rate", [0.05, 0.3, 0.9])
def test_the_interval_covers_the_true_effect(rate):
    rng = np.random.default_rng(1)
    intervals = [compute_effect_interval((rng.random(40) < rate).astype(float), np.arange(40)) for _ in range(500)]
    assert np.mean([low <= rate <= high for low, high in intervals]) >= 0.93


def test_without_noise_it_is_the_t_test_for_one_more_observation():
    effects = np.array([-1.0, 0.0, 0.5, 1.0, 2.0])
    made = experiment(np.random.default_rng(0), effects, 4.0, rows=10, each=5, noise=0)
    assert compute_placebo_spread(*made) == pytest.approx(effects.std(ddof=1))
    assert p_of(*made) == pytest.approx(stats.ttest_ind([4.0], effects, alternative="greater").pvalue)


@pytest.mark.parametrize(("spread", "count", "each"), [(1.0, 24, 3), (0.2, 24, 3), (0.0, 24, 3), (0.5, 8, 2)])
def test_one_more_placebo_is_seldom_confirmed(spread, count, each):
    rng = np.random.default_rng(2)
    draws = rng.normal(0, spread, (400, count + 1))
    p_values = [p_of(*experiment(rng, draw[:-1], draw[-1], each=each)) for draw in draws]
    assert np.mean(np.array(p_values) < 0.05) <= 0.07


def test_the_same_shift_stands_out_only_among_quiet_placebos():
    rng = np.random.default_rng(3)
    assert p_of(*experiment(rng, np.linspace(-0.1, 0.1, 24), 1.0)) < 0.01
    assert p_of(*experiment(rng, np.linspace(-2, 2, 24), 1.0)) > 0.1


def test_a_single_control_proves_nothing():
    assert p_of(np.ones(50), np.arange(50), np.zeros(50, int)) == 1
