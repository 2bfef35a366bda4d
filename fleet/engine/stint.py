"""One agent's stretch of work in one turn: send what is open, journal each reply, and grade it."""

import json
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Literal

from fleet.engine.book import Book
from fleet.engine.needs import Needs
from fleet.engine.options import Progress
from fleet.engine.probe import ProbeResult
from fleet.engine.readiness import Readiness
from fleet.engine.site import Site
from fleet.engine.sitting import Sitting
from fleet.errors import HostLost, InputError, Interrupted
from fleet.hosts.runner_client import Batch, RunnerClient, StoppedEarly
from fleet.results.journal import is_outage
from fleet.sandbox.machine import SandboxSpec
from fleet.sandbox.work import SandboxWork, WorkContext
from fleet.wire.endpoint import Endpoint
from fleet.wire.jobs import Job, JobWriter, prompt_of
from fleet.wire.reply import Fault, Reply
from fleet.wire.requests import CodeRequest, HttpRequest

if TYPE_CHECKING:
    from fleet.sandbox.sandbox import Sandbox

_SETUP_S = 1800


@dataclass(eq=False)
class Stints:
    """All that one sitting does on hosts and in sandboxes. Losing either ends its work, and nobody else's."""

    site: Site
    ready: Readiness
    book: Book
    sitting: Sitting
    needs: Needs
    halted: bool = False
    _answered: set[int] = field(default_factory=set)
    _tried: set[str] = field(default_factory=set)
    _models: dict[tuple[str | None, str | None], ProbeResult | None] = field(default_factory=dict)
    _installed: bool = False

    def halt(self, why: str) -> None:
        if not self.halted and not self.site.stop.is_set():
            self.halted = True
            self.sitting.note("problem", why)

    def show(self) -> None:
        """Tell the listener how far it has come."""
        sitting = self.sitting
        answered = min(max(len(self._answered), sitting.spool.tally.rows), len(sitting.places))
        run = self.book.config.label or self.book.config.suite
        self.site.listen(Progress(run, sitting.agent.name, answered, len(sitting.places), sitting.spool.tally.passed))

    def open_places(self, within: range) -> list[int]:
        """Every case once before any is repeated."""
        sitting = self.sitting
        places = [place for place in sitting.places if place in within and place not in self._answered]
        if self.book.began_with_replies:
            self._answered.update(place for place in places if sitting.is_answered(place))
        return sorted((place for place in places if place not in self._answered), key=sitting.attempt_at)

    def ask(self, places: Sequence[int], concurrency: int) -> None:
        agent = self.sitting.agent
        if self.needs.way == "sandboxed command":
            with self._guarded(None), self._fresh(agent.name, SandboxSpec()) as sandbox:
                self._installed = False
                self._ask(RunnerClient(sandbox, self.book.config.run_id), places, concurrency)
        else:
            with self._guarded(agent.host), self._wave("cases", agent.host):
                self._ask(self.site.runner(self.book.config.run_id, agent.host), places, concurrency)

    def run_trial(self, place: int) -> None:
        sitting, config = self.sitting, self.book.config
        fresh = partial(self._fresh, f"{sitting.agent.name}: {sitting.case_at(place).id}")
        endpoint = self._endpoint(self.needs.warm_up)
        secrets = endpoint.secrets if endpoint else ()
        attempt = sitting.attempt_at(place)
        context = WorkContext(
            config.run_id, self.book.folder, sitting.agent, attempt, endpoint, secrets, fresh, self.site.stop
        )
        for key, work in sitting.open_requests(place):
            assert isinstance(work, SandboxWork)
            try:
                reply = work.perform(context)
            except (HostLost, InputError) as error:
                kind = "sandbox" if isinstance(error, HostLost) else "unsupported"
                reply = Reply(fault=Fault(kind=kind, message=str(error)))
            except Interrupted:
                return
            sitting.journal.append(reply.model_copy(update={"key": key, "id": ""}))
        self._arrived([place])

    def questions(self, kind: type[HttpRequest | CodeRequest]) -> dict[str, tuple[int, HttpRequest | CodeRequest]]:
        """What grading waits to hear, and has not yet been asked in this session."""
        return {
            key: (place, question)
            for place, questions in list(self.sitting.questions.items())
            for key, question in questions.items()
            if isinstance(question, kind) and key not in self._tried
        }

    def ask_grader(self, model: str | None, concurrency: int) -> None:
        """Put grading's questions to one model, or with None fetch the addresses that replies gave."""
        asked = {
            k: (p, q)
            for k, (p, q) in self.questions(HttpRequest).items()
            if isinstance(q, HttpRequest) and q.model == model
        }
        self._tried.update(asked)
        writer, host = JobWriter(self.book.config.settings.stream), self.sitting.agent.host
        jobs = [self._job(writer, key, request) for key, (_, request) in asked.items()]
        with self._guarded(host), self._wave("grading", host):
            probe = next((request for request in self.needs.graders if request.model == model), None)
            bursts = self._run(self.site.runner(self.book.config.run_id, host), jobs, writer, concurrency, probe)
            self._hear(chain.from_iterable(bursts), {key: place for key, (place, _) in asked.items()})

    def run_code(self) -> None:
        from fleet.sandbox.code import run_code

        asked = self.questions(CodeRequest)
        self._tried.update(asked)
        snippets = {key: question for key, (_, question) in asked.items() if isinstance(question, CodeRequest)}
        with self._guarded(None), self._fresh(f"{self.sitting.agent.name}'s code", SandboxSpec()) as sandbox:
            replies = run_code(sandbox, self.book.config.run_id, snippets, self.site.stop)
            self._hear(replies, {key: place for key, (place, _) in asked.items()})

    def _ask(self, runner: RunnerClient, places: Sequence[int], concurrency: int) -> None:
        sitting = self.sitting
        writer = JobWriter(self.book.config.settings.stream)
        self._install(runner)
        self._set_up(runner, concurrency)
        issued: dict[str, int] = {}
        parts: Counter[int] = Counter()

        def jobs() -> Iterator[Job]:
            for place in places:
                for key, request in sitting.open_requests(place):
                    assert isinstance(request, HttpRequest)
                    issued[key] = place
                    parts[place] += 1
                    yield self._job(writer, key, request)

        for burst in self._run(runner, jobs(), writer, concurrency, self.needs.warm_up):
            fresh = {reply.key: reply for reply in burst if reply.key in issued}  # A host answers what it was asked.
            sitting.journal.append(*fresh.values())
            touched = [issued.pop(key) for key in fresh]
            parts.subtract(touched)
            self._arrived([place for place in dict.fromkeys(touched) if not parts[place]], fresh)
            del burst, fresh  # Or they would be held while the next are read.

    def _install(self, runner: RunnerClient) -> None:
        """Run `fleet_setup`, in a sandbox only, and record what `fleet_version_command` prints."""
        agent = self.sitting.agent
        if self._installed:
            return
        self._installed = True
        in_sandbox = self.needs.way == "sandboxed command" or self.site.hosts[agent.host].is_sandbox
        setup = ("/bin/sh", "-ec", agent.profile.setup) if agent.profile.setup and in_sandbox else None
        steps = {"fleet_setup": setup, "fleet_version_command": agent.profile.version_command}
        jobs = [
            {"key": name, "kind": "command", "argv": argv, "timeout": _SETUP_S} for name, argv in steps.items() if argv
        ]
        for reply in list(chain.from_iterable(self._run(runner, jobs, JobWriter(False), 1, None))) if jobs else ():
            if reply.fault:
                raise StoppedEarly(f"{agent.name}: {reply.key} failed: {reply.fault.message}")
            if reply.key == "fleet_version_command":
                self.sitting.note("version", (reply.stdout or reply.stderr or "").strip()[:500])

    def _set_up(self, runner: RunnerClient, concurrency: int) -> None:
        sitting = self.sitting
        wanted = {key for key in sitting.setup_keys() if not sitting.journal.is_settled(key)}
        if not wanted:
            return
        writer = JobWriter(self.book.config.settings.stream)
        requests = zip(sitting.setup_keys(), sitting.modality.setup(), strict=True)
        jobs = (self._job(writer, key, request) for key, request in requests if key in wanted)
        faults = []
        for reply in chain.from_iterable(self._run(runner, jobs, writer, concurrency, self.needs.warm_up)):
            if reply.key in wanted:
                sitting.journal.append(reply)
                faults += [reply.fault.message] if reply.fault and is_outage(reply) else []
        if faults:
            raise StoppedEarly(f"{sitting.agent.name} could not prepare for the cases: {faults[0]}")

    def _job(self, writer: JobWriter, key: str, request: HttpRequest) -> Job:
        profile = self.sitting.agent.profile
        if profile.command and request.model is None:
            env = {"FLEET_MODEL": profile.model or "", "FLEET_PARAMS": json.dumps(profile.params)}
            return {"key": key, "kind": "command", "argv": profile.command, "stdin": prompt_of(request), "env": env}
        warmed = self._warmed(request)
        endpoint = warmed.endpoint if warmed else self.needs.member.endpoint
        assert endpoint
        return writer.http(key, request, endpoint, request.model or profile.model)

    def _warmed(self, request: HttpRequest) -> ProbeResult | None:
        kind = (request.model, request.route if request.model else None)
        if kind not in self._models:
            self._models[kind] = self.ready.warmed(self.needs, request)
        return self._models[kind]

    def _endpoint(self, request: HttpRequest | None) -> Endpoint | None:
        warmed = self.ready.warmed(self.needs, request)
        return warmed.endpoint if warmed else self.needs.member.endpoint

    def _run(
        self, runner: RunnerClient, jobs: Iterable[Job], writer: JobWriter, concurrency: int, probe: HttpRequest | None
    ) -> Iterator[list[Reply]]:
        settings = self.book.config.settings
        batch = Batch(
            jobs,
            concurrency,
            settings.timeout,
            settings.max_retries,
            self._endpoint(probe),
            files=writer.files,
            probe=self._job(writer, "probe", probe) if probe else None,
        )
        return runner.bursts(batch, self.site.stop, self.sitting.journal.artifacts)

    def _hear(self, replies: Iterable[Reply], places: Mapping[str, int]) -> None:
        for reply in replies:
            if reply.key in places:
                self.sitting.journal.append(reply)
                self._arrived([places[reply.key]])

    def _arrived(self, places: Sequence[int], fresh: Mapping[str, Reply] | None = None) -> None:
        self._answered.update(places)
        self.sitting.settle(places, fresh)
        self.show()

    @contextmanager
    def _guarded(self, host: str | None) -> Iterator[None]:
        try:
            yield
        except HostLost as error:
            if host and not isinstance(error, StoppedEarly):
                self.site.lose(host, str(error))
            elif not self.site.stop.is_set():
                self.site.say(str(error))
                self.ready.cooled()
            self.halt(str(error))

    @contextmanager
    def _fresh(self, purpose: str, shape: SandboxSpec) -> Iterator["Sandbox"]:
        with self.site.pool.fresh(purpose, shape) as sandbox, self._wave("sandbox", sandbox.name):
            self.sitting.journal.note(f"lent|{sandbox.name}", time.time())
            yield sandbox

    @contextmanager
    def _wave(self, kind: Literal["cases", "grading", "sandbox"], lane: str) -> Iterator[None]:
        started = time.time()
        try:
            yield
        finally:
            self.note_wave(kind, lane, self.sitting.agent.name, started, time.time())

    def note_wave(self, kind: str, lane: str, label: str, started: float, ended: float) -> None:
        self.sitting.journal.note(
            "wave", {"kind": kind, "lane": lane, "label": label, "started": started, "ended": ended}
        )
