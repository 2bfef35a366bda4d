"""What a caller asks of `bench`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fleet.errors import InputError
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
    params: Mapping[str, Any] = field(default_factory=dict)
    """Request parameters that override each agent's `fleet_params`."""
    needs_quality: bool = False
    """Refuse a suite whose content nothing would check, as `--fail-under` must."""
    resume_command: str | None = None
    """What the user is told to run after an interruption. Default: `fleet resume` with the runs' folders."""


@dataclass(frozen=True)
class Arm:
    """One side of an experiment. It gets runs of its own, interleaved with the other arms'."""

    name: str
    out: Path
    variables: Mapping[str, Any] = field(default_factory=dict)
    """These override each host's `fleet_*` variables."""


def check_label(label: str | None) -> None:
    if label is not None and (label.split(":")[0] in ("", "latest") or "@" in label or "~" in label):
        raise InputError("A label cannot be empty, hold `@` or `~`, or be `latest`, since those name other things.")
