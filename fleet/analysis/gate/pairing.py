"""Matching the candidate's suites and agents with the baseline's, and their differences case by case."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter
from typing import TypeVar

from fleet.analysis.scores import CaseScore, Scores, asked_cases, pool, score
from fleet.analysis.statistics import Paired, paired
from fleet.analysis.wording import counted, some
from fleet.results.config import Settings
from fleet.results.stored import Run

T = TypeVar("T")

REWARD = attrgetter("mean_reward")
TIMEOUTS = attrgetter("timeout_rate")


@dataclass(frozen=True, eq=False)
class Pair:
    """An agent of the baseline and its counterpart in the candidate, on one suite."""

    suite: str
    baseline: Scores
    candidate: Scores
    settings: tuple[Settings, Settings] = field(default_factory=lambda: (Settings(), Settings()))
    checks_content: bool = True
    """False if a pass means only that the output was well formed."""

    @property
    def name(self) -> str:
        before, after = self.baseline.name, self.candidate.name
        return after if before == after else f"{after} (against {before})"

    @property
    def key(self) -> Hashable:
        """Equal for pairs that differ only in their hosts."""
        return self.suite, identity(self.baseline), identity(self.candidate)

    def cases(self) -> Iterator[tuple[str, CaseScore, CaseScore]]:
        """The cases that were graded on both sides."""
        after = self.candidate.cases
        return ((name, before, after[name]) for name, before in self.baseline.cases.items() if name in after)


class PairNames:
    """Names a pair only as fully as is needed to tell it from the others."""

    def __init__(self, pairs: Sequence[Pair]) -> None:
        self.many_suites = len({pair.suite for pair in pairs}) > 1
        self.many_agents = len({pair.name for pair in pairs}) > 1

    def of(self, pair: Pair) -> str:
        if self.many_suites and self.many_agents:
            return f"{pair.name} on {pair.suite}"
        return pair.suite if self.many_suites else pair.name

    def where(self, pair: Pair) -> str:
        return f" for {self.of(pair)}" if self.many_suites or self.many_agents else ""


class Incomparable(Exception):
    """The two runs cannot be paired. The message says why, and what to do."""


def pair_runs(baseline: Sequence[Run], candidate: Sequence[Run]) -> list[tuple[str, Run, Run]]:
    """Each suite's name, with the baseline's run of it and the candidate's."""
    for side, runs in (("baseline", baseline), ("candidate", candidate)):
        for (name, _), count in Counter(map(suite_key, runs)).items():
            if count > 1:
                raise Incomparable(f"The {side} has {count} runs of {name}. Name one command's runs, such as a label.")
    before, after = list(baseline), list(candidate)
    matched: list[tuple[Run, Run]] = []
    # A suite may have been renamed. One that was edited is matched by its name, so that `pair_agents` can say so.
    for key in (suite_key, attrgetter("summary.suite_sha256"), attrgetter("summary.suite")):
        _match(before, after, key, matched)
    if before or after:
        alone = [
            f"only the {side} ran {some([run.summary.suite for run in runs], 10)}"
            for side, runs in (("baseline", before), ("candidate", after))
            if runs
        ]
        raise Incomparable(
            f"The suites differ: {', and '.join(alone)}. Run both sides on the same suites, or name one as LABEL:SUITE."
        )
    names = [old.summary.suite for old, _ in matched]
    return [
        (name if names.count(name) == 1 else f"{name} ({old.summary.suite_sha256[:8]})", old, new)
        for name, (old, new) in zip(names, matched, strict=True)
    ]


def suite_key(run: Run) -> tuple[str, str]:
    return run.summary.suite, run.summary.suite_sha256


def pair_agents(baseline: Run, candidate: Run, suite: str) -> list[Pair]:
    old, new = baseline.summary, candidate.summary
    if old.suite_sha256 != new.suite_sha256:
        raise Incomparable(
            f"The suites differ: {old.suite} ({old.suite_sha256[:12]}) and {new.suite} ({new.suite_sha256[:12]}). "
            "Run both sides on the same cases."
        )
    if asked_cases(baseline) != asked_cases(candidate):
        sizes = [
            "the whole suite" if cases is None else counted(len(cases), "case")
            for cases in (old.settings.cases, new.settings.cases)
        ]
        raise Incomparable(
            f"The sides asked different parts of {suite}: {sizes[0]} and {sizes[1]}. Run both sides on the same cases."
        )
    if old.verifier != new.verifier:
        raise Incomparable(
            f"The verifiers differ: {old.verifier} and {new.verifier}. Grade both sides alike, with `fleet regrade`."
        )
    before, after = score(baseline), score(candidate)
    matched: list[tuple[Scores, Scores]] = []
    if len(before) == len(after):
        for key in _AGENT_KEYS:
            _match(before, after, key, matched)
    if before or after:
        # Hosts that share a profile are repeats of one agent, so their names and their number need not agree.
        before, after = _by_profile(before), _by_profile(after)
        for key in _AGENT_KEYS:
            _match(before, after, key, matched)
    if before or after or not matched:
        left = [f"the baseline's {a.name}" for a in before] + [f"the candidate's {a.name}" for a in after]
        raise Incomparable(f"No counterpart was found for {some(left)}. Name one agent for each side, as RUN@AGENT.")
    checks_content = old.measures == new.measures == "quality"
    return [Pair(suite, one, other, (old.settings, new.settings), checks_content) for one, other in matched]


def identity(agent: Scores) -> Hashable:
    """Equal for agents that differ only in their hosts."""
    host = agent.hosts[0]
    return host.profile.model_dump_json(), host.served_model, host.agent_version


_AGENT_KEYS: tuple[Callable[[Scores], Hashable], ...] = (
    lambda agent: agent.name,
    lambda agent: (agent.hosts[0].host, agent.hosts[0].model),
    lambda agent: agent.hosts[0].profile.model_dump_json(),
    lambda agent: agent.hosts[0].host,
    lambda agent: agent.hosts[0].model,
    lambda agent: "the only one left",
)


def _match(before: list[T], after: list[T], key: Callable[[T], Hashable], matched: list[tuple[T, T]]) -> None:
    """Move to `matched` the items whose key belongs to exactly one item on each side."""
    olds, news = _grouped(before, key), _grouped(after, key)
    for value, old in olds.items():
        if len(old) == len(new := news.get(value, [])) == 1:
            matched.append((old[0], new[0]))
            before[:] = (item for item in before if item is not old[0])
            after[:] = (item for item in after if item is not new[0])


def _grouped(items: Sequence[T], key: Callable[[T], Hashable]) -> dict[Hashable, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def _by_profile(agents: Sequence[Scores]) -> list[Scores]:
    return [pool(group) for group in _grouped(agents, identity).values()]


def pool_replicas(pairs: Sequence[Pair]) -> list[Pair]:
    """Merge the pairs that differ only in their hosts into one pair with more attempts."""
    return [
        replace(group[0], baseline=pool([p.baseline for p in group]), candidate=pool([p.candidate for p in group]))
        if len(group) > 1
        else group[0]
        for group in _grouped(pairs, attrgetter("key")).values()
    ]


def difference(pairs: Sequence[Pair], measure: Callable[[CaseScore], float | None]) -> Paired:
    """Test one difference for each case. It is averaged over the pairs, since more agents do not add cases."""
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
    # The test assumes that a gain and a loss are equally likely, which holds only between equal numbers of attempts.
    # On a case that passes 90% of the time, one attempt usually scores higher than the mean of ten.
    tested = paired(sum(values) / len(values) for values in evened.values())
    return replace(tested, mean=whole.mean, mean_square=whole.mean_square, interval=whole.interval)
