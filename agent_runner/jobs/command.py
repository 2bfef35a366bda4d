"""The `command` kind of job: a prompt on standard input, the answer on standard output."""

from __future__ import annotations

import os
import time

from agent_runner.context import Context
from agent_runner.process import run_process
from agent_runner.protocol import Job, JobRecord


def perform(job: Job, context: Context) -> JobRecord:
    record: JobRecord = {"started": round(time.time(), 3)}
    env = {**os.environ, **job.get("env", {})}
    if context.endpoint:
        env.update(FLEET_ENDPOINT=context.endpoint["url"], OPENAI_BASE_URL=context.endpoint["url"])
        if key := context.endpoint.get("key"):
            env.update(FLEET_API_KEY=key, OPENAI_API_KEY=key)
    deadline = context.deadline(job)
    try:
        done = run_process(job["argv"], job.get("stdin", "").encode(), deadline, env)
    except OSError as error:
        return {**record, "fault": {"kind": "not_found", "message": f"cannot run {job['argv'][0]}: {error.strerror}"}}

    stderr = context.mask.in_message(done.stderr.decode("utf-8", "replace"))[-4000:]
    record.update({"wall_s": round(done.wall_s, 6), "exit_code": done.exit_code, "stderr": stderr})
    record["stdout"] = done.stdout.decode("utf-8", "replace")
    if done.first_output_s is not None:
        record["ttft_s"] = round(done.first_output_s, 6)
    if done.too_large:
        record["fault"] = {"kind": "loop", "message": "the command printed more than 1 MiB"}
    elif done.timed_out and deadline.fault:
        record["fault"] = {"kind": deadline.fault[0], "message": deadline.fault[1]}
    elif done.exit_code:
        # A crash cannot be told from an outage behind the command, so it is not scored as a wrong answer.
        message = f"{job['argv'][0]} exited {done.exit_code}: {stderr.strip()[-400:]}"
        record["fault"] = {"kind": "exit", "message": message}
    return record
