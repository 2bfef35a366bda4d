import random
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from fleet.analysis.statistics import PassCounts, fisher_lower, holm, paired, pass_all_k, pass_at_k, shared_level
from fleet.results.measures import wilson


def permutation_p(differences, alternative, resamples=np.inf):
    return stats.permutation_test(
        (np.array(differences),),
        np.mean,
        permutation_type="samples",
        alternative=alternative,
        n_resamples=resamples,
        vectorized=True,
        rng=1,
    ).pvalue


@pytest.mark.parametrize(("gains", "losses"), [(5, 0), (4, 0), (0, 7), (10, 3), (9, 9), (130, 101), (5200, 5000)])
def test_pass_or_fail_is_exact_mcnemar(gains, losses):
    test = paired([1.0] * gains + [-1.0] * losses + [0.0] * 11)
    for ours, alternative in ((test.p_higher, "greater"), (test.p_lower, "less"), (test.p_two_sided, "two-sided")):
        assert ours == pytest.approx(stats.binomtest(gains, gains + losses, alternative=alternative).pvalue)


@pytest.mark.parametrize("seed", range(12))
def test_means_of_repeats_match_scipys_exact_permutation_test(seed):
    rng = random.Random(seed)
    repeats = rng.choice((2, 3, 10))
    differences = [rng.randint(0, repeats) / repeats - rng.randint(0, repeats) / repeats for _ in range(11)]
    test = paired(differences)
    whole = [round(difference * repeats) for difference in differences]
    assert test.p_higher == pytest.approx(permutation_p(whole, "greater"))
    assert test.p_lower == pytest.approx(permutation_p(whole, "less"))


@pytest.mark.parametrize("cases", [10, 40, 130, 200, 600])
@pytest.mark.parametrize("kind", ["graded", "repeats", "a few large among many small"])
def test_larger_samples_match_scipys_sampled_permutation_test(cases, kind):
    rng = random.Random(cases)
    differences = {
        "graded": [rng.gauss(0.4 / cases**0.5, 0.3) for _ in range(cases)],
        "repeats": [(rng.randint(-4, 4) + (rng.random() < 4 / cases**0.5)) / 10 for _ in range(cases)],
        "a few large among many small": [1.0] * 4 + [rng.gauss(0, 0.003) for _ in range(cases - 4)],
    }[kind]
    expected = permutation_p(differences, "greater", 10_000)
    assert paired(differences).p_higher == pytest.approx(expected, abs=0.004 + 4 * (expected / 10_000) ** 0.5)


def test_no_sign_pattern_is_called_significant_more_often_than_its_level():
    sizes = [0.11, 0.5, 0.5, 1 / 3, 0.97, 0.02, 0.6]
    p_values = [
        paired(sign * size for sign, size in zip(signs, sizes, strict=True)).p_higher
        for signs in product((1, -1), repeat=len(sizes))
    ]
    assert 0.03 < sum(p < 0.05 for p in p_values) / len(p_values) <= 0.05


def flips(gains, losses, cases):
    return paired([1.0] * gains + [-1.0] * losses + [0.0] * (cases - gains - losses))


@pytest.mark.parametrize("cases", [1, 2, 5, 10, 20, 40, 80])
def test_the_interval_of_a_difference_covers_95_percent_on_pass_or_fail_data(cases):
    """Exactly, over every outcome, for a grid of true chances of a gain and of a loss."""
    outcomes = np.array([(g, k, cases - g - k) for g in range(cases + 1) for k in range(cases + 1 - g)])
    low, high = np.array([flips(gains, losses, cases).interval for gains, losses, _ in outcomes.tolist()]).T
    for gain, loss in product((0, 0.01, 0.03, 0.07, 0.12, 0.2, 0.33, 0.5, 0.62, 0.9), repeat=2):
        if gain + loss <= 1:
            chances = stats.multinomial.pmf(outcomes, cases, [gain, loss, 1 - (gain + loss)])
            assert chances[(low <= gain - loss) & (gain - loss <= high)].sum() >= 0.95, (gain, loss)


@pytest.mark.parametrize("cases", [5, 20, 100])
@pytest.mark.parametrize("kind", ["graded", "repeats", "small gains and a rare collapse"])
def test_the_interval_of_a_difference_covers_95_percent_on_other_data(cases, kind):
    rng, shape = np.random.default_rng(cases), (400, cases)
    samples, truth = {
        "graded": (rng.beta(3, 1, shape) - rng.random(shape), 0.25),
        "repeats": ((rng.binomial(3, 0.95, shape) - rng.binomial(3, 0.85, shape)) / 3, 0.1),
        "small gains and a rare collapse": (np.where(rng.random(shape) < 0.04, -1, rng.random(shape) / 10), 0.008),
    }[kind]
    intervals = [paired(sample).interval for sample in samples.tolist()]
    assert np.mean([low <= truth <= high for low, high in intervals]) >= 0.95


