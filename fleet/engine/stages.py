"""Carrying out one stage of the schedule: making its jobs, handing them to workers, and recording what comes back."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import takewhile, zip_longest

from fleet.core import Progress, TrialContext, TrialRequest
from fleet.engine import remote
from fleet.engine.agent_run import AgentRun
from fleet.engine.grading import Question, is_for_agent
from fleet.engine.plan import AgentPlan
from fleet.engine.preflight import Preflight
from fleet.engine.schedule import AgentKey, AgentState, Stage
from fleet.engine.session import Session
from fleet.engine.store import RunStore
from fleet.engine.workers import (
    AgentPrepared,
    MachineUsed,
    Post,
    Replied,
    SandboxLent,
    Work,
    WorkEnded,
    WorkerEvent,
    run_workers,
)
from fleet.errors import HostLost
from fleet.hosts.runner_client import Batch, StoppedEarly
from fleet.sandbox.code import code_batch
from fleet.wire.jobs import Job, JobWriter
from fleet.wire.requests import CodeRequest, HttpRequest

_ERRORS_BEFORE_PROBE = 3


@dataclass(frozen=True, eq=False)
class ActiveAgent:
    """An agent of one run, with the plan by which this session works for it."""

    store: RunStore
    run: AgentRun
    plan: AgentPlan

    def state(self, can_reach_host: bool) -> AgentState:
        graders: dict[str | None, dict[int, None]] = {}
        code: dict[int, None] = {}
        for index, _, question in self.questions():
            if isinstance(question, CodeRequest):
                code[index] = None
            elif can_reach_host:
                graders.setdefault(question.model, {})[index] = None
        return self.plan.state(
            unasked=self.run.unasked() if self.plan.is_asked else (),
            awaiting_graders={grader: list(waiting) for grader, waiting in graders.items()},
            awaiting_code=list(code),
        )

    def questions(self) -> Iterator[tuple[int, str, Question]]:
        """Grading's open questions, without any for the agent itself if the plan asks it nothing."""
        for index, key, question in self.run.open_questions():
            if self.plan.is_asked or not is_for_agent(question):
                yield index, key, question

    def progress(self) -> Progress:
        run, total = self.run, len(self.run.assigned)
        answered = min(max(run.answered, run.rows.stats.rows), total)
        name = self.store.config.label or self.store.config.suite
        return Progress(name, run.agent.name, answered, total, run.rows.stats.passed, run.modality.measures())


class _Expected:
    """The replies that one piece of work is waiting for. A host can answer only what it was asked."""

    def __init__(self) -> None:
        self.attempts_by_key: dict[str, Sequence[int]] = {}
        self._missing: defaultdict[int, int] = defaultdict(int)

    def add(self, key: str, attempts: Sequence[int]) -> None:
        self.attempts_by_key[key] = attempts
        for index in attempts:
            self._missing[index] += 1

    def arrived(self, keys: Iterable[str]) -> list[int]:
        """The attempts that these replies complete."""
        complete = []
        for key in keys:
            for index in self.attempts_by_key.pop(key):
                self._missing[index] -= 1
                if not self._missing[index]:
                    del self._missing[index]
                    complete.append(index)
        return complete


