"""What the size of the gain, the release checks, cost and speed each say for or against a change."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from fleet.analysis.gate.pairing import Pair, difference
from fleet.analysis.gate.regressions import Labels, Regressions
from fleet.analysis.gate.verdict import Decision, QcResult, Side
from fleet.analysis.scores import CaseScore
from fleet.analysis.statistics import ALPHA, Paired
from fleet.analysis.wording import counted, p_is, points, some

WORTHWHILE = 0.02
TOLERATED = 1.10
_NOTICEABLE_S = 0.01


@dataclass
class Findings:
    """The reasons for each decision. The first decision that has any is taken."""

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
    return reward.p_higher < ALPHA and round(reward.mean, 9) >= WORTHWHILE


def describe_gain(reward: Paired) -> str:
    return (
        f"Mean reward rose by {points(reward.mean)}: {counted(reward.gains, 'case')} better, "
        f"{reward.losses:,} worse ({p_is(reward.p_higher)})"
    )


def weigh_gain(reward: Paired, found: Findings) -> int | None:
    """Holds a change that is no clear gain, and gives the number of cases that would tell."""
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
    effect = max(abs(reward.mean), WORTHWHILE)
    needed = reward.cases_to_show(effect)
    if needed <= reward.cases:
        hold.append("These cases were enough to show a gain worth keeping, so more data is unlikely to change this.")
        return None
    hold.append(
        f"{counted(reward.cases, 'case')} can be relied on to show only a difference of {points(reward.detectable())} "
        f"or more. About {needed:,} in all would show one of {points(effect)}; "
        "more repeats help only where answers vary between attempts."
    )
    return needed


def weigh_release_checks(qc: Sequence[QcResult], regressions: Regressions, found: Findings) -> int:
    """Gives the number of QC commands that broke."""
    failing = [result for result in qc if not result.candidate.passed]
    for result in failing:
        how = result.candidate.problem or f"exit code {result.candidate.exit_code}"
        if result.baseline.passed:
            found.reasons["revert"].append(
                f"QC command `{result.command}` passed on the baseline and now fails: {how}."
            )
        else:
            found.reasons["hold"].append(f"QC command `{result.command}` fails on both sides: {how}. Mend that first.")
    monitor = found.reasons["promote-with-monitoring"]
    if not qc and not regressions.p0_declared:
        monitor.append("No P0 case or QC command was declared, so nothing guards what must never break.")
    if regressions.p0_failing:
        monitor.append(f"These P0 cases do not always pass, on either side: {some(regressions.p0_failing)}.")
    return sum(result.baseline.passed for result in failing)


def weigh_cost(replicas: Sequence[Pair], before: Side, after: Side, budget: float | None, found: Findings) -> None:
    labels = Labels(replicas)
    for pair in replicas if budget is not None else ():
        agent, where = pair.candidate, labels.where(pair)
        if budget is not None and agent.known_cost_usd > budget * agent.stats.passed * (1 + 1e-9):
            spent = (
                f"A pass costs {'at least ' * (agent.cost_usd is None)}${agent.known_cost_usd / agent.stats.passed:.4g}"
                if agent.stats.passed
                else f"${agent.known_cost_usd:.4g} bought no pass"
            )
            found.reasons["revert"].append(f"{spent}{where}, over the budget of ${budget:.4g} a pass.")
        elif agent.cost_usd is None:
            found.reasons["needs-review"].append(
                f"The budget cannot be checked{where}: {agent.stats.rows - agent.priced:,} of {agent.stats.rows:,} "
                "attempts have no price. Price the model in LiteLLM, or leave the budget out."
            )
    monitor = found.reasons["promote-with-monitoring"]
    if after.cost_per_pass is None:
        if any(pair.baseline.priced or pair.candidate.priced for pair in replicas):
            monitor.append("Not all of the candidate's attempts have a price, so it may be costlier.")
    elif before.cost_per_pass is None:
        if after.cost_per_pass and any(pair.baseline.cost_usd is None for pair in replicas):
            monitor.append(f"A pass costs ${after.cost_per_pass:.4g}, and the baseline's cost is unknown.")
    elif after.cost_per_pass > TOLERATED * before.cost_per_pass:
        monitor.append(
            f"A pass costs ${after.cost_per_pass:.4g}, up from ${before.cost_per_pass:.4g}: over 10% costlier."
        )
    if not any(pair.baseline.priced or pair.candidate.priced for pair in replicas):
        found.risks.append("Cost was not compared: neither side has prices.")


def weigh_speed(pairs: Sequence[Pair], before: Side, after: Side, found: Findings) -> None:
    if unlike := next((pair for pair in pairs if pair.baseline.contention != pair.candidate.contention), None):
        found.risks.append(
            "Speed was not compared: the sides ran under different concurrency "
            f"({unlike.baseline.contention}, and {unlike.candidate.contention})."
        )
    elif (
        before.mean_wall_s
        and after.mean_wall_s
        and after.mean_wall_s > max(TOLERATED * before.mean_wall_s, before.mean_wall_s + _NOTICEABLE_S)
    ):
        slower = f"An attempt takes {after.mean_wall_s:.3g} s, up from {before.mean_wall_s:.3g} s"
        if difference(pairs, _mean_wall).p_higher < ALPHA:
            found.reasons["promote-with-monitoring"].append(f"{slower}: over 10% slower.")
        else:
            found.risks.append(f"{slower}, but a few slow attempts may account for that.")
