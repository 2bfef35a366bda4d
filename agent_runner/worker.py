"""The detached process: it does the jobs of one plan, and writes each record to the journal at once."""

from __future__ import annotations

import importlib
import itertools
import json
import os
import signal
import sys
import threading
import time
from functools import lru_cache

from agent_runner.context import Context
from agent_runner.deadline import waited_in_full
from agent_runner.protocol import JOB_MODULES, BatchSettings, Job, JobRecord, is_outage
from agent_runner.tuning import OneCore, read_headers_directly

ABANDONED_S = 900.0
_OUTAGES_BEFORE_PROBE = 3
_LIST_MODELS: Job = {"kind": "http", "route": "models", "timeout": 30}
_module = lru_cache(importlib.import_module)


class Worker:
    """Threads take jobs from the plan until it ends, the endpoint is plainly down, or nobody collects any more."""

    def __init__(self, folder: str, batch: BatchSettings) -> None:
        self._batch = batch
        self._stem = os.path.join(folder, batch["id"])
        self._context = Context(folder, batch)
        self._journal = os.open(self._stem + ".journal", os.O_WRONLY | os.O_APPEND)
        self._reading, self._writing = threading.Lock(), threading.Lock()
        self._lines = itertools.count(1)
        self._outages = 0
        self._why_stopped = ""
        self._touched, self._collected_at = 0, time.monotonic()
        self._journal_closed = threading.Event()

    def run(self) -> str:
        """Why it stopped early, or nothing if every job was done."""
        signal.signal(signal.SIGTERM, lambda *_: self._terminate())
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
                    self._halt_if_abandoned()
        return self._context.mask.in_message(self._why_stopped)

    def _halt_if_abandoned(self) -> None:
        """Each collection touches the lock file. Only a change of its time counts, since the clock may be set."""
        touched = os.stat(self._stem + ".lock").st_mtime_ns
        if touched != self._touched:
            self._touched, self._collected_at = touched, time.monotonic()
        elif time.monotonic() - self._collected_at > self._batch.get("patience", ABANDONED_S):
            self._halt("the runner stopped because nobody was collecting its results")

    def _work(self) -> None:
        try:
            while not self._context.stop.is_set():
                with self._reading:
                    line = self._plan.readline()
                if not line or self._context.stop.is_set():
                    return
                job = json.loads(line.decode())
                record = self._perform(job)
                self._write({"key": job["key"], **record})
                self._watch_for_outage(job, record)
        except Exception as error:
            self._halt(f"the runner failed: {error!r}")

    def _perform(self, job: Job) -> JobRecord:
        name = JOB_MODULES[job["kind"]]
        try:
            record: JobRecord = _module(name).perform(job, self._context)
        except Exception as error:
            return {"fault": {"kind": "runner", "message": f"the runner could not do the job: {error!r}"}}
        return record

    def _write(self, record: JobRecord) -> None:
        record["id"] = f"{self._batch['id']}:{next(self._lines)}"
        line = self._context.mask.to_line(record)
        with self._writing:
            if not self._journal_closed.is_set() and os.write(self._journal, line) < len(line):
                self._journal_closed.set()  # Nothing may follow a torn line.
                raise OSError("no space left for the journal")

    def _watch_for_outage(self, job: Job, record: JobRecord) -> None:
        """Some cases fail by themselves. The endpoint is down only if the probe, which once worked, fails too."""
        if not _is_outage(record):
            self._outages = 0
            return
        self._outages += _OUTAGES_BEFORE_PROBE if waited_in_full(record["fault"]["kind"], self._context.timeout) else 1
        with self._reading:  # No job starts meanwhile, or each would wait out the same outage.
            if self._outages < _OUTAGES_BEFORE_PROBE or self._context.stop.is_set():
                return
            if self._context.probe:
                probed = self._perform(self._context.probe)
                is_down = _is_outage(probed)
            elif job["kind"] == "command" and record["fault"]["kind"] == "silence" and self._context.endpoint:
                # Nothing is known to work for a command, so only an endpoint that gives no reply at all is down.
                probed = self._perform(_LIST_MODELS)
                is_down = probed.get("fault", {}).get("kind") in ("connection", "silence")
            else:
                return
            if is_down:
                self._halt(f"stopped early, as the endpoint is down: {probed['fault']['message']}")
            self._outages = 0

    def _halt(self, why: str) -> None:
        self._why_stopped = self._why_stopped or why
        self._context.stop.set()

    def _terminate(self) -> None:
        """Exit on SIGTERM. Jobs in flight are dropped, since one that is cut short must not be recorded as failed."""
        self._journal_closed.set()
        self._context.stop.set()
        process = sys.modules.get("agent_runner.process")
        if process:
            process.end_all()
        os._exit(0)


def _is_outage(record: JobRecord) -> bool:
    return bool(record.get("fault")) and is_outage(record["fault"]["kind"], record.get("status"))
