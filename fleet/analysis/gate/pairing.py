"""Which agent of the candidate is measured against which of the baseline."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter

from fleet.analysis.scores import CaseScore, Scores, pool, score
from fleet.analysis.statistics import Paired, paired
from fleet.analysis.wording import some
from fleet.results.config import Settings
from fleet.results.stored import Run

REWARD = attrgetter("mean_reward")
TIMEOUTS = attrgetter("timeout_rate")


@dataclass(frozen=True, eq=False)
class Pair:
    suite: str
    baseline: Scores
    candidate: Scores
    settings: tuple[Settings, Settings] = field(default_factory=lambda: (Settings(), Settings()))

    @property
    def name(self) -> str:
        before, after = self.baseline.name, self.candidate.name
        return after if before == after else f"{after} (against {before})"

    def cases(self) -> Iterator[tuple[str, CaseScore, CaseScore]]:
        """The cases that were graded on both sides."""
        after = self.candidate.cases
        return ((name, before, after[name]) for name, before in self.baseline.cases.items() if name in after)


class Incomparable(Exception):
    """The two runs cannot be paired. The message says why, and what to do."""


def pair_agents(baseline: Run, candidate: Run, suite: str) -> list[Pair]:
    old, new = baseline.summary, candidate.summary
    if old.suite_sha256 != new.suite_sha256:
        raise Incomparable(
            f"The suites differ: {old.suite} ({old.suite_sha256[:12]}) and {new.suite} ({new.suite_sha256[:12]}). "
            "Run both sides on the same cases."
        )
    if old.verifier != new.verifier:
        raise Incomparable(
            f"The verifiers differ: {old.verifier} and {new.verifier}. Grade both sides alike, with `fleet regrade`."
        )
    before, after = score(baseline), score(candidate)
    matched: list[tuple[Scores, Scores]] = []
    if len(before) == len(after):
        for key in _KEYS:
            _match(before, after, key, matched)
    if before or after:
        # Hosts that share a profile are repeats of one agent, so their names and their number need not agree.
        before, after = _by_profile(before), _by_profile(after)
        for key in _KEYS:
            _match(before, after, key, matched)
    if before or after or not matched:
        left = [f"the baseline's {a.name}" for a in before] + [f"the candidate's {a.name}" for a in after]
        raise Incomparable(f"No counterpart was found for {some(left)}. Name one agent for each side, as RUN@AGENT.")
    return [Pair(suite, one, other, (old.settings, new.settings)) for one, other in matched]


def identity(agent: Scores) -> Hashable:
    """Equal for agents that differ only in their hosts."""
    host = agent.hosts[0]
    return host.profile.model_dump_json(), host.served_model, host.agent_version


_KEYS: tuple[Callable[[Scores], Hashable], ...] = (
    lambda agent: agent.name,
    lambda agent: (agent.hosts[0].host, agent.hosts[0].model),
    lambda agent: agent.hosts[0].profile.model_dump_json(),
    lambda agent: agent.hosts[0].host,
    lambda agent: agent.hosts[0].model,
    lambda agent: "the only one left",
)


def _match(
    before: list[Scores], after: list[Scores], key: Callable[[Scores], Hashable], matched: list[tuple[Scores, Scores]]
) -> None:
    """Move to `matched` the agents whose key belongs to exactly one agent on each side."""
    olds, news = _grouped(before, key), _grouped(after, key)
    for value, old in olds.items():
        if len(old) == len(new := news.get(value, [])) == 1:
            matched.append((old[0], new[0]))
            before[:] = (agent for agent in before if agent is not old[0])
            after[:] = (agent for agent in after if agent is not new[0])


def _grouped(agents: Sequence[Scores], key: Callable[[Scores], Hashable]) -> dict[Hashable, list[Scores]]:
    groups = defaultdict(list)
    for agent in agents:
        groups[key(agent)].append(agent)
    return groups


def _by_profile(agents: Sequence[Scores]) -> list[Scores]:
    return [pool(group) for group in _grouped(agents, identity).values()]


def pool_twins(pairs: Sequence[Pair]) -> list[Pair]:
    """Pairs that differ only in their hosts, as one pair with more attempts."""
    groups = defaultdict(list)
    for pair in pairs:
        groups[pair.suite, identity(pair.baseline), identity(pair.candidate)].append(pair)
    return [
        Pair(one.suite, pool([p.baseline for p in group]), pool([p.candidate for p in group]), one.settings)
        if len(group) > 1
        else one
        for group in groups.values()
        for one in group[:1]
    ]


def difference(pairs: Sequence[Pair], measure: Callable[[CaseScore], float | None]) -> Paired:
    """One difference for each case, averaged over the pairs: more agents are not more cases."""
    by_case, evened = defaultdict(list), defaultdict(list)
    uneven = any(before.attempts != after.attempts for pair in pairs for _, before, after in pair.cases())
    for pair in pairs:
        for name, before, after in pair.cases():
            old, new = measure(before), measure(after)
            if old is not None and new is not None:
                by_case[pair.suite, name].append(new - old)
                if uneven:
                    old, new = measure(before.first(after.attempts)), measure(after.first(before.attempts))
                    evened[pair.suite, name].append((new or 0.0) - (old or 0.0))
    whole = paired(sum(values) / len(values) for values in by_case.values())
    if not uneven:
        return whole
    # Signs are a fair coin only between equal numbers of attempts. Otherwise one lucky attempt that passes a 90% case
    # beats ten honest ones most of the time, and identical agents would look different.
    tested = paired(sum(values) / len(values) for values in evened.values())
    return replace(tested, mean=whole.mean, mean_square=whole.mean_square)
