"""The order of work, as a pure function of what is still open. The engine follows it, and `--dry-run` prints it."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, zip_longest
from typing import Literal, NamedTuple, TypeVar

T = TypeVar("T")

BLOCKS = 6
"""An experiment's suite is cut into this many blocks, over which its arms alternate."""

Placement = Literal["host", "sandbox", "sandbox per attempt"]


class AgentKey(NamedTuple):
    run: int
    """The run's position among those that are scheduled together."""
    name: str


@dataclass(frozen=True)
class AgentState:
    """What one agent still has to do. An attempt is its index: case by case, with each case's repeats together."""

    name: str
    placement: Placement
    endpoint: str | None
    model: str | None
    unasked: Sequence[int] = ()
    awaiting_graders: Mapping[str | None, Sequence[int]] = field(default_factory=dict)
    """By the model that grading must ask. None is for downloads, and for the agent's own model."""
    awaiting_code: Sequence[int] = ()


@dataclass(frozen=True)
class RunState:
    cases: int
    repeats: int
    agents: Sequence[AgentState]


@dataclass(frozen=True)
class Capacity:
    concurrency: int | None
    """Requests in flight over the whole fleet. None gives one to each agent at work."""
    sandboxes: int
    mix_models: bool = False


@dataclass(frozen=True)
class Stage:
    """Work that overlaps in time. A stage ends before the next begins."""

    purpose: Literal["cases", "trials", "grading", "code"]
    work: Mapping[AgentKey, Sequence[int]]
    workers: int
    """How many agents, or how many trials, are at work at once."""
    requests_each: int = 1
    grader: str | None = None


def schedule(runs: Sequence[RunState], capacity: Capacity) -> list[Stage]:
    """Every stage that is left, in order. `runs` are of one suite: one run, or one for each arm of an experiment."""
    agents = {AgentKey(index, agent.name): agent for index, run in enumerate(runs) for agent in run.agents}
    graders = sorted({grader for agent in agents.values() for grader in agent.awaiting_graders if grader})
    # The address of a generated image may soon expire, so downloads do not wait for the remaining cases.
    return [
        *_grading(agents, None, capacity),
        *_asking(runs, capacity),
        *(stage for grader in graders for stage in _grading(agents, grader, capacity)),
        *_code(agents, capacity),
    ]


def split_budget(budget: int | None, agents: int) -> tuple[int, int]:
    """(agents at work at once, requests in flight for each). All get the same, or their timings would differ."""
    budget = budget or agents
    return min(budget, agents), max(budget // agents, 1)


def model_groups(agents: Iterable[T], loads: Callable[[T], tuple[Hashable, Hashable]], mix: bool) -> list[list[T]]:
    """Agents that may work together. One GPU would swap between models, so a group has one model of each endpoint.

    `loads` gives an agent's endpoint and model. With `mix` there is one group.
    """
    endpoints: dict[Hashable, dict[Hashable, list[T]]] = {}
    for agent in agents:
        endpoint, model = loads(agent)
        endpoints.setdefault(endpoint, {}).setdefault(None if mix else model, []).append(agent)
    side_by_side = zip_longest(*(models.values() for models in endpoints.values()))
    return [[agent for of_model in group for agent in of_model or ()] for group in side_by_side]


def _asking(runs: Sequence[RunState], capacity: Capacity) -> Iterator[Stage]:
    """Arms take turns in the order ABBA, so that drift in the endpoint affects them alike."""
    cases, repeats = runs[0].cases, runs[0].repeats
    blocks = min(BLOCKS if len(runs) > 1 else 1, cases)
    edges = [cases * block // blocks * repeats for block in range(blocks + 1)]
    for block, (start, end) in enumerate(pairwise(edges)):
        arms = range(len(runs))
        for arm in reversed(arms) if block % 2 else arms:
            work = {agent.name: _in_order(agent.unasked, range(start, end), repeats) for agent in runs[arm].agents}
            busy = (agent for agent in runs[arm].agents if work[agent.name])
            for group in model_groups(busy, lambda agent: (agent.endpoint, agent.model), capacity.mix_models):
                yield _asking_stage({AgentKey(arm, agent.name): work[agent.name] for agent in group}, group, capacity)


def _in_order(attempts: Sequence[int], block: range, repeats: int) -> list[int]:
    """Every case is asked once before any is repeated."""
    return sorted((index for index in attempts if index in block), key=lambda index: index % repeats)


def _asking_stage(work: Mapping[AgentKey, Sequence[int]], agents: Sequence[AgentState], capacity: Capacity) -> Stage:
    placements = {agent.placement for agent in agents}
    if placements == {"sandbox per attempt"}:
        return Stage("trials", work, min(capacity.concurrency or capacity.sandboxes, capacity.sandboxes))
    workers, requests_each = split_budget(capacity.concurrency, len(agents))
    if placements == {"sandbox"}:
        workers = min(workers, capacity.sandboxes)
    return Stage("cases", work, workers, requests_each)


def _grading(agents: Mapping[AgentKey, AgentState], grader: str | None, capacity: Capacity) -> Iterator[Stage]:
    if work := {key: waiting for key, agent in agents.items() if (waiting := agent.awaiting_graders.get(grader))}:
        yield Stage("grading", work, *split_budget(capacity.concurrency, len(work)), grader)


def _code(agents: Mapping[AgentKey, AgentState], capacity: Capacity) -> Iterator[Stage]:
    if work := {key: agent.awaiting_code for key, agent in agents.items() if agent.awaiting_code}:
        yield Stage("code", work, max(min(len(work), capacity.sandboxes), 1))
