"""The log: `run.log` in each run folder, and standard error with `-v`. Known secrets are masked in both."""

import logging
import os
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from agent_runner.secrets import redact

LOG = "run.log"
MESSAGES = "fleet.messages"
"""The logger of what is also said to the user."""
_MAX_OPENING_LINES = 5000
_secrets: set[str] = set()


def mask_in_log(secrets: Iterable[str]) -> None:
    _secrets.update(secrets)


class _MaskingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        when = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(record.created))
        keys = (os.environ.get(name, "").strip() for name in ("FLEET_API_KEY", "PROXMOX_TOKEN_SECRET"))
        text = redact(super().format(record), {*_secrets, *keys})
        # What a host or a model wrote can neither forge a line nor steer a terminal.
        text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text) if not text.isprintable() else text
        return f"{when}.{int(record.msecs):03d}Z {record.levelname} {record.name}: {text}"


class RunLog(logging.Handler):
    """Writes to the runs that are being worked on. What was logged before the first of them goes to every run."""

    def __init__(self) -> None:
        super().__init__()
        self._opening: deque[str] = deque(maxlen=_MAX_OPENING_LINES)
        self._folders: Sequence[Path] = ()

    def write_to(self, folders: Sequence[Path]) -> None:
        self.acquire()
        try:
            self._folders = folders
            self._append("".join(self._opening))
        finally:
            self.release()

    def emit(self, record: logging.LogRecord) -> None:
        line = self.format(record) + "\n"
        if self._folders:
            self._append(line)
        else:
            self._opening.append(line)

    def _append(self, text: str) -> None:
        for folder in self._folders:
            # A full disk is reported by the write of a journal or a result, which matters more.
            with suppress(OSError), (folder / LOG).open("a", encoding="utf-8") as file:
                file.write(text)


@contextmanager
def logging_to(handler: logging.Handler) -> Iterator[None]:
    """Send all that fleet logs to `handler`. A program that uses the API sees no more of it than it asked for."""
    logger = logging.getLogger("fleet")
    level, propagate = logger.level, logger.propagate
    if not logger.isEnabledFor(logging.DEBUG):
        logger.setLevel(logging.DEBUG)
        logger.propagate = False
    handler.setFormatter(_MaskingFormatter())
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        logger.propagate = propagate
