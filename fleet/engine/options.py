"""What a caller asks of a run, and what it hears back while the run goes on."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fleet.results.config import Selection, Settings
from fleet.results.stored import RESULTS


@dataclass(frozen=True)
class BenchOptions:
    suites: Sequence[str | Path]
    selection: Selection = field(default_factory=Selection)
    settings: Settings = field(default_factory=Settings)
    endpoint: str | None = field(default=None, repr=False)
    models: Sequence[str] = ()
    out: Path = RESULTS
    label: str | None = None


@dataclass(frozen=True)
class Arm:
    """One side of an experiment. It gets runs of its own, interleaved with the other arms'."""

    name: str
    out: Path
    variables: Mapping[str, Any] = field(default_factory=dict)
    """Laid over each host's `fleet_*` variables."""


@dataclass(frozen=True, slots=True)
class Message:
    text: str


@dataclass(frozen=True, slots=True)
class Progress:
    """How far one agent has come in one run."""

    run: str
    agent: str
    answered: int
    total: int
    passed: int


Listener = Callable[[Message | Progress], None]
"""Called from several threads."""


def unheard(event: Message | Progress) -> None:
    """The listener of a caller that gave none."""
