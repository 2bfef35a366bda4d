"""The gate's decision, from rows alone. `evaluate` runs the QC commands and checks the files."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from fleet.analysis.gate.p0 import P0_LEVEL, examine_p0
from fleet.analysis.gate.pairing import (
    REWARD,
    TIMEOUTS,
    Incomparable,
    Pair,
    PairNames,
    difference,
    pair_agents,
    pair_runs,
    pool_replicas,
    suite_key,
)
from fleet.analysis.gate.regressions import find_regressions
from fleet.analysis.gate.rules import (
    Grounds,
    describe_gain,
    is_gain,
    one_sided,
    weigh_cost,
    weigh_coverage,
    weigh_gain,
    weigh_release_checks,
    weigh_speed,
)
from fleet.analysis.gate.variables import changes
from fleet.analysis.gate.verdict import Decision, PartResult, QcResult, Side, Verdict
from fleet.analysis.scores import Scores
from fleet.analysis.statistics import ALPHA, Paired
from fleet.analysis.wording import counted, points, some
from fleet.results.stats import mean
from fleet.results.stored import Run


@dataclass(frozen=True)
class ExternalChecks:
    """What the decision needs besides the rows."""

    qc: Sequence[QcResult] = ()
    altered: Sequence[str] = ()
    risks: Sequence[str] = ()
    max_cost_per_pass: float | None = None


class GateInput:
    """The two sides' runs, with their suites and agents paired."""

    def __init__(self, baseline: Sequence[Run], candidate: Sequence[Run]) -> None:
        self.runs = {"baseline": baseline, "candidate": candidate}
        self.pairs: list[Pair] = []
        self.blocked: list[str] = []
        self.suites: dict[str, Run] = {}
        """The baseline's run of each suite, by the name that the verdict uses for the suite."""
        try:
            suites = pair_runs(baseline, candidate)
        except Incomparable as reason:
            suites, self.blocked = [], [str(reason)]
        for name, before, after in suites:
            self.suites[name] = before
            try:
                self.pairs += pair_agents(before, after, name)
            except Incomparable as reason:
                self.blocked.append(str(reason))
        if self.blocked:
            self.pairs = []
        self.changes, self.moves = changes(self.pairs)
        if len(self.changes) > 1:
            self.blocked.append(
                f"{len(self.changes)} variables changed: {some([c.variable for c in self.changes], 10)}. "
                "A difference could be due to any of them. Change one at a time."
            )

    def decide(self, checks: ExternalChecks, rechecks: Sequence[tuple[Run, Run]] = ()) -> Verdict:
        """`rechecks` holds a baseline and a candidate run for each suite whose disputed P0 cases were asked again."""
        if not self.pairs:
            return Verdict(decision="blocked", reasons=tuple(self.blocked))
        found = Grounds()
        replicas = pool_replicas(self.pairs)
        reward = difference([pair for pair in self.pairs if pair.checks_content], REWARD)
        timeouts = difference(self.pairs, TIMEOUTS)
        p0 = examine_p0(replicas, pool_replicas(list(self._pair_rechecks(rechecks, found))))
        level = ALPHA - P0_LEVEL if p0.any_varies else ALPHA
        regressions = find_regressions(self.pairs, replicas, reward, timeouts, level)
        before, after = self._side("baseline"), self._side("candidate")
        parts = self._parts()

        found.reasons["blocked"] += self.blocked
        found.reasons["needs-review"] += [*self._gaps(), *checks.altered]
        found.reasons["revert"] += [*p0.proven, *regressions.proven]
        found.reasons["hold"] += [*p0.suspected, *regressions.suspected]
        found.risks += p0.rechecked
        cases_needed = None if found.reasons["revert"] else weigh_gain(reward, found)
        qc_broken = weigh_release_checks(checks.qc, p0, found)
        weigh_coverage(self.pairs, found)
        weigh_cost(replicas, before, after, checks.max_cost_per_pass, found)
        weigh_speed(self.pairs, before, after, found)

        decision: Decision = next((decision for decision, reasons in found.reasons.items() if reasons), "promote")
        reasons = found.reasons.get(decision, [])
        if decision in ("promote", "promote-with-monitoring"):
            reasons = [f"{describe_gain(reward)}.", *(reasons or ["Every P0 case and QC command held."])]
        elif decision in ("revert", "hold") and is_gain(reward):
            reasons = [*reasons, f"{describe_gain(reward)}, but that does not outweigh the above."]
        elif decision == "needs-review":
            found.risks += found.reasons["revert"]
        decided = decision not in ("blocked", "needs-review")
        return Verdict(
            decision=decision,
            reasons=tuple(reasons),
            remaining_risk=(*found.risks, *(self._risks(reward, parts, decision) if decided else ()), *checks.risks),
            mean_reward_delta=reward.mean if reward.cases else None,
            confidence_interval=reward.interval if reward.cases else None,
            p_value=one_sided(reward) if reward.cases else None,
            timeout_rate_delta=timeouts.mean if timeouts.cases else None,
            evidence_completeness_delta=after.evidence_completeness - before.evidence_completeness,
            p0_qc_gate_regression_count=p0.broken + qc_broken,
            disputed_p0_cases=tuple(p0.disputed),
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

    def _pair_rechecks(self, rechecks: Sequence[tuple[Run, Run]], found: Grounds) -> Iterator[Pair]:
        """A recheck counts only if it is complete, and asked the same suite under the same verifier."""
        names = {(*suite_key(run), run.summary.verifier): name for name, run in self.suites.items()}
        for before, after in rechecks:
            name = names.get((*suite_key(before), before.summary.verifier))
            if any(run.summary.status != "complete" for run in (before, after)):
                found.reasons["needs-review"].append(f"The recheck of {before.summary.suite}'s P0 cases is incomplete.")
            elif name is None:
                found.risks.append(f"The recheck in {before.folder} was graded by other rules, so it was not used.")
            else:
                try:
                    yield from pair_agents(before, after, name)
                except Incomparable as reason:
                    found.risks.append(f"The recheck of {name} was not used. {reason}")

    def _agents(self, side: str) -> list[Scores]:
        return [getattr(pair, side) for pair in self.pairs]

    def _side(self, side: str) -> Side:
        agents = self._agents(side)
        cases = [case for agent in agents for case in agent.cases.values()]
        rewards = (REWARD(c) for p in self.pairs if p.checks_content for c in getattr(p, side).cases.values())
        passed, timed = sum(agent.stats.passed for agent in agents), sum(case.timed for case in cases)
        priced = all(agent.cost_usd is not None for agent in agents)
        return Side(
            runs=tuple(run.summary.run_id for run in self.runs[side]),
            agents=tuple(dict.fromkeys(host.agent for agent in agents for host in agent.hosts)),
            mean_reward=mean(rewards),
            timeout_rate=mean(map(TIMEOUTS, cases)),
            evidence_completeness=sum(a.evidenced for a in agents) / (sum(a.stats.rows for a in agents) or 1),
            cost_per_pass=sum(agent.known_cost_usd for agent in agents) / passed if priced and passed else None,
            mean_wall_s=sum(case.wall_s for case in cases) / timed if timed else None,
        )

    def _parts(self) -> tuple[PartResult, ...]:
        """The difference for each agent and suite, if there is more than one."""
        if len(self.pairs) == 1:
            return ()
        names = PairNames(self.pairs)
        return tuple(
            PartResult(
                name=names.of(pair),
                mean_reward_delta=test.mean,
                confidence_interval=test.interval,
                p_value=one_sided(test),
                cases_better=test.gains,
                cases_worse=test.losses,
            )
            for pair in self.pairs
            if pair.checks_content and (test := difference([pair], REWARD)).cases
        )

    def _gaps(self) -> Iterator[str]:
        """What is missing from either side's rows."""
        whole = True
        for side, runs in self.runs.items():
            agents = self._agents(side)
            errors = sum(agent.stats.errors for agent in agents)
            unfinished = [str(run.folder) for run in runs if run.summary.status != "complete"]
            if lacking := sum(agent.stats.rows - agent.evidenced for agent in agents) - errors:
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

    def _risks(self, reward: Paired, parts: Sequence[PartResult], decision: Decision) -> Iterator[str]:
        if not self.changes:
            yield "Nothing that fleet records differs between the sides. If you changed something, fleet cannot see it."
        for move in self.moves:
            yield f"The {move.variable} differs too, and was not counted as a variable."
        if any(old.attempts != new.attempts for pair in self.pairs for _, old, new in pair.cases()):
            yield "One side made more attempts at each case. The test used only as many as the other side made."
        if decision == "revert" or not reward.cases:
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
