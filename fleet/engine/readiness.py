"""Making sure, before any case is sent, that each agent can do what it will be asked; and keeping models warm."""

import json
import time
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import TypeVar

from fleet.engine.needs import Needs, turns
from fleet.engine.probe import CannotConnect, ProbeResult, choose_model, list_models, warm_up
from fleet.engine.site import Site
from fleet.engine.threads import each
from fleet.errors import HostLost, InputError, OutageError
from fleet.hosts.runner_client import Batch, RunnerClient
from fleet.results.config import Settings
from fleet.wire.endpoint import Dialect, Endpoint
from fleet.wire.requests import HttpRequest

T = TypeVar("T")

_HOSTS_TRIED = 3


class Readiness:
    """Bad input is raised. An outage becomes the problem of the agents that it touches, and the others go on."""

    def __init__(self, site: Site, settings: Settings, run_id: str) -> None:
        self._site = site
        self._settings = settings
        self.run_id = run_id
        """Whose work folders the checks use."""
        self._listed: dict[Endpoint, list[str]] = {}
        self._dialects: dict[Endpoint, Dialect] = {}
        self._warmed: dict[Hashable, ProbeResult] = {}
        self._down: dict[Hashable, str] = {}
        self._loaded: dict[str, tuple[str, str]] = {}

    def check(self, all_needs: Sequence[Needs]) -> list[Needs]:
        """The same needs, with the model filled in where the endpoint has only one."""
        self._site.open_connections()
        for endpoint in dict.fromkeys(n.member.endpoint for n in all_needs if n.endpoint and n.member.endpoint):
            self._list(endpoint, [n for n in all_needs if n.member.endpoint == endpoint and n.endpoint])
        all_needs = [self._with_model(needs) for needs in all_needs]
        self._check_commands([needs for needs in all_needs if needs.way == "live command"])
        self._check_languages(all_needs)
        for needs in all_needs:
            for request in needs.graders:
                self._probe(needs, request, all_needs)
        # The model that goes first is asked last, so that this check is its warm-up too.
        ordered = [needs for turn in turns(all_needs, lambda needs: needs.turn, False) for needs in turn]
        for needs in reversed({self._key(n, n.warm_up): n for n in ordered if n.warm_up}.values()):
            assert needs.warm_up
            self._probe(needs, needs.warm_up, all_needs)
            warmed = self.warmed(needs, needs.warm_up)
            if warmed and needs.check_warm_up and not warmed.reply.fault:
                needs.check_warm_up(warmed.reply)
        return all_needs

    def problem(self, needs: Needs) -> str | None:
        if needs.host and (lost := self._site.problems.get(needs.member.agent.host)):
            return lost
        if not needs.endpoint:
            return None
        keys = [needs.member.endpoint, *([self._key(needs, needs.warm_up)] if needs.warm_up else [])]
        return next((self._down[key] for key in keys if key in self._down), None)

    def warmed(self, needs: Needs, request: HttpRequest | None) -> ProbeResult | None:
        """What is known of the model that `request` goes to."""
        return self._warmed.get(self._key(needs, request)) if request else None

    def warm(self, turn: Sequence[Needs], again: bool = False) -> list[tuple[Needs, float, float]]:
        """Warm the turn's models where the endpoint has served another since. Gives each warm-up's start and end."""
        done = []
        for needs in {needs.turn: needs for needs in turn if needs.warm_up and not self.problem(needs)}.values():
            assert needs.warm_up and needs.member.endpoint
            cold = self._loaded.get(needs.member.endpoint.url) != (needs.member.agent.profile.model, needs.modality)
            if again or (cold and not self._settings.mix_models):
                started, key = time.time(), self._key(needs, needs.warm_up)
                try:
                    self._warm(needs, needs.warm_up, turn)
                except InputError as error:  # It was fine before the run, so something has broken since.
                    self._give_up(key, error)
                if key in self._down:
                    self._down.update(
                        {self._key(n, n.warm_up): self._down[key] for n in turn if n.warm_up and n.turn == needs.turn}
                    )
                done.append((needs, started, time.time()))
        return done

    def cooled(self) -> None:
        """Other models have been asked."""
        self._loaded.clear()

    def _key(self, needs: Needs, request: HttpRequest) -> Hashable:
        profile = needs.member.agent.profile
        if request.model:
            return needs.member.endpoint, request.model, request.route
        return needs.member.endpoint, profile.model, needs.modality, json.dumps(profile.params, sort_keys=True)

    def _list(self, endpoint: Endpoint, users: Sequence[Needs]) -> None:
        try:
            self._listed[endpoint] = self._from_any_host(
                users, lambda runner: list_models(runner, endpoint, self._settings, self._site.stop)
            )
        except OutageError as error:
            self._give_up(endpoint, error)

    def _with_model(self, needs: Needs) -> Needs:
        endpoint = needs.member.endpoint
        if endpoint is None or endpoint not in self._listed:
            return needs
        for request in needs.graders:
            choose_model(request.model, self._listed[endpoint], endpoint)
        if not needs.warm_up:
            return needs
        model = choose_model(needs.member.agent.profile.model, self._listed[endpoint], endpoint)
        return replace(needs, member=needs.member.with_model(model))

    def _probe(self, needs: Needs, request: HttpRequest, others: Sequence[Needs]) -> None:
        key = self._key(needs, request)
        if needs.member.endpoint in self._listed and key not in self._warmed and key not in self._down:
            self._warm(needs, request, others)

    def _warm(self, needs: Needs, request: HttpRequest, others: Sequence[Needs]) -> None:
        key, endpoint = self._key(needs, request), needs.member.endpoint
        model = request.model or needs.member.agent.profile.model
        assert endpoint and model
        known = self._warmed.get(key)
        start = known.endpoint if known else replace(endpoint, dialect=self._dialects.get(endpoint, Dialect()))
        listed = self._listed[endpoint]
        try:
            warmed = self._from_any_host(
                [other for other in others if other.member.endpoint == endpoint and other.endpoint],
                lambda runner: warm_up(
                    runner,
                    start,
                    model,
                    request,
                    listed,
                    self._settings,
                    self._site.stop,
                    needs.member.agent.profile.reasoning_tokens,
                ),
            )
        except OutageError as error:
            self._give_up(key, error)
            return
        self._warmed[key] = warmed
        self._dialects[endpoint] = Dialect(
            litellm=warmed.endpoint.dialect.litellm, llama_cpp=warmed.endpoint.dialect.llama_cpp
        )
        self._loaded[endpoint.url] = (model, needs.modality)

    def _give_up(self, key: Hashable, error: Exception) -> None:
        if str(error) not in (*self._down.values(), *self._site.problems.values()):
            self._site.say(str(error))
        self._down[key] = str(error)

    def _from_any_host(self, users: Sequence[Needs], ask: Callable[[RunnerClient], T]) -> T:
        """The endpoint's address is the one that agents use, so the controller cannot do the asking."""
        hosts = list(dict.fromkeys(needs.member.agent.host for needs in users))
        failures: list[OutageError] = []
        for host in hosts:
            if host in self._site.problems:
                continue
            try:
                return ask(self._site.runner(self.run_id, host))
            except HostLost as error:
                self._site.lose(host, str(error))
                each(self._greet, hosts, self._site.stop)  # So that other dead hosts cost one wait between them.
            except CannotConnect as error:
                failures.append(error)
                if len(failures) == _HOSTS_TRIED:
                    break
        raise failures[0] if failures else HostLost(self._site.problems.get(hosts[0], "Interrupted."))

    def _greet(self, host: str) -> None:
        try:
            runner = self._site.runner(self.run_id, host)
            if not runner.visited:
                runner.handshake()
        except HostLost as error:
            self._site.lose(host, str(error))

    def _check_commands(self, live: Sequence[Needs]) -> None:
        def check(needs: Needs) -> None:
            agent = needs.member.agent
            assert agent.profile.command
            if self._site.hosts[agent.host].is_sandbox:
                return  # Its fleet_setup has yet to install it.
            program = agent.profile.command[0]
            job = {"key": "found", "kind": "command", "argv": ["/bin/sh", "-c", 'command -v "$0"', program]}
            try:
                replies = list(self._site.runner(self.run_id, agent.host).run(Batch([job]), self._site.stop))
            except HostLost as error:
                self._site.lose(agent.host, str(error))
                return
            if replies and replies[0].exit_code:
                raise InputError(f"{agent.host} has no command {program!r}. Give its full path in fleet_command.")

        each(check, {(n.member.agent.host, n.member.agent.profile.command): n for n in live}.values(), self._site.stop)

    def _check_languages(self, all_needs: Sequence[Needs]) -> None:
        if languages := frozenset().union(*(needs.languages for needs in all_needs)):
            from fleet.sandbox.code import require_languages

            self._site.pool.prepare(sum(needs.sandbox for needs in all_needs))
            with self._site.pool.fresh("checking interpreters") as sandbox:
                require_languages(sandbox, languages)
