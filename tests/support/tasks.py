"""Writing small Harbor tasks, and running one trial of them in bubblewrap."""

import json
import threading
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent

from fleet.agents.drivers import driver_for
from fleet.core import TrialContext
from fleet.results.config import Agent, Profile, Settings
from fleet.tasks.facts import TrialFacts
from fleet.tasks.format.load import load_tasks
from fleet.tasks.trial.run import Trial
from fleet.tasks.verdict import TrialGrade, grade_trial

OFFLINE = '[environment]\nnetwork_mode = "no-network"\nworkdir = "/app"\n'


def rewarding(condition):
    return f"#!/bin/bash\nif (set -x; {condition}); then echo 1; else echo 0; fi > /logs/verifier/reward.txt\n"


def write_task(folder, toml=OFFLINE, dockerfile="", solve="touch done", test="test -e done", files=None):
    """`test` is a condition. A file given as None is left out."""
    defaults = {
        "task.toml": toml,
        "instruction.md": "Make the file `done`.\n",
        "environment/Dockerfile": "FROM debian:12-slim\n" + dedent(dockerfile),
        "solution/solve.sh": f"#!/bin/bash\n{dedent(solve)}\n",
        "tests/test.sh": rewarding(test),
    }
    for name, text in (defaults | (files or {})).items():
        if text is not None:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
    return folder


@dataclass
class Tried:
    facts: TrialFacts
    verdict: TrialGrade
    folder: Path

    def json(self, name):
        return json.loads((self.folder / name).read_text())

    @property
    def printed(self):
        """What went wrong, for an assertion's message."""
        return [self.verdict, *(path.read_text() for path in self.folder.rglob("*.txt"))]


def try_task(pool, task, agent="oracle", endpoint=None, profile=None, **options):
    (case,) = load_tasks(task).cases
    settings, profile = Settings(agent=agent, **options), profile or Profile(model="good")
    run = task.parent / "run"
    driver = driver_for(Agent(name="one", host="one", profile=profile), settings, runs_trials=True)
    context = TrialContext("run1", run, driver, 1, endpoint, lambda spec: pool.fresh("test", spec), threading.Event())
    facts = TrialFacts.model_validate(Trial(case, task.parent).perform(context).body)
    return Tried(facts, grade_trial(case.task, facts), run / facts.trial)
