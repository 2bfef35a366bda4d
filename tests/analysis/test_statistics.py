import random
from itertools import product

import numpy as np
import pytest
from scipy import stats

from fleet.analysis.statistics import fisher_lower, holm, paired, pass_all_k, pass_at_k, shared_level, student_975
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


@pytest.mark.parametrize("freedom", [*range(1, 34), 99, 5000])
def test_students_percentile(freedom):
    assert student_975(freedom) == pytest.approx(stats.t.ppf(0.975, freedom), rel=1e-6)


@pytest.mark.parametrize("cases", [8, 30, 500])
def test_the_interval_of_a_difference_is_the_paired_t_interval(cases):
    rng = random.Random(cases)
    before, after = ([rng.random() for _ in range(cases)] for _ in range(2))
    ours = paired(new - old for old, new in zip(before, after, strict=True)).interval
    assert ours == pytest.approx(tuple(stats.ttest_rel(after, before).confidence_interval()), abs=1e-6)


def test_cases_that_all_agree_do_not_give_an_empty_interval():
    assert paired([0.0] * 20).interval == pytest.approx((-0.139, 0.139), abs=0.001)
    assert paired([1.0] * 20).interval == pytest.approx((0.722, 1), abs=0.001)


@pytest.mark.parametrize(("passes", "cases"), [(0, 20), (19, 20), (20, 20), (61, 100)])
def test_wilson(passes, cases):
    expected = stats.binomtest(passes, cases).proportion_ci(method="wilson")
    assert wilson(passes / cases, cases) == pytest.approx(tuple(expected))


@pytest.mark.parametrize(("now", "before"), [((0, 3), (3, 3)), ((4, 10), (10, 10)), ((7, 9), (2, 4)), ((0, 1), (0, 1))])
def test_fisher(now, before):
    table = [[passes, attempts - passes] for passes, attempts in (now, before)]
    assert fisher_lower(*now, *before) == pytest.approx(stats.fisher_exact(table, alternative="less").pvalue)


def test_holm():
    assert holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])


def test_tests_that_could_never_be_significant_take_no_share():
    assert shared_level([1e-9, 0.5, 1, 1], 0.05) == 0.05
    assert shared_level([1e-9, 1e-9, 0.5], 0.05) == 0.025


def test_pass_at_k_and_pass_all_k():
    assert (pass_at_k(5, 2, 2), pass_all_k(5, 2, 2)) == pytest.approx((0.7, 0.1))


def test_ten_points_at_a_fifth_disagreeing_needs_over_a_hundred_cases():
    assert paired([1.0] * 3 + [-1.0] + [0.0] * 16).cases_to_show(0.1) == 124