def test_with_many_cases_the_interval_is_hardly_wider_than_students():
    differences = np.random.default_rng(0).uniform(-0.5, 0.7, 2000)
    students = stats.ttest_1samp(differences, 0).confidence_interval()
    assert paired(differences.tolist()).interval == pytest.approx(tuple(students), abs=0.001)


@pytest.mark.parametrize(("gains", "losses", "cases"), [(0, 0, 20), (20, 0, 20), (6, 0, 40), (9, 4, 30)])
def test_the_interval_is_close_to_gaffkes_sampled_one(gains, losses, cases):
    values = [1.0] * gains + [-1.0] * losses + [0.0] * (cases - gains - losses)
    weights = np.random.default_rng(0).dirichlet([1] * (cases + 1), 40_000)
    sampled = np.quantile(weights @ [*values, -1], 0.025), np.quantile(weights @ [*values, 1], 0.975)
    assert paired(values).interval == pytest.approx(sampled, abs=0.02)


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.floats(-1, 1) | st.sampled_from([-1.0, 0.0, 1.0]), max_size=30))
def test_an_interval_holds_its_mean_and_is_mirrored_when_the_sides_swap(differences):
    test, swapped = paired(differences), paired(-value for value in differences)
    low, high = test.interval
    assert -1 <= low <= test.mean <= high <= 1 and low < high
    assert swapped.interval == pytest.approx((-high, -low))
    assert 0 < test.detectable() <= test.detectable(0.001) <= 1


def power(cases, gap, differing, level):
    """Of the exact test, when a share `differing` of the cases flip and `gap` more of them flip up than down."""
    flipped = np.arange(cases + 1)
    found = stats.binom.sf(stats.binom.isf(level - 1e-12, flipped, 0.5), flipped, min(1, (1 + gap / differing) / 2))
    return stats.binom.pmf(flipped, cases, differing) @ found


@pytest.mark.parametrize("cases", [10, 20, 40, 100, 500])
@pytest.mark.parametrize("level", [0.05, 0.025, 0.0025])
@pytest.mark.parametrize("noise", [0, 0.1, 0.3, 1])
def test_the_detectable_gap_is_found_four_times_in_five_and_a_much_smaller_one_is_not(cases, level, noise):
    seen = flips(int(cases * noise / 2), int(cases * noise / 2), cases)
    gap = seen.detectable(level)
    assert power(cases, gap, min(1, seen.mean_square + gap), level) >= 0.8
    assert power(cases, 0.65 * gap, min(1, seen.mean_square + 0.65 * gap), level) < 0.8


@pytest.mark.parametrize(("passes", "cases"), [(0, 20), (19, 20), (20, 20), (61, 100)])
def test_wilson(passes, cases):
    expected = stats.binomtest(passes, cases).proportion_ci(method="wilson")
    assert wilson(passes / cases, cases) == pytest.approx(tuple(expected))


@pytest.mark.parametrize(("now", "before"), [((0, 3), (3, 3)), ((4, 10), (10, 10)), ((7, 9), (2, 4)), ((0, 1), (0, 1))])
def test_fisher(now, before):
    table = [[passes, attempts - passes] for passes, attempts in (now, before)]
    p_value, _ = fisher_lower([PassCounts(*before, *now)])
    assert p_value == pytest.approx(stats.fisher_exact(table, alternative="less").pvalue)


@pytest.mark.parametrize(("gains", "losses"), [(0, 6), (2, 9), (450, 520)])
def test_fisher_over_cases_with_one_attempt_each_is_the_sign_test(gains, losses):
    p_value, least = fisher_lower([PassCounts(0, 1, 1, 1)] * gains + [PassCounts(1, 1, 0, 1)] * losses)
    assert p_value == pytest.approx(stats.binom.cdf(gains, gains + losses, 0.5), rel=0.01)
    assert least == 0.5 ** (gains + losses)


def test_holm():
    assert holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])


def test_tests_that_could_never_be_significant_take_no_share():
    assert shared_level([1e-9, 0.5, 1, 1], 0.05) == 0.05
    assert shared_level([1e-9, 1e-9, 0.5], 0.05) == 0.025


def test_pass_at_k_and_pass_all_k():
    assert (pass_at_k(5, 2, 2), pass_all_k(5, 2, 2)) == pytest.approx((0.7, 0.1))


def test_ten_points_at_a_fifth_disagreeing_needs_over_a_hundred_cases():
    assert paired([1.0] * 3 + [-1.0] + [0.0] * 16).cases_to_show(0.1) == 145
    assert power(145, 0.1, 0.2, 0.05) > 0.8 > power(124, 0.1, 0.2, 0.05)
