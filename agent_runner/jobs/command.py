"""The `command` kind of job: a prompt on standard input, the answer on standard output."""

from __future__ import annotations

import os
import time
from typing import Any

from agent_runner.context import Context
from agent_runner.process import run_process
from agent_runner.secrets import redact


def perform(job: dict[str, Any], context: Context) -> dict[str, Any]:
    record: dict[str, Any] = {"started": round(time.time(), 3)}
    timeout = job.get("timeout", context.timeout)
    env = {**os.environ, **job.get("env", {})}
    if context.endpoint:
        env.update(FLEET_ENDPOINT=context.endpoint["url"], OPENAI_BASE_URL=context.endpoint["url"])
        if context.endpoint.get("key"):
            env.update(FLEET_API_KEY=context.endpoint["key"], OPENAI_API_KEY=context.endpoint["key"])
    try:
        done = run_process(job["argv"], job.get("stdin", "").encode(), timeout, env)
    except OSError as error:
        return {**record, "fault": {"kind": "not_found", "message": f"cannot run {job['argv'][0]}: {error.strerror}"}}

    stderr = redact(done.stderr.decode("utf-8", "replace"), context.secrets)[-4000:]
    record.update(wall_s=round(done.wall_s, 6), exit_code=done.exit_code, stderr=stderr)
    record["stdout"] = done.stdout.decode("utf-8", "replace")
    if done.first_output_s is not None:
        record["ttft_s"] = round(done.first_output_s, 6)
    if done.too_large:
        record["fault"] = {"kind": "loop", "message": "the command printed more than 1 MiB"}
    elif done.timed_out and done.stdout:
        record["fault"] = {"kind": "deadline", "message": f"still answering after {timeout:g} s"}
    elif done.timed_out:
        record["fault"] = {"kind": "silence", "message": f"the command printed nothing within {timeout:g} s"}
    elif done.exit_code:
        # A crash cannot be told from an outage behind the command, so it is not scored as a wrong answer.
        record["fault"] = {
            "kind": "exit",
            "message": f"{job['argv'][0]} exited {done.exit_code}: {stderr.strip()[-400:]}",
        }
    return record
