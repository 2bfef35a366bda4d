"""The gate's rules about the size of a gain, QC commands, coverage, cost and speed."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from fleet.analysis.gate.p0 import P0Findings
from fleet.analysis.gate.pairing import Pair, PairNames, difference
from fleet.analysis.gate.verdict import Decision, QcResult, Side
from fleet.analysis.scores import CaseScore
from fleet.analysis.statistics import ALPHA, Paired
from fleet.analysis.wording import counted, p_is, points, some

_SMALLEST_GAIN = 0.02
_TOLERATED_RATIO = 1.10
_NOTICEABLE_S = 0.01


@dataclass
class Grounds:
    """The reasons found for each decision. The gate takes the first decision that has a reason."""

    reasons: dict[Decision, list[str]] = field(
        default_factory=lambda: {
            decision: [] for decision in ("blocked", "needs-review", "revert", "hold", "promote-with-monitoring")
        }
    )
    risks: list[str] = field(default_factory=list)


def _mean_wall(case: CaseScore) -> float | None:
    return case.wall_s / case.timed if case.timed else None


def one_sided(test: Paired) -> float:
    return test.p_lower if test.mean < 0 else test.p_higher


def is_gain(reward: Paired) -> bool:
    return reward.p_higher < ALPHA and round(reward.mean, 9) >= _SMALLEST_GAIN


def describe_gain(reward: Paired) -> str:
    return (
        f"Mean reward rose by {points(reward.mean)}: {counted(reward.gains, 'case')} better, "
        f"{reward.losses:,} worse ({p_is(reward.p_higher)})"
    )


def weigh_gain(reward: Paired, found: Grounds) -> int | None:
    """Hold a change that is not a clear gain. Returns how many cases would be enough to decide, if more would help."""
    hold = found.reasons["hold"]
    if is_gain(reward) or not reward.cases:
        return None
    if reward.p_higher < ALPHA:
        hold.append(f"{describe_gain(reward)}. That is real, but under the 2 points that make a change worth keeping.")
        return None
    if not reward.gains + reward.losses:
        hold.append(f"Both sides scored the same on all {counted(reward.cases, 'case')}.")
    elif reward.p_lower >= ALPHA:
        hold.append(
            f"The difference of {100 * reward.mean:+.1f} points cannot be told from noise: "
            f"{counted(reward.gains, 'case')} better, {reward.losses:,} worse ({p_is(one_sided(reward))})."
        )
    effect = max(abs(reward.mean), _SMALLEST_GAIN)
    needed = reward.cases_to_show(effect)
    if needed <= reward.cases:
        hold.append("These cases were enough to show a gain worth keeping, so more data is unlikely to change this.")
        return None
    least = reward.detectable()
    reach = f"can be relied on to show only a gap of {points(least)} or more" if least < 1 else "cannot be relied on"
    hold.append(
        f"{counted(reward.cases, 'case')} {reach}. About {needed:,} in all would show one of {points(effect)}; "
        "more repeats help only where answers vary between attempts."
    )
    return needed


def weigh_release_checks(qc: Sequence[QcResult], p0: P0Findings, found: Grounds) -> int:
    """Weigh the QC commands, and whether anything guards the release. Returns how many QC commands broke."""
    failing = [result for result in qc if not result.candidate.passed]
    for result in failing:
        how = result.candidate.problem or f"exit code {result.candidate.exit_code}"
        if result.baseline.passed:
            found.reasons["revert"].append(
                f"QC command `{result.command}` passed on the baseline and now fails: {how}."
            )
        else:
            found.reasons["hold"].append(f"QC command `{result.command}` fails on both sides: {how}. Fix that first.")
    monitor = found.reasons["promote-with-monitoring"]
    if not qc and not p0.declared:
        monitor.append("No P0 case or QC command was declared, so nothing checks the behaviour that must never break.")
    if p0.unsteady:
        monitor.append(
            f"These P0 cases did not always pass, though they are not shown to be worse: {some(p0.unsteady)}."
        )
    return sum(result.baseline.passed for result in failing)


def weigh_cost(replicas: Sequence[Pair], before: Side, after: Side, budget: float | None, found: Grounds) -> None:
    if budget is not None:
        _weigh_budget(replicas, budget, found)
    monitor = found.reasons["promote-with-monitoring"]
    if after.cost_per_pass is None:
        if any(pair.baseline.priced or pair.candidate.priced for pair in replicas):
            monitor.append("Not all of the candidate's attempts have a price, so it may be costlier.")
    elif before.cost_per_pass is None:
        if after.cost_per_pass and any(pair.baseline.cost_usd is None for pair in replicas):
            monitor.append(f"A pass costs ${after.cost_per_pass:.4g}, and the baseline's cost is unknown.")
    elif after.cost_per_pass > _TOLERATED_RATIO * before.cost_per_pass:
        monitor.append(
            f"A pass costs ${after.cost_per_pass:.4g}, up from ${before.cost_per_pass:.4g}: over 10% costlier."
        )
    if not any(pair.baseline.priced or pair.candidate.priced for pair in replicas):
        found.risks.append("Cost was not compared: neither side has prices.")


def _weigh_budget(replicas: Sequence[Pair], budget: float, found: Grounds) -> None:
    names = PairNames(replicas)
    for pair in replicas:
        agent, where = pair.candidate, names.where(pair)
        cost, passed = agent.known_cost_usd, agent.stats.passed
        if cost > budget * passed * (1 + 1e-9):
            at_least = "at least " if agent.unpriced else ""
            spent = (
                f"A pass costs {at_least}${cost / passed:.4g}" if passed else f"${cost:.4g} was spent without a pass"
            )
            found.reasons["revert"].append(f"{spent}{where}, over the budget of ${budget:.4g} a pass.")
        elif agent.cost_usd is None:
            found.reasons["needs-review"].append(
                f"The budget cannot be checked{where}: {agent.stats.rows - agent.priced:,} of {agent.stats.rows:,} "
                "attempts have no price. Price the model in LiteLLM, or leave the budget out."
            )


def weigh_coverage(pairs: Sequence[Pair], found: Grounds) -> None:
    """Weigh what the runs did not measure: content that nothing checked, and cases that were not asked."""
    if unchecked := list(dict.fromkeys(pair.suite for pair in pairs if not pair.checks_content)):
        decision: Decision = "promote-with-monitoring" if any(pair.checks_content for pair in pairs) else "hold"
        found.reasons[decision].append(
            f"Nothing checked the content in {some(unchecked)}, so a pass there means only valid output and cannot "
            "show a gain. Run both sides with --stt-model for speech, or --vision-model for images."
        )
    if partial := list(dict.fromkeys(pair.suite for pair in pairs if pair.settings[1].cases is not None)):
        found.reasons["promote-with-monitoring"].append(
            f"Only part of {some(partial)} was run, so the other cases may have broken."
        )


def weigh_speed(pairs: Sequence[Pair], before: Side, after: Side, found: Grounds) -> None:
    if unlike := next((pair for pair in pairs if pair.baseline.contention != pair.candidate.contention), None):
        found.risks.append(
            "Speed was not compared: the sides ran under different concurrency "
            f"({unlike.baseline.contention}, and {unlike.candidate.contention})."
        )
    elif (
        before.mean_wall_s
        and after.mean_wall_s
        and after.mean_wall_s > max(_TOLERATED_RATIO * before.mean_wall_s, before.mean_wall_s + _NOTICEABLE_S)
    ):
        slower = f"An attempt takes {after.mean_wall_s:.3g} s, up from {before.mean_wall_s:.3g} s"
        if difference(pairs, _mean_wall).p_higher < ALPHA:
            found.reasons["promote-with-monitoring"].append(f"{slower}: over 10% slower.")
        else:
            found.risks.append(f"{slower}, but a few slow attempts may account for that.")
