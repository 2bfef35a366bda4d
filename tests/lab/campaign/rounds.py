"""One round: run, break, repair, resume, check."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field

from fleet.results.schemas import verify
from tests.lab.campaign import checks
from tests.lab.campaign.kinds import KINDS
from tests.lab.campaign.mishaps import MISHAPS, once
from tests.lab.campaign.stage import staged

HUNG_S = 300


@dataclass(frozen=True)
class Undisturbed:
    verdicts: list[str]
    requests: int
    start_s: float
    end_s: float


@dataclass
class Outcome:
    plan: dict
    landed: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    exits: list[int] = field(default_factory=list)
    hint_s: list[float] = field(default_factory=list)
    """From each Ctrl-C or SIGTERM to the resume command."""
    stop_s: list[float] = field(default_factory=list)
    """From each to the command's end."""
    seconds: float = 0
    log: str = ""


def run_undisturbed(lab, kind):
    with staged(lab, KINDS[kind]) as stage:
        before, command = checks.Before(stage), stage.bench()
        _wait(command)
        problems = [*before.leftovers(), *checks.leaks(stage)]
        assert command.code == 0 and not problems, f"{kind}: {problems}\n{command.output}"
        times = [request.time for request in stage.server.requests if b"case-" in request.body]
        verdicts = checks.verdicts(checks.result_of(stage.run_folder))
        return Undisturbed(verdicts, len(stage.asked()), times[0] - command.started, command.ended_at - times[-1])


def play(lab, plan, undisturbed):
    started = time.monotonic()
    is_silent = any(strike.mishap == "endpoint: silence" for strike in plan.first)
    with staged(lab, KINDS[plan.kind], timeout=5 if is_silent else 20) as stage:
        outcome = _Round(stage, plan, undisturbed).play()
        outcome.exits = [command.code for command in stage.commands]
        outcome.log = "\n".join(f"$ fleet {' '.join(c.arguments)}\n{c.output}[{c.code}]" for c in stage.commands)
    outcome.seconds = round(time.monotonic() - started, 1)
    return outcome


def _wait(command):
    if not command.ended.wait(HUNG_S):
        command.process.kill()
        command.ended.wait(10)


class _Round:
    def __init__(self, stage, plan, undisturbed):
        self.stage, self.plan, self.undisturbed = stage, plan, undisturbed
        self.outcome = Outcome(asdict(plan))

    def play(self):
        stage, problems = self.stage, self.outcome.problems
        before = checks.Before(stage)
        self.attempt(self.plan.first)
        if self.plan.second:
            self.attempt(self.plan.second)
        if self.plan.next_run:
            _wait(other := stage.bench(stage.disk / "other"))
            problems += [f"the next run exited {other.code}"] if other.code else []
            problems += [f"after the next run, {problem}" for problem in before.leftovers()]
        if (last := self.attempt(())).code:
            problems.append(f"after the repair, fleet {last.arguments[0]} exited {last.code}")
        problems += checks.same_rows(checks.result_of(stage.run_folder), self.undisturbed.verdicts)
        problems += [f"fleet verify: {problem}" for problem in verify(stage.run_folder)] if stage.run_folder else []
        problems += before.leftovers()
        return self.outcome

    def attempt(self, strikes):
        """Resume the run, or start it if there is none yet. Afterwards all is repaired."""
        stage, outcome = self.stage, self.outcome
        had, since, folder = checks.answered(stage), len(stage.server.requests), stage.run_folder
        command = stage.start("resume", folder) if folder else stage.bench()
        with ThreadPoolExecutor() as threads:
            landings = [threads.submit(self.strike, strike, command, since, len(had)) for strike in strikes]
            _wait(command)
        outcome.landed += [strike.mishap for strike, landed in zip(strikes, landings, strict=True) if landed.result()]
        result = checks.result_of(stage.run_folder)
        outcome.problems += checks.ending(command, result, self.undisturbed.verdicts)
        outcome.problems += checks.asked_again(stage, had, since)
        outcome.problems += checks.leaks(stage)
        if command.code == 130 and stage.run_folder:
            outcome.stop_s.append(round(command.ended_at - command.signalled_at, 2))
            if "controller's disk full" not in outcome.landed and not folder:
                outcome.problems += checks.interruption(command, result)
            if (waited := checks.seconds_to_hint(command)) is not None:
                outcome.hint_s.append(round(waited, 2))
        stage.repair()
        return command

    def strike(self, strike, command, since, had):
        """Moments are counted in requests where they can be, so that a busy machine does not shift them."""
        stage, usual, dice = self.stage, self.undisturbed, random.Random(f"{self.plan.name} {strike}")
        due = max(usual.requests - had, 0)
        requests, seconds = {
            "start": (0, strike.share * usual.start_s),
            "cases": (min(due, 1) + int(strike.share * due * 0.7), dice.uniform(0, 0.1)),
            "end": (due, strike.share * usual.end_s * 0.7),
        }[strike.phase]
        once(command, lambda: len(stage.asked(since)) >= requests)
        if strike.phase == "start":
            once(command, lambda: stage.asked(since) or time.time() > command.started + seconds)
        else:
            command.ended.wait(seconds)
        if command.ended.is_set():
            return False
        landed = MISHAPS[strike.mishap](stage, command, dice)
        self.outcome.problems += checks.leaks(stage)  # Work folders and command lines are there only now.
        return landed
