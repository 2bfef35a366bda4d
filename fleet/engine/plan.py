"""What a bench will do and what that needs, worked out without touching a host, an endpoint or a sandbox."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from fleet.agents.drivers import driver_for, is_reference_run
from fleet.agents.profile import profile_of, read_params
from fleet.cluster.discovery import find_hosts
from fleet.cluster.hosts import Host
from fleet.core import AgentDriver
from fleet.engine.options import Arm, BenchOptions
from fleet.engine.schedule import AgentState, Placement
from fleet.errors import InputError
from fleet.hosts.ansible import default_inventory
from fleet.hosts.inventory import Inventory
from fleet.modalities import modality_for
from fleet.modalities.quality import require_quality
from fleet.results.config import Agent, Selection, Settings
from fleet.suite.documents import read_text
from fleet.suite.model import Suite
from fleet.wire.endpoint import Endpoint
from fleet.wire.reply import Reply
from fleet.wire.requests import CodeRequest, HttpRequest, Language

MAX_ROWS = 2_000_000


@dataclass(frozen=True)
class AgentPlan:
    """What one agent needs in order to run one suite."""

    driver: AgentDriver
    endpoint: Endpoint | None
    """With its credentials, which are never stored."""
    modality: str
    placement: Placement | None
    """Where its cases run. None if it is only graded, and asked nothing."""
    warm_up: HttpRequest | None = None
    check_warm_up: Callable[[Reply], None] | None = None
    graders: Sequence[HttpRequest] = ()
    languages: frozenset[Language] = frozenset()
    sandbox_probes: Mapping[str, CodeRequest] | None = None
    grades_from_host: bool = False
    """Whether grading may make requests, which go out from the agent's host."""

    @property
    def agent(self) -> Agent:
        return self.driver.agent

    @property
    def is_asked(self) -> bool:
        return self.placement is not None

    @property
    def needs_endpoint(self) -> bool:
        return bool(self.warm_up or self.graders)

    @property
    def needs_host(self) -> bool:
        return self.needs_endpoint or self.placement == "host" or self.grades_from_host

    @property
    def needs_sandbox(self) -> bool:
        return bool(self.languages) or self.placement in ("sandbox", "sandbox per attempt")

    @property
    def loads(self) -> tuple[str | None, str | None]:
        """The endpoint and the model that its cases put load on."""
        if not (self.is_asked and self.driver.uses_profile):
            return None, None
        return self.agent.profile.endpoint, self.driver.model

    def state(self, **open_work: Any) -> AgentState:
        return AgentState(self.agent.name, self.placement or "host", *self.loads, **open_work)

    def with_model(self, model: str) -> Self:
        return replace(self, driver=type(self.driver)(with_model(self.agent, model), self.driver.settings))


@dataclass(frozen=True)
class RunPlan:
    suite: Suite[Any]
    arm: Arm
    agents: Sequence[AgentPlan]


@dataclass(frozen=True)
class BenchPlan:
    selection: Selection
    hosts: Sequence[Host]
    runs: Sequence[RunPlan]
    """Suite by suite, and for each suite arm by arm."""


def with_absolute_paths(selection: Selection) -> Selection:
    """A later resume may be started from another folder."""
    inventory = default_inventory(Path(selection.inventory) if selection.inventory else None)
    key = selection.private_key and str(Path(selection.private_key).expanduser().absolute())
    return selection.model_copy(update={"inventory": inventory and str(inventory.absolute()), "private_key": key})


def with_model(agent: Agent, model: str) -> Agent:
    return agent.model_copy(update={"profile": agent.profile.model_copy(update={"model": model})})


def chosen_cases(suite: Suite[Any], settings: Settings) -> Suite[Any]:
    if settings.cases is None:
        return suite
    wanted = set(settings.cases)
    if unknown := wanted - {case.id for case in suite.cases}:
        raise InputError(f"{suite.path.name} has no case {min(unknown)!r}.")
    return replace(suite, cases=[case for case in suite.cases if case.id in wanted])


def count_rows(suite: Suite[Any], settings: Settings, agents: int) -> int:
    return len(chosen_cases(suite, settings).cases) * settings.repeats * (1 if settings.shard else agents)


