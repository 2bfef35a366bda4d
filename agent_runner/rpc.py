"""One call from the controller: take its files, start or stop a batch, and send back what is new.

`agent_runner.protocol.Call` describes it.
"""

from __future__ import annotations

import fcntl
import json
import os
import sys
import time
import zlib
from typing import TYPE_CHECKING, Any, BinaryIO

from agent_runner.status import batches, is_running

if TYPE_CHECKING:
    from agent_runner.protocol import BatchSettings, Call

MARK = b"\n--fleet-answer--\n"
MAX_BYTES = 4 * 1024 * 1024


def main(folder: str) -> None:
    os.umask(0o077)
    try:
        answer, payload = _serve(folder, sys.stdin.buffer)
    except OSError as error:
        answer, payload = {"failure": str(error)}, b""
    sys.stdout.buffer.write(MARK + json.dumps(answer).encode() + b"\n")
    sys.stdout.buffer.write(payload)
    sys.stdout.buffer.flush()
    os._exit(0)


def _serve(folder: str, source: BinaryIO) -> tuple[dict[str, Any], bytes]:
    call: Call = json.loads(source.readline())
    for name, offset, size, packed in call.get("files", ()):
        with open(os.open(os.path.join(folder, name), os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
            file.seek(offset)
            file.write(zlib.decompress(source.read(size)) if packed else source.read(size))
    if "start" in call:
        _start(folder, call["start"])
    if call.get("stop") or call.get("clean"):
        from agent_runner import cleanup

        if call.get("clean"):
            return cleanup.clean(folder), b""
        cleanup.stop_batches(folder)
    if "fetch" in call:
        return {}, b"".join(_read(os.path.join(folder, name), at, size) for name, at, size in call["fetch"])
    if "batch" in call:
        return _collect(os.path.join(folder, call["batch"]), call["offset"], call["wait"])
    return {"batches": batches(folder), "python": sys.version.split()[0]}, b""


def _start(folder: str, batch: BatchSettings) -> None:
    """Fork, so that the keys in `batch` reach the detached process through memory alone."""
    stem = os.path.join(folder, batch["id"])
    with open(stem + ".lock", "ab", buffering=0) as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            open(stem + ".journal", "xb").close()
        except (BlockingIOError, FileExistsError):
            return
        pid = os.fork()
        if pid:
            try:
                lock.write(b"%d" % pid)
            except OSError:
                os.kill(pid, 9)  # Without its id on record, nothing could stop it later.
                raise
            return
        try:
            os.setsid()
            null = os.open(os.devnull, os.O_RDWR)
            for stream in (0, 1, 2):
                os.dup2(null, stream)
            os.environ["FLEET_WORK_FOLDER"] = folder
            from agent_runner.worker import Worker

            why = Worker(folder, batch).run()
            with open(stem + ".why", "w", encoding="utf-8") as end:
                end.write(why)
            os.replace(end.name, stem + ".end")  # On a full disk it would be empty, which means that all went well.
        finally:
            os._exit(0)


def _collect(stem: str, offset: int, wait: float) -> tuple[dict[str, Any], bytes]:
    """The journal from `offset`, once the batch has ended, much has gathered, or `wait` seconds have passed."""
    os.utime(stem + ".lock")
    started = time.monotonic()
    while running := is_running(stem):
        waited = time.monotonic() - started
        if waited >= wait or os.path.getsize(stem + ".journal") - offset >= MAX_BYTES // 4:
            break
        time.sleep(min(0.002 + waited / 20, 0.02))
    data = _read(stem + ".journal", offset, MAX_BYTES)
    answer: dict[str, Any] = {"more": running or len(data) == MAX_BYTES}
    if not running:
        answer["why"] = _why_ended(stem)
    return answer, zlib.compress(data, 1)


def _why_ended(stem: str) -> str:
    if os.path.exists(stem + ".end"):
        return _read(stem + ".end", 0, 2000).decode("utf-8", "replace")
    is_full = not os.statvfs(stem + ".lock").f_bavail
    return f"no space is left for {os.path.dirname(stem)}" if is_full else "the runner was killed"


def _read(path: str, offset: int, size: int) -> bytes:
    with open(path, "rb") as file:
        file.seek(offset)
        return file.read(size)
