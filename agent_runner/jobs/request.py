"""The `http` kind of job: one request to the endpoint."""

from __future__ import annotations

from typing import Any

from agent_runner.context import Context


def perform(job: dict[str, Any], context: Context) -> dict[str, Any]:
    return context.request(job)