def plan_bench(
    options: BenchOptions, suites: Sequence[Suite[Any]], arms: Sequence[Arm], inventory: Inventory, scratch: Path
) -> BenchPlan:
    settings, selection = options.settings, options.selection
    named = selection.vmids or selection.hosts or selection.local
    named = named or any("agents" in host.groups for host in inventory.hosts.values())
    if not named and all(is_reference_run(settings, modality_for(suite).runs_trials) for suite in suites):
        selection = selection.model_copy(update={"local": 1})
    hosts = find_hosts(selection, inventory)
    teams = [
        [
            (host, agent, endpoint)
            for host in hosts
            for agent, endpoint in agents_on(host, options.endpoint, options.models, arm.variables)
        ]
        for arm in arms
    ]
    runs = []
    for suite in suites:
        planner = AgentPlanner(suite, settings, scratch, options.needs_quality)
        for arm, team in zip(arms, teams, strict=True):
            if settings.shard:
                _refuse_unequal_shards([agent for _, agent, _ in team])
            if (rows := count_rows(suite, settings, len(team))) > MAX_ROWS:
                raise InputError(f"{rows:,} rows are more than the {MAX_ROWS:,} that one run can hold. Split it up.")
            plans = [planner.plan(*member) for member in team]
            runs.append(RunPlan(suite, arm, plans))
    return BenchPlan(selection, hosts, runs)


def agents_on(
    host: Host, url: str | None, models: Sequence[str], overrides: Mapping[str, Any], is_stored: bool = False
) -> Iterator[tuple[Agent, Endpoint | None]]:
    """One agent for each of `models`, or else the one that the host's variables describe."""
    chosen: list[str | None] = list(dict.fromkeys(models))
    for model in chosen or [None]:
        try:
            params = {**read_params(host.vars.get("fleet_params")), **read_params(overrides.get("fleet_params"))}
            variables = {**host.vars, **overrides, "fleet_params": params}
            profile, endpoint = profile_of(variables, url, model, is_stored=is_stored)
        except InputError as error:
            raise InputError(f"{host.name}: {error}") from None
        name = f"{host.name}/{model}" if len(chosen) > 1 else host.name
        yield Agent(name=name, host=host.name, vmid=host.vmid, profile=profile), endpoint


class AgentPlanner:
    """Plans agents for one suite."""

    def __init__(self, suite: Suite[Any], settings: Settings, scratch: Path, needs_quality: bool = False) -> None:
        self._suite = chosen_cases(suite, settings)
        self._settings = settings
        self._scratch = scratch
        self._needs_quality = needs_quality
        self._endpoints: dict[Endpoint, Endpoint] = {}

    def plan(self, host: Host, agent: Agent, endpoint: Endpoint | None) -> AgentPlan:
        """Raises `InputError` if the agent cannot run every case of the suite."""
        suite = self._suite
        try:
            modality = modality_for(suite)(suite, agent.profile, self._settings, self._scratch)
            driver = driver_for(agent, self._settings, modality.runs_trials)
            if refusal := driver.refuses(request for case in suite.cases for request in modality.requests(case)):
                raise InputError(f"it cannot run {suite.path.name}: {refusal}")
            placement: Placement = "host" if host.is_sandbox else driver.placement
            plan = AgentPlan(
                driver,
                endpoint and self._for_this_suite(endpoint),
                modality.name,
                "sandbox per attempt" if modality.runs_trials else placement,
                driver.warm_up(modality),
                modality.check_warm_up,
                modality.graders(),
                modality.languages(),
                modality.sandbox_probes(),
            )
        except InputError as error:
            raise InputError(f"{agent.name}: {error}") from None
        if self._needs_quality:
            require_quality(suite.path.name, modality.name, modality.measures())
        if plan.needs_endpoint and endpoint is None:
            raise InputError(
                f"{agent.name} has no endpoint. Give --endpoint URL, or set fleet_endpoint in the inventory, "
                "or FLEET_ENDPOINT."
            )
        return plan

    def _for_this_suite(self, endpoint: Endpoint) -> Endpoint:
        """What the suite itself spells out is not masked in answers, since a check may look for it."""
        if endpoint not in self._endpoints:
            self._endpoints[endpoint] = endpoint.with_public_text(self._suite_text())
        return self._endpoints[endpoint]

    def _suite_text(self) -> Iterator[str]:
        if self._suite.path.is_file():
            yield read_text(self._suite.path)
        else:
            yield from map(repr, self._suite.cases)


def _refuse_unequal_shards(agents: Sequence[Agent]) -> None:
    first = agents[0]
    for other in agents:
        if differing := [name for name, value in first.profile if getattr(other.profile, name) != value]:
            raise InputError(
                f"--shard needs identical agents, but {first.name} and {other.name} differ in {', '.join(differing)}. "
                "Choose agents with one profile, or leave --shard out."
            )
