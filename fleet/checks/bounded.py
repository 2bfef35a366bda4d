"""Patterns and schemas, applied in a worker process that can be stopped.

A match in `re` can be interrupted only by a signal in the main thread, and holds the interpreter's lock meanwhile.
"""

import atexit
import json
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from fleet.wire.evidence import Ungraded

TIME_LIMIT_S = 1
"""Of processor time, so that a busy controller does not change a verdict."""


class OutOfTime(Exception):
    pass


class _Worker:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.process: subprocess.Popen[bytes] | None = None

    def ask(self, question: bytes) -> bytes:
        with self.lock:
            if self.process is None:
                script = Path(__file__).with_name("bounded_worker.py")
                self.process = subprocess.Popen(
                    [sys.executable, "-P", "-W", "ignore", script, str(TIME_LIMIT_S)],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,
                    start_new_session=True,
                )
                atexit.register(self.stop)
            assert self.process.stdin and self.process.stdout
            answer = b""
            try:
                with suppress(BrokenPipeError):
                    self.process.stdin.write(question)
                    self.process.stdin.flush()
                    answer = self.process.stdout.readline()
            finally:
                if not answer:  # Also after Ctrl-C: a late answer must not be taken for the next question's.
                    self.stop()
            return answer

    def stop(self) -> None:
        process, self.process = self.process, None
        atexit.unregister(self.stop)
        if process:
            with suppress(BrokenPipeError), process:
                process.kill()


_WORKER = _Worker()


def ask_worker(job: str, rule: Any, subject: Any) -> Any:
    line = _WORKER.ask(json.dumps([job, rule, subject]).encode() + b"\n")
    if not line:
        raise Ungraded("check", "The process that applies patterns and schemas ended unexpectedly.")
    outcome, value = json.loads(line)
    if outcome == "timeout":
        raise OutOfTime
    if outcome == "error":
        raise Ungraded("check", f"The case's pattern or schema could not be applied: {value}")
    return value
