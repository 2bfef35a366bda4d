"""The gate's rules. They read nothing from disk and run nothing; `fleet.analysis.gate` gathers what they need."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from fleet.analysis.pairing import REWARD, TIMEOUTS, Incomparable, Pair, difference, pair_agents, pool_twins
from fleet.analysis.regressions import Labels, Regressions, find_regressions
from fleet.analysis.scores import CaseScore, Scores, mean
from fleet.analysis.statistics import ALPHA, Paired
from fleet.analysis.variables import PLACES, changes
from fleet.analysis.verdict import Decision, Part, QcResult, Side, Verdict
from fleet.analysis.wording import counted, p_is, points, some
from fleet.results.stored import Run

WORTHWHILE = 0.02
TOLERATED = 1.10
_NOTICEABLE_S = 0.01


@dataclass(frozen=True)
class Checks:
    """What was found outside the rows."""

    qc: Sequence[QcResult] = ()
    altered: Sequence[str] = ()
    risks: Sequence[str] = ()
    max_cost_per_pass: float | None = None


@dataclass
class _Findings:
    """The reasons for each decision. The first decision that has any is taken."""

    reasons: dict[Decision, list[str]] = field(
        default_factory=lambda: {
            decision: [] for decision in ("blocked", "needs-review", "revert", "hold", "promote-with-monitoring")
        }
    )
    risks: list[str] = field(default_factory=list)


class Contest:
    """Two sides, paired: one run of each for every suite."""

    def __init__(self, baseline: Sequence[Run], candidate: Sequence[Run]) -> None:
        self.runs = {"baseline": baseline, "candidate": candidate}
        self.pairs: list[Pair] = []
        self.blocked: list[str] = []
        names = [run.summary.suite for run in baseline]
        for place, (before, after, name) in enumerate(zip(baseline, candidate, names, strict=True), 1):
            try:
                self.pairs += pair_agents(before, after, name if names.count(name) == 1 else f"{name} #{place}")
            except Incomparable as reason:
                self.blocked.append(str(reason))
        if self.blocked:
            self.pairs = []
        self.changes, self.places = changes(self.pairs)
        if len(self.changes) > 1:
            self.blocked.append(
                f"{len(self.changes)} variables changed: {some([c.variable for c in self.changes], 10)}. "
                "No difference could be put down to one of them. Change one at a time."
            )

    def decide(self, checks: Checks) -> Verdict:
        if not self.pairs:
            return Verdict(decision="blocked", reasons=tuple(self.blocked))
        twins = pool_twins(self.pairs)
        reward, timeouts = difference(self.pairs, REWARD), difference(self.pairs, TIMEOUTS)
        unchanged = all(change.variable in PLACES for change in self.changes)
        regressions = find_regressions(self.pairs, twins, reward, timeouts, unchanged)
        before, after = self._side("baseline"), self._side("candidate")
        parts = self._parts()

        found = _Findings()
        found.reasons["blocked"] += self.blocked
        found.reasons["needs-review"] += [*self._gaps(), *checks.altered]
        found.reasons["revert"] += regressions.proven
        found.reasons["hold"] += regressions.suspected
        qc_broken = _weigh_release_checks(checks.qc, regressions, found)
        cases_needed = None if regressions.proven else _weigh_gain(reward, found)
        _weigh_cost(twins, before, after, checks.max_cost_per_pass, found)
        self._weigh_speed(before, after, found)

        decision: Decision = next((decision for decision, reasons in found.reasons.items() if reasons), "promote")
        reasons = found.reasons.get(decision, [])
        if decision in ("promote", "promote-with-monitoring"):
            reasons = [f"{_gain(reward)}.", *(reasons or ["Every P0 case and QC command held."])]
        elif decision in ("revert", "hold") and _is_gain(reward):
            reasons = [*reasons, f"{_gain(reward)}, but that does not outweigh the above."]
        elif decision == "needs-review":
            found.risks += found.reasons["revert"]
        decided = decision not in ("blocked", "needs-review")
        return Verdict(
            decision=decision,
            reasons=tuple(reasons),
            remaining_risk=(*found.risks, *(self._risks(reward, parts, decision) if decided else ()), *checks.risks),
            mean_reward_delta=reward.mean if reward.cases else None,
            confidence_interval=reward.interval if reward.cases else None,
            p_value=_p_value(reward) if reward.cases else None,
            timeout_rate_delta=timeouts.mean if reward.cases else None,
            evidence_completeness_delta=after.evidence_completeness - before.evidence_completeness,
            p0_qc_gate_regression_count=regressions.p0_broken + qc_broken,
            cost_per_pass_delta=None
            if before.cost_per_pass is None or after.cost_per_pass is None
            else after.cost_per_pass - before.cost_per_pass,
            changed_variables=tuple(change.variable for change in self.changes),
            changes=tuple(self.changes),
            cases=reward.cases,
            cases_better=reward.gains,
            cases_worse=reward.losses,
            cases_needed=cases_needed if decision == "hold" else None,
            baseline=before,
            candidate=after,
            parts=parts,
            qc=tuple(checks.qc),
        )

    def _agents(self, side: str) -> list[Scores]:
        return [getattr(pair, side) for pair in self.pairs]

    def _side(self, side: str) -> Side:
        agents = self._agents(side)
        cases = [case for agent in agents for case in agent.cases.values()]
        passed, timed = sum(agent.passed for agent in agents), sum(case.timed for case in cases)
        priced = all(agent.cost_usd is not None for agent in agents)
        return Side(
            runs=tuple(run.summary.run_id for run in self.runs[side]),
            agents=tuple(dict.fromkeys(host.agent for agent in agents for host in agent.hosts)),
            mean_reward=mean(map(REWARD, cases)),
            timeout_rate=mean(map(TIMEOUTS, cases)),
            evidence_completeness=sum(a.evidenced for a in agents) / (sum(a.rows for a in agents) or 1),
            cost_per_pass=sum(agent.known_cost_usd for agent in agents) / passed if priced and passed else None,
            mean_wall_s=sum(case.wall_s for case in cases) / timed if timed else None,
        )

    def _parts(self) -> tuple[Part, ...]:
        labels = Labels(self.pairs)
        return tuple(
            Part(
                name=labels.of(pair),
                mean_reward_delta=test.mean,
                confidence_interval=test.interval,
                p_value=_p_value(test),
                cases_better=test.gains,
                cases_worse=test.losses,
            )
            for pair in (self.pairs if len(self.pairs) > 1 else ())
            if (test := difference([pair], REWARD)).cases
        )

    def _gaps(self) -> Iterator[str]:
        whole = True
        for side, runs in self.runs.items():
            agents = self._agents(side)
            errors = sum(agent.errors for agent in agents)
            unfinished = [str(run.folder) for run in runs if run.summary.status != "complete"]
            if lacking := sum(agent.rows - agent.evidenced for agent in agents) - errors:
                yield f"The {side} lacks required evidence for {counted(lacking, 'attempt')}."
            if errors or (not lacking and (unfinished or not all(agent.complete for agent in agents))):
                whole = False
                yield (
                    f"The {side} is incomplete: {counted(errors, 'attempt')} never graded. "
                    f"Finish it with: fleet resume {(unfinished or [str(runs[0].folder)])[0]}"
                )
        odd = {case for pair in self.pairs for case in pair.baseline.cases.keys() ^ pair.candidate.cases.keys()}
        if whole and odd:
            yield f"Only one side has rows for {some(sorted(odd))}."

    def _weigh_speed(self, before: Side, after: Side, found: _Findings) -> None:
        old, new = ([run.summary.concurrency for run in runs] for runs in self.runs.values())
        if old != new:
            found.risks.append(
                f"Speed was not compared: the sides ran under different concurrency ({max(old)} and {max(new)})."
            )
        elif (
            before.mean_wall_s
            and after.mean_wall_s
            and after.mean_wall_s > max(TOLERATED * before.mean_wall_s, before.mean_wall_s + _NOTICEABLE_S)
        ):
            slower = f"An attempt takes {after.mean_wall_s:.3g} s, up from {before.mean_wall_s:.3g} s"
            if difference(self.pairs, _mean_wall).p_higher < ALPHA:
                found.reasons["promote-with-monitoring"].append(f"{slower}: over 10% slower.")
            else:
                found.risks.append(f"{slower}, but a few slow attempts may account for that.")

    def _risks(self, reward: Paired, parts: Sequence[Part], decision: Decision) -> Iterator[str]:
        if not self.changes:
            yield "Nothing that fleet records differs between the sides. If you changed something, it is out of sight."
        for place in self.places:
            yield f"The {place.variable} differs too, and was not counted as a variable."
        if any(old.attempts != new.attempts for pair in self.pairs for _, old, new in pair.cases()):
            yield "One side made more attempts at each case. The test used only as many as the other side made."
        if decision == "revert":
            return
        low, high = reward.interval
        if low < 0:
            yield f"A true loss of up to {points(low)} has not been ruled out."
        else:
            yield f"The true gain is probably between {100 * low:.1f} and {points(high)}, on cases like these."
        if reward.losses and decision != "hold":
            yield f"{counted(reward.losses, 'case')} got worse. `fleet compare` lists them."
        if worse := [f"{part.name} ({points(part.mean_reward_delta)})" for part in parts if part.mean_reward_delta < 0]:
            yield f"Lower reward, though not proven so: {some(worse)}."


def _mean_wall(case: CaseScore) -> float | None:
    return case.wall_s / case.timed if case.timed else None


def _p_value(test: Paired) -> float:
    return test.p_lower if test.mean < 0 else test.p_higher


def _is_gain(reward: Paired) -> bool:
    return reward.p_higher < ALPHA and round(reward.mean, 9) >= WORTHWHILE


def _gain(reward: Paired) -> str:
    return (
        f"Mean reward rose by {points(reward.mean)}: {counted(reward.gains, 'case')} better, "
        f"{reward.losses:,} worse ({p_is(reward.p_higher)})"
    )


def _weigh_gain(reward: Paired, found: _Findings) -> int | None:
    """Holds a change that is no clear gain, and gives the number of cases that would tell."""
    hold = found.reasons["hold"]
    if _is_gain(reward) or not reward.cases:
        return None
    if reward.p_higher < ALPHA:
        hold.append(f"{_gain(reward)}. That is real, but under the 2 points that make a change worth keeping.")
        return None
    if not reward.gains + reward.losses:
        hold.append(f"Both sides scored the same on all {counted(reward.cases, 'case')}.")
    elif reward.p_lower >= ALPHA:
        hold.append(
            f"The difference of {100 * reward.mean:+.1f} points cannot be told from noise: "
            f"{counted(reward.gains, 'case')} better, {reward.losses:,} worse ({p_is(_p_value(reward))})."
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


def _weigh_release_checks(qc: Sequence[QcResult], regressions: Regressions, found: _Findings) -> int:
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


def _weigh_cost(twins: Sequence[Pair], before: Side, after: Side, budget: float | None, found: _Findings) -> None:
    labels = Labels(twins)
    for pair in twins if budget is not None else ():
        agent, where = pair.candidate, labels.where(pair)
        if budget is not None and agent.known_cost_usd > budget * agent.passed * (1 + 1e-9):
            spent = (
                f"A pass costs {'at least ' * (agent.cost_usd is None)}${agent.known_cost_usd / agent.passed:.4g}"
                if agent.passed
                else f"${agent.known_cost_usd:.4g} bought no pass"
            )
            found.reasons["revert"].append(f"{spent}{where}, over the budget of ${budget:.4g} a pass.")
        elif agent.cost_usd is None:
            found.reasons["needs-review"].append(
                f"The budget cannot be checked{where}: {agent.rows - agent.priced:,} of {agent.rows:,} attempts have "
                "no price, and unknown is not free. Price the model in LiteLLM, or leave the budget out."
            )
    monitor = found.reasons["promote-with-monitoring"]
    if after.cost_per_pass is None:
        if any(pair.baseline.priced or pair.candidate.priced for pair in twins):
            monitor.append("Not all of the candidate's attempts have a price, so it may be costlier.")
    elif before.cost_per_pass is None:
        if after.cost_per_pass and any(pair.baseline.cost_usd is None for pair in twins):
            monitor.append(f"A pass costs ${after.cost_per_pass:.4g}, and the baseline's cost is unknown.")
    elif after.cost_per_pass > TOLERATED * before.cost_per_pass:
        monitor.append(
            f"A pass costs ${after.cost_per_pass:.4g}, up from ${before.cost_per_pass:.4g}: over 10% costlier."
        )
    if not any(pair.baseline.priced or pair.candidate.priced for pair in twins):
        found.risks.append("Cost was not compared: neither side has prices.")
