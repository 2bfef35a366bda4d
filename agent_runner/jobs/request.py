"""The `http` kind of job: one request to the endpoint."""

from __future__ import annotations

from agent_runner.context import Context
from agent_runner.protocol import Job, JobRecord


def perform(job: Job, context: Context) -> JobRecord:
    return context.request(job)
