"""The suite in $QUIZ as an Inspect task."""

import json
import os
from pathlib import Path

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import includes
from inspect_ai.solver import generate


@task
def quiz():
    cases = json.loads(Path(os.environ["QUIZ"]).read_text())
    samples = [Sample(input=case["prompt"], target=case["expected_contains"][0]) for case in cases]
    return Task(dataset=samples, solver=generate(), scorer=includes())
