"""Checking that tasks measure something: the reference solution scores 1, and doing nothing scores 0."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from fleet.core import Listener
from fleet.engine.bench import bench
from fleet.engine.options import BenchOptions
from fleet.results.config import Selection, Settings, TaskAgent
from fleet.results.rows import TaskRow
from fleet.tasks.verdict import headline


@dataclass(frozen=True)
class TaskValidation:
    task: str
    oracle: float | None
    nop: float | None
    problem: str | None
    """None if the task passes both tests."""


def validate_tasks(
    path: Path, selection: Selection | None = None, on_event: Listener | None = None
) -> list[TaskValidation]:
    """Run both agents on every task in `path`. Of `selection`, the inventory and the sandboxes are used."""
    selection = (selection or Selection()).model_copy(update={"vmids": (), "hosts": None, "local": 1})
    with TemporaryDirectory(prefix="fleet-check-") as out:

        def rows_of(agent: TaskAgent) -> dict[str, TaskRow]:
            options = BenchOptions([path], selection, Settings(agent=agent), out=Path(out))
            return {row.id: row for row in bench(options, on_event=on_event)[0].rows if isinstance(row, TaskRow)}

        solved, untouched = rows_of("oracle"), rows_of("nop")
    return [_validation(row, untouched[name]) for name, row in solved.items()]


def _validation(oracle: TaskRow, nop: TaskRow) -> TaskValidation:
    # Doing nothing leaves no evidence, but its reward is known all the same.
    idle = headline(nop.rewards) if nop.rewards else None
    problem = None
    if not oracle.passed:
        reasons = [f"{check.check}: {check.detail}" for check in oracle.checks if not check.passed]
        reasons += [oracle.error.message] if oracle.error else []
        outcome = "was not graded" if oracle.reward is None else f"scores {oracle.reward:g}, not 1"
        problem = f"the oracle {outcome} ({'; '.join(reasons)})"
    elif idle is None:
        problem = f"doing nothing was not graded ({nop.error.message if nop.error else 'no reward'})"
    elif idle != 0:
        problem = f"doing nothing scores {idle:g}, not 0"
    return TaskValidation(oracle.id, oracle.reward, idle, problem)
