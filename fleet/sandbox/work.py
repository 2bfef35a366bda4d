"""Work that needs a fresh sandbox to itself, such as one trial of a task."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from fleet.results.config import Agent
from fleet.sandbox.machine import SandboxSpec
from fleet.wire.endpoint import Endpoint
from fleet.wire.reply import Reply

if TYPE_CHECKING:
    from fleet.sandbox.sandbox import Sandbox


@dataclass(frozen=True)
class WorkContext:
    run_id: str
    folder: Path
    agent: Agent
    attempt: int
    endpoint: Endpoint | None
    secrets: tuple[str, ...]
    """Values that must appear in no stored file."""
    fresh: Callable[[SandboxSpec], AbstractContextManager["Sandbox"]]
    """Lends a clean sandbox. Hold one at a time: there may be no second."""
    stop: threading.Event


class SandboxWork(ABC):
    @abstractmethod
    def perform(self, context: WorkContext) -> Reply:
        """Do the work, and return its raw facts for the journal in `body`.

        May raise `HostLost`, `InputError` or `Interrupted`. A reply with a `fault` is an outage.
        """
