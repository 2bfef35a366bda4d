"""The detached process: it works through one plan, and journals each record at once."""

from __future__ import annotations

import importlib
import itertools
import json
import os
import signal
import sys
import threading
import time
from collections import deque
from functools import lru_cache
from typing import Any

from agent_runner.context import Context
from agent_runner.pace import OneCore, read_headers_directly
from agent_runner.protocol import JOB_MODULES, is_outage
from agent_runner.secrets import forms, redact, to_line

ABANDONED_S = 900.0
_OUTAGES_BEFORE_PROBE = 3
_module = lru_cache(importlib.import_module)


class Worker:
    """Threads take jobs from the plan until it ends, the endpoint is plainly down, or nobody collects any more."""

    def __init__(self, folder: str, batch: dict[str, Any]) -> None:
        self._batch = batch
        self._stem = os.path.join(folder, batch["id"])
        self._context = Context(folder, batch)
        self._secrets = forms(batch["secrets"])
        self._journal = os.open(self._stem + ".journal", os.O_WRONLY | os.O_APPEND)
        self._reading, self._writing = threading.Lock(), threading.Lock()
        self._unwritten: deque[bytes] = deque()
        self._lines = itertools.count(1)
        self._outages = 0
        self._why_stopped = ""
        self._finished = threading.Event()

    def run(self) -> str:
        """Why it stopped early, or nothing if every job was done."""
        signal.signal(signal.SIGTERM, lambda *_: self._leave())
        read_headers_directly()
        threading.stack_size(1024 * 1024)
        with open(self._stem + ".plan", "rb", buffering=256 * 1024) as self._plan:
            threads = [threading.Thread(target=self._work, daemon=True) for _ in range(self._batch["concurrency"])]
            for thread in threads:
                thread.start()
            cores = OneCore(threads)
            for thread in threads:
                while thread.is_alive():
                    thread.join(0.2)
                    cores.review()
                    if time.time() - os.path.getmtime(self._stem + ".lock") > self._batch.get("patience", ABANDONED_S):
                        self._halt("the runner stopped because nobody was collecting its results")
        return redact(self._why_stopped, self._batch["secrets"])

    def _work(self) -> None:
        try:
            while not self._context.stop.is_set():
                with self._reading:
                    line = self._plan.readline()
                if not line:
                    return
                job = json.loads(line)
                record = self._perform(job)
                self._write({"key": job["key"], **record})
                self._watch_for_outage(record)
        except Exception as error:
            self._halt(f"the runner failed: {error!r}")

    def _perform(self, job: dict[str, Any]) -> dict[str, Any]:
        name = JOB_MODULES[job["kind"]]
        try:
            record: dict[str, Any] = _module(name).perform(job, self._context)
        except Exception as error:
            return {"fault": {"kind": "runner", "message": f"the runner could not do the job: {error!r}"}}
        return record

    def _write(self, record: dict[str, Any]) -> None:
        record["id"] = f"{self._batch['id']}:{next(self._lines)}"
        self._unwritten.append(to_line(record, self._secrets))
        # Whoever is writing takes this line along, so that no thread waits for another.
        while self._unwritten and self._writing.acquire(blocking=False):
            try:
                lines = b"".join([self._unwritten.popleft() for _ in range(len(self._unwritten))])
                if not self._finished.is_set() and os.write(self._journal, lines) < len(lines):
                    self._finished.set()  # Nothing may follow a torn line.
                    raise OSError("no space left for the journal")
            finally:
                self._writing.release()

    def _watch_for_outage(self, record: dict[str, Any]) -> None:
        """Some cases fail by themselves. The endpoint is down only if the warm-up request, once sound, fails too."""
        self._outages = self._outages + 1 if _is_outage(record) else 0
        if self._outages == _OUTAGES_BEFORE_PROBE and self._batch.get("probe"):
            probed = self._perform(self._batch["probe"])
            if _is_outage(probed):
                self._halt(f"stopped early, as the endpoint is down: {probed['fault']['message']}")
            self._outages = 0

    def _halt(self, why: str) -> None:
        self._why_stopped = self._why_stopped or why
        self._context.stop.set()

    def _leave(self) -> None:
        """What is in flight is dropped: a job that is cut short must not be journalled as if it had failed."""
        self._finished.set()
        self._context.stop.set()
        process = sys.modules.get("agent_runner.process")
        if process:
            process.end_all()
        os._exit(0)


def _is_outage(record: dict[str, Any]) -> bool:
    return bool(record.get("fault")) and is_outage(record["fault"]["kind"], record.get("status"))