class StageExecutor:
    """Everything here runs on the engine's thread. What runs on workers is in `fleet.engine.remote`."""

    def __init__(self, session: Session, preflight: Preflight, stage: Stage, agents: Mapping[AgentKey, ActiveAgent]):
        self._session = session
        self._preflight = preflight
        self._stage = stage
        self._work = {agents[key]: attempts for key, attempts in stage.work.items()}
        self._agents_per_host = Counter(agent.plan.agent.host for agent in self._work)
        self._errors_in_a_row: Counter[ActiveAgent] = Counter()

    def execute(self) -> None:
        stage = self._stage
        work: Iterable[Work]
        if stage.purpose == "grading":
            work = (self._ask_grader(agent) for agent in self._work)
        elif stage.purpose == "code":
            work = (self._run_code(agent) for agent in self._work)
        elif not self._warm_up():
            return  # The agents that are left share the budget, and any shards, in another way.
        elif stage.purpose == "trials":
            work = self._trials()
        else:
            work = (self._ask_cases(agent) for agent in self._work if not self._preflight.problem(agent.plan))
        run_workers(work, self._session.cancel, stage.workers)
        if stage.grader:
            self._preflight.mark_cold()

    def _warm_up(self) -> bool:
        """Whether every agent of the stage can still be asked."""
        first = next(iter(self._work))
        for plan, started, ended in self._preflight.warm([agent.plan for agent in self._work], first.store.run_id):
            first.run.note_wave("warm-up", plan.agent.host, plan.driver.model or "", started, ended)
        if any(self._preflight.problem(agent.plan) for agent in self._work):
            return False
        for agent in self._work:
            agent.run.note("concurrency", self._stage.workers * self._stage.requests_each)
            if probe := self._preflight.result(agent.plan, agent.plan.warm_up):
                agent.run.note("warm-up", {"served": probe.served, "wall_s": probe.reply.wall_s, "notes": probe.notes})
        return True

    def _ask_cases(self, agent: ActiveAgent) -> Work:
        run, plan, expected = agent.run, agent.plan, _Expected()
        attempts = self._work[agent]
        run.asked.update(attempts)

        def requests() -> Iterator[tuple[str, HttpRequest]]:
            for index in attempts:
                for key, request in run.open_requests(index):
                    assert isinstance(request, HttpRequest)
                    expected.add(key, (index,))
                    yield key, request

        setup = list(run.open_setup())
        for key, _ in setup:
            expected.add(key, ())
        in_pool = plan.placement == "sandbox"
        in_sandbox = in_pool or self._session.hosts[plan.agent.host].is_sandbox
        prepare = partial(
            plan.driver.prepare, in_sandbox=in_sandbox, endpoint=plan.endpoint, cancel=self._session.cancel
        )
        order = remote.BatchOrder(
            plan.agent.name,
            self._sandbox(agent, plan.agent.name) if in_pool else self._host(agent),
            self._batch(agent, requests(), plan.warm_up),
            run.journal.artifacts,
            self._session.cancel,
            prepare if in_pool or not run.prepared else None,
            self._batch(agent, setup, plan.warm_up) if setup else None,
        )

        def reopen() -> None:
            run.asked.difference_update(index for waiting in expected.attempts_by_key.values() for index in waiting)

        return self._work_for(agent, order.perform, expected, reopen if in_pool else None)

    def _ask_grader(self, agent: ActiveAgent) -> Work:
        grader = self._stage.grader
        expected, questions = self._take_questions(agent, lambda q: isinstance(q, HttpRequest) and q.model == grader)
        requests = [(key, question) for key, question in questions.items() if isinstance(question, HttpRequest)]
        probe = next((request for request in agent.plan.graders if request.model == grader), None)
        if all(is_for_agent(request) for _, request in requests):
            probe = agent.plan.warm_up
        batch = self._batch(agent, requests, probe)
        order = remote.BatchOrder(
            agent.plan.agent.name, self._host(agent), batch, agent.run.journal.artifacts, self._session.cancel
        )
        return self._work_for(agent, order.perform, expected)

    def _run_code(self, agent: ActiveAgent) -> Work:
        run, name = agent.run, agent.plan.agent.name
        expected, questions = self._take_questions(agent, lambda question: isinstance(question, CodeRequest))
        batch = code_batch({key: question for key, question in questions.items() if isinstance(question, CodeRequest)})
        sandbox = self._sandbox(agent, f"{name}'s code")
        order = remote.BatchOrder(name, sandbox, batch, run.journal.artifacts, self._session.cancel)
        return self._work_for(
            agent, order.perform, expected, lambda: run.asked_questions.difference_update(expected.attempts_by_key)
        )

    def _trials(self) -> Iterator[Work]:
        """Agents take turns. After a few errors in a row, an agent's model is probed to see whether it is down."""
        rounds = zip_longest(*([(agent, index) for index in attempts] for agent, attempts in self._work.items()))
        for agent, index in (trial for trials in rounds for trial in trials if trial):
            if self._errors_in_a_row[agent] >= _ERRORS_BEFORE_PROBE:
                self._errors_in_a_row[agent] = 0
                alike = [other.plan for other in self._work if other.plan.loads == agent.plan.loads]
                list(self._preflight.warm(alike, agent.store.run_id, always=True))
            if not self._preflight.problem(agent.plan):
                yield self._trial(agent, index)

    def _trial(self, agent: ActiveAgent, index: int) -> Work:
        run, plan, attempt, expected = agent.run, agent.plan, agent.run.attempt(index), _Expected()
        run.asked.add(index)
        ((key, request),) = run.open_requests(index)
        assert isinstance(request, TrialRequest)
        expected.add(key, (index,))
        lend = partial(remote.lend, self._session.pool, f"{attempt.agent}: {attempt.case.id}")
        endpoint = self._preflight.endpoint_for(plan, plan.warm_up)
        run_id, folder, cancel = agent.store.run_id, agent.store.folder, self._session.cancel

        def context(post: Post) -> TrialContext:
            return TrialContext(run_id, folder, plan.driver, attempt.number, endpoint, partial(lend, post), cancel)

        def reopen() -> None:
            run.asked.discard(index)
            run.answered -= 1

        return self._work_for(agent, partial(remote.run_trial, key, request, context), expected, reopen, index)

    def _take_questions(
        self, agent: ActiveAgent, wanted: Callable[[Question], bool]
    ) -> tuple[_Expected, dict[str, Question]]:
        """Several attempts may be waiting for one question, which is asked once."""
        questions: dict[str, Question] = {}
        waiting: dict[str, list[int]] = {}
        for index, key, question in agent.questions():
            if wanted(question):
                questions[key] = question
                waiting.setdefault(key, []).append(index)
        agent.run.asked_questions.update(questions)
        expected = _Expected()
        for key, attempts in waiting.items():
            expected.add(key, attempts)
        return expected, questions

    def _batch(
        self, agent: ActiveAgent, requests: Iterable[tuple[str, HttpRequest]], probe: HttpRequest | None
    ) -> Batch:
        """`probe` is a request to the same model that is known to work."""
        settings, cancel = agent.store.config.settings, self._session.cancel
        writer, endpoint = JobWriter(settings.stream), self._preflight.endpoint_for(agent.plan, probe)

        def job(key: str, request: HttpRequest) -> Job:
            if is_for_agent(request):
                return agent.plan.driver.job(writer, key, request, endpoint)
            assert endpoint
            return writer.http(key, request, endpoint, request.model)

        return Batch(
            (job(*item) for item in takewhile(lambda _: not cancel.is_set(), requests)),
            self._stage.requests_each,
            settings.timeout,
            settings.max_retries,
            endpoint,
            files=writer.files,
            probe=job("probe", probe) if probe else None,
            shares_host=self._agents_per_host[agent.plan.agent.host] > 1,
        )

    def _host(self, agent: ActiveAgent) -> remote.RunnerSource:
        return partial(remote.on_host, self._session.runner(agent.store.run_id, agent.plan.agent.host))

    def _sandbox(self, agent: ActiveAgent, purpose: str) -> remote.RunnerSource:
        return partial(remote.in_sandbox, self._session.pool, agent.store.run_id, purpose, agent.run.journal.folder)

    def _work_for(
        self,
        agent: ActiveAgent,
        perform: Callable[[Post], None],
        expected: _Expected,
        reopen: Callable[[], None] | None = None,
        trial: int | None = None,
    ) -> Work:
        """`reopen` is given for work in a sandbox. It makes what went unanswered open again, for another sandbox."""
        run, purpose = agent.run, self._stage.purpose

        def record(event: WorkerEvent) -> None:
            match event:
                case Replied(replies):
                    run.journal.append(*(reply for reply in replies if reply.key in expected.attempts_by_key))
                case AgentPrepared(version):
                    run.prepared = True
                    if version is not None:
                        run.note("version", version)
                case SandboxLent(sandbox, at):
                    run.journal.note(f"lent|{sandbox}", at)
                case MachineUsed(name, is_sandbox, started, ended):
                    run.note_wave("sandbox" if is_sandbox else purpose, name, run.agent.name, started, ended)
                case WorkEnded(lost) if lost and not self._session.cancel.is_set():
                    self._handle_loss(agent, lost, reopen, trial)

        def grade(event: WorkerEvent) -> None:
            if not isinstance(event, Replied):
                return
            replies = {reply.key: reply for reply in event.replies if reply.key in expected.attempts_by_key}
            complete = expected.arrived(replies)
            run.grade(complete, replies, self._session.cancel)
            if purpose in ("cases", "trials"):
                run.answered += len(complete)
            if trial is not None:
                self._errors_in_a_row[agent] = 0 if trial in run.rows else self._errors_in_a_row[agent] + 1
            self._session.listen(agent.progress())

        return Work(perform, record, grade)

    def _handle_loss(
        self, agent: ActiveAgent, lost: HostLost, reopen: Callable[[], None] | None, trial: int | None
    ) -> None:
        session, run = self._session, agent.run
        if isinstance(lost, StoppedEarly):  # The machine answers, so the endpoint or the agent is at fault.
            self._preflight.mark_cold()
        elif reopen is None:
            session.lose(run.agent.host, str(lost))
        else:
            run.lost_sandboxes[trial] += 1
            if run.lost_sandboxes[trial] < session.pool.size and session.pool.has_usable_sandbox:
                session.say(f"{run.agent.name}'s unfinished work goes to another sandbox, because {lost}")
                reopen()
                return
        if trial is None:  # A trial's own row names the cause, and the agent's other trials go on.
            if str(lost) != session.problem(run.agent.host):
                session.say(str(lost))
            run.stop(str(lost))
