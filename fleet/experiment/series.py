"""A series of experiments: each change, what it gained, and whether it was kept."""

from collections.abc import Iterable
from pathlib import Path

from pydantic import ValidationError

from fleet.analysis.gate.verdict import Decision, Verdict
from fleet.errors import InputError
from fleet.experiment.stored import EXPERIMENTS, PLAN, VERDICT, read_stored
from fleet.record import Record
from fleet.results.config import FORMAT_VERSION

_OUTCOMES = {"promote": "kept", "promote-with-monitoring": "kept", "revert": "reverted", "hold": "held"}


class SeriesEntry(Record):
    name: str
    hypothesis: str
    timestamp: str
    folder: str
    change: str | None = None
    baseline_reward: float | None = None
    candidate_reward: float | None = None
    delta: float | None = None
    interval: tuple[float, float] | None = None
    p_value: float | None = None
    decision: Decision | None = None
    outcome: str = "unfinished"
    """`kept`, `reverted`, `held`, `blocked`, `needs-review` or `unfinished`."""


class Series(Record):
    schema_version: int = FORMAT_VERSION
    steps: tuple[SeriesEntry, ...]
    """Oldest first."""


def experiments_in(folder: Path) -> list[Path]:
    """`folder` if it is an experiment's, else the experiments in it, or in its `experiments/`."""
    patterns = (PLAN, f"*/{PLAN}", f"{EXPERIMENTS}/*/{PLAN}")
    return next(filter(None, ([plan.parent for plan in folder.glob(pattern)] for pattern in patterns)), [])


def read_series(folders: Iterable[Path]) -> Series:
    return Series(steps=tuple(sorted(map(_entry, folders), key=lambda step: (step.timestamp, step.folder))))


def _entry(folder: Path) -> SeriesEntry:
    known = read_stored(folder).model_dump(include={"name", "hypothesis", "timestamp"}) | {"folder": str(folder)}
    if not (folder / VERDICT).is_file():
        return SeriesEntry(**known)
    try:
        verdict = Verdict.model_validate_json((folder / VERDICT).read_bytes())
    except ValidationError:
        raise InputError(f"{folder / VERDICT} is damaged. Write it again with: fleet experiment {folder}") from None
    return SeriesEntry(
        **known,
        change="; ".join(f"{c.variable}: {c.baseline[:40]} → {c.candidate[:40]}" for c in verdict.changes) or None,
        baseline_reward=verdict.baseline.mean_reward if verdict.baseline else None,
        candidate_reward=verdict.candidate.mean_reward if verdict.candidate else None,
        delta=verdict.mean_reward_delta,
        interval=verdict.confidence_interval,
        p_value=verdict.p_value,
        decision=verdict.decision,
        outcome=_OUTCOMES.get(verdict.decision, verdict.decision),
    )
