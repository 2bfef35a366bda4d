"""Running a process with bounds on its time and output, and leaving none of its group behind."""

from __future__ import annotations

import contextlib
import os
import selectors
import signal
import subprocess
import time
from typing import IO, Any, Mapping, NamedTuple, Sequence, cast

from agent_runner.deadline import TAIL, Deadline

_groups: set[int] = set()


class Finished(NamedTuple):
    exit_code: int
    stdout: bytes
    stderr: bytes
    wall_s: float
    first_output_s: float | None
    timed_out: bool
    too_large: bool


def run_process(
    argv: Sequence[str],
    stdin: bytes = b"",
    timeout: float | Deadline = 120,
    env: Mapping[str, str] | None = None,
    cwd: str | None = None,
    limit: int = 1024 * 1024,
    **popen: Any,
) -> Finished:
    """Raises `OSError` if it cannot start. Standard output past `limit` ends it; of standard error the end is kept.

    `timeout` is its whole time in seconds, or a `Deadline` that follows its standard output.
    """
    deadline = timeout if isinstance(timeout, Deadline) else Deadline(timeout)
    started = time.perf_counter()
    pipe = subprocess.PIPE
    child = subprocess.Popen(
        argv, stdin=pipe, stdout=pipe, stderr=pipe, env=env, cwd=cwd, start_new_session=True, bufsize=0, **popen
    )
    _groups.add(child.pid)
    feed, out, err = (cast("IO[bytes]", file) for file in (child.stdin, child.stdout, child.stderr))
    output = {out: bytearray(), err: bytearray()}
    unsent = memoryview(stdin)
    first = None
    os.set_blocking(feed.fileno(), False)
    with child, selectors.DefaultSelector() as selector:
        selector.register(feed, selectors.EVENT_WRITE)
        selector.register(out, selectors.EVENT_READ)
        selector.register(err, selectors.EVENT_READ)
        try:
            while selector.get_map() and len(output[out]) <= limit and not deadline.is_over(time.perf_counter()):
                # What it started in the background may hold the pipes open after it has gone.
                gone = child.poll() is not None
                if gone:
                    _kill(child.pid)
                events = selector.select(0 if gone else 0.05)
                if gone and not events:
                    break
                for key, _ in events:
                    file = cast("IO[bytes]", key.fileobj)
                    if file is feed:
                        unsent = _send(feed, unsent)
                        more = bool(unsent)
                    else:
                        piece = os.read(key.fd, 65536)
                        output[file] += piece
                        more = bool(piece)
                        if piece and file is out and deadline is timeout:
                            deadline.heard(time.perf_counter(), lambda: output[out][-TAIL:].decode("latin-1"))
                    if not more:
                        selector.unregister(file)
                        file.close()
                del output[err][:-limit]
                if first is None and output[out]:
                    first = time.perf_counter() - started
            too_large = len(output[out]) > limit
            while child.poll() is None and not too_large and not deadline.is_over(time.perf_counter()):
                with contextlib.suppress(subprocess.TimeoutExpired):
                    child.wait(0.05)
            timed_out = child.returncode is None and not too_large
            wall_s = time.perf_counter() - started
        finally:
            _kill(child.pid)
            _groups.discard(child.pid)
    return Finished(
        child.returncode, bytes(output[out][:limit]), bytes(output[err]), wall_s, first, timed_out, too_large
    )


def _send(feed: IO[bytes], unsent: memoryview) -> memoryview:
    try:
        return unsent[os.write(feed.fileno(), unsent[:65536]) :]
    except BrokenPipeError:
        return unsent[:0]


def _kill(group: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGKILL)


def end_all() -> None:
    """End every process that `run_process` is waiting for."""
    for group in _groups.copy():
        _kill(group)
