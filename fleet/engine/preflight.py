"""Checking, before any case is sent, that each agent can do what it will be asked; and keeping models warm."""

import json
import logging
import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from typing import TypeVar

from fleet.engine.plan import AgentPlan
from fleet.engine.probe import CannotConnect, ProbeResult, choose_model, list_models, warm_up
from fleet.engine.schedule import model_groups
from fleet.engine.session import Session
from fleet.errors import HostLost, InputError, OutageError
from fleet.hosts.runner_client import RunnerClient
from fleet.results.config import Settings
from fleet.sandbox.code import require_languages
from fleet.threads import parallel_map
from fleet.wire.endpoint import Endpoint
from fleet.wire.requests import HttpRequest

log = logging.getLogger(__name__)

T = TypeVar("T")

_HOSTS_TRIED = 3


class Preflight:
    """Bad input is raised. An outage becomes the `problem` of the agents that it affects, and the others go on.

    Each `run_id` below names the run in whose work folders the checks are made.
    """

    def __init__(self, session: Session, settings: Settings) -> None:
        self._session = session
        self._settings = settings
        self._listed: dict[Endpoint, list[str]] = {}
        self._servers: dict[Endpoint, Endpoint] = {}
        """Each endpoint, with what has been learnt of its server."""
        self._probes: dict[Hashable, ProbeResult] = {}
        self._outages: dict[Hashable, str] = {}
        """By endpoint, or by the key of a probe."""
        self._loaded: dict[str, tuple[str, str]] = {}
        """By URL, the model and the modality that the endpoint served last."""

    def check(self, plans: Sequence[AgentPlan], run_id: str) -> list[AgentPlan]:
        """Returns the same plans, with the model filled in where none was named and the endpoint has only one."""
        self._session.log_in_ahead()
        for endpoint in dict.fromkeys(plan.endpoint for plan in plans if plan.endpoint and plan.needs_endpoint):
            self._list_models(endpoint, plans, run_id)
        plans = [self._with_model(plan) for plan in plans]
        self._check_hosts(plans, run_id)
        self._check_sandboxes(plans)
        for plan in plans:
            for request in plan.graders:
                self._probe_once(plan, request, plans, run_id)
        # The model that goes first is probed last, so that its probe is its warm-up too.
        groups = model_groups((plan for plan in plans if plan.warm_up), lambda plan: plan.loads, mix=False)
        ordered = [plan for group in groups for plan in group]
        for plan in reversed(ordered):
            assert plan.warm_up
            self._probe_once(plan, plan.warm_up, plans, run_id)
            result = self.result(plan, plan.warm_up)
            if result and plan.check_warm_up and not result.reply.fault:
                plan.check_warm_up(result.reply)
        return plans

    def problem(self, plan: AgentPlan) -> str | None:
        """Why the agent cannot be asked."""
        if plan.needs_host and (lost := self._session.problem(plan.agent.host)):
            return lost
        if not plan.needs_endpoint:
            return None
        return self._outages.get(plan.endpoint) or self._outages.get(plan.warm_up and _key(plan, plan.warm_up))

    def result(self, plan: AgentPlan, request: HttpRequest | None) -> ProbeResult | None:
        """What the probe found out about the model that `request` goes to."""
        return self._probes.get(_key(plan, request)) if request else None

    def endpoint_for(self, plan: AgentPlan, request: HttpRequest | None) -> Endpoint | None:
        result = self.result(plan, request)
        return result.endpoint if result else plan.endpoint

    def warm(
        self, plans: Sequence[AgentPlan], run_id: str, always: bool = False
    ) -> Iterator[tuple[AgentPlan, float, float]]:
        """Warm up each of these models that has gone cold, and yield the start and the end of each warm-up."""
        for plan in {plan.loads: plan for plan in plans if plan.warm_up and not self.problem(plan)}.values():
            assert plan.warm_up and plan.endpoint
            is_cold = self._loaded.get(plan.endpoint.url) != (plan.driver.model, plan.modality)
            if not (always or (is_cold and not self._settings.mix_models)):
                continue
            started, key = time.time(), _key(plan, plan.warm_up)
            try:
                self._probe(plan, plan.warm_up, plans, run_id)
            except InputError as error:  # It passed before the run, so something has broken since.
                self._give_up(key, error)
            for other in plans:
                if key in self._outages and other.warm_up and other.loads == plan.loads:
                    self._outages[_key(other, other.warm_up)] = self._outages[key]
            yield plan, started, time.time()

    def mark_cold(self) -> None:
        """Other models have been asked, or an endpoint has failed, so the next stage begins with a warm-up."""
        self._loaded.clear()

    def _list_models(self, endpoint: Endpoint, plans: Sequence[AgentPlan], run_id: str) -> None:
        ask = partial(list_models, endpoint=endpoint, settings=self._settings, stop=self._session.cancel)
        try:
            self._listed[endpoint] = self._from_any_host(endpoint, plans, run_id, ask)
            log.info("%s lists: %s", endpoint.url, ", ".join(self._listed[endpoint][:40]))
        except OutageError as error:
            self._give_up(endpoint, error)

    def _with_model(self, plan: AgentPlan) -> AgentPlan:
        if plan.endpoint is None or plan.endpoint not in self._listed:
            return plan
        listed = self._listed[plan.endpoint]
        for request in plan.graders:
            choose_model(request.model, listed, plan.endpoint)
        return plan.with_model(choose_model(plan.driver.model, listed, plan.endpoint)) if plan.warm_up else plan

    def _probe_once(self, plan: AgentPlan, request: HttpRequest, plans: Sequence[AgentPlan], run_id: str) -> None:
        key = _key(plan, request)
        if plan.endpoint in self._listed and key not in self._probes and key not in self._outages:
            self._probe(plan, request, plans, run_id)

    def _probe(self, plan: AgentPlan, request: HttpRequest, plans: Sequence[AgentPlan], run_id: str) -> None:
        key, endpoint, model = _key(plan, request), plan.endpoint, request.model or plan.driver.model
        assert endpoint and model
        known = self._probes[key].endpoint if key in self._probes else self._servers.get(endpoint, endpoint)
        listed, cancel, allowance = self._listed[endpoint], self._session.cancel, plan.agent.profile.reasoning_tokens

        def ask(runner: RunnerClient) -> ProbeResult:
            return warm_up(runner, known, model, request, listed, self._settings, cancel, allowance)

        try:
            self._probes[key] = result = self._from_any_host(endpoint, plans, run_id, ask)
        except OutageError as error:
            self._give_up(key, error)
            return
        log.info("%s answered in %s s as %s; %s", model, result.reply.wall_s, result.served, result.endpoint.dialect)
        self._servers[endpoint] = result.endpoint.for_other_model()
        self._loaded[endpoint.url] = (model, plan.modality)

    def _give_up(self, key: Hashable, error: Exception) -> None:
        already_said = isinstance(error, HostLost) or str(error) in self._outages.values()
        self._outages[key] = str(error)
        if not already_said:
            self._session.say(str(error))

    def _from_any_host(
        self, endpoint: Endpoint, plans: Sequence[AgentPlan], run_id: str, ask: Callable[[RunnerClient], T]
    ) -> T:
        """The endpoint's address is the one that agents use, so the controller cannot do the asking itself."""
        session = self._session
        hosts = list(dict.fromkeys(p.agent.host for p in plans if p.endpoint == endpoint and p.needs_endpoint))
        failures: list[CannotConnect] = []
        for host in hosts:
            if len(failures) < _HOSTS_TRIED and not session.problem(host):
                try:
                    return parallel_map(ask, [session.runner(run_id, host)], cancel=session.cancel)[0]
                except HostLost as error:
                    session.lose(host, str(error))
                except CannotConnect as error:
                    failures.append(error)
        raise failures[0] if failures else HostLost(session.problem(hosts[0]) or "Interrupted.")

    def _check_hosts(self, plans: Sequence[AgentPlan], run_id: str) -> None:
        session = self._session

        def check(item: tuple[AgentPlan, RunnerClient]) -> HostLost | None:
            try:
                item[0].driver.check_host(item[1], session.cancel)
            except HostLost as error:
                return error
            return None

        # On a host that is a sandbox, fleet_setup has yet to install the agent.
        usable = {host for host in session.persistent_hosts if not session.problem(host)}
        distinct = {plan.agent.model_dump_json(): plan for plan in plans if plan.placement == "host"}.values()
        items = [(plan, session.runner(run_id, plan.agent.host)) for plan in distinct if plan.agent.host in usable]
        for (plan, _), lost in zip(items, parallel_map(check, items, cancel=session.cancel), strict=True):
            if lost:
                session.lose(plan.agent.host, str(lost))

    def _check_sandboxes(self, plans: Sequence[AgentPlan]) -> None:
        languages = frozenset().union(*(plan.languages for plan in plans))
        probes = {case: probe for plan in plans for case, probe in (plan.sandbox_probes or {}).items()}
        pool = self._session.pool

        def check(purpose: str) -> None:
            with pool.fresh(purpose) as sandbox:
                require_languages(sandbox, languages, probes)

        if languages:
            pool.prepare(sum(plan.needs_sandbox for plan in plans))
            parallel_map(check, ["checking interpreters"], cancel=self._session.cancel)


def _key(plan: AgentPlan, request: HttpRequest) -> Hashable:
    """Requests with one key need only one probe between them."""
    profile = plan.agent.profile
    if request.model:
        return plan.endpoint, request.model, request.route
    params = json.dumps(profile.params, sort_keys=True)
    return plan.endpoint, profile.model, plan.modality, plan.driver.kind, params, profile.reasoning_tokens
