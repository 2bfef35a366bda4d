# SPDX-License-Identifier: GPL-3.0-or-later
"""One line of JSON for each event of a user's playbook. Of a task's result, only the cause of a failure is printed."""

import json
from typing import Any

from ansible.plugins.callback import CallbackBase

from fleet.hosts.frames import EVENT_PREFIX

DOCUMENTATION = """
name: outcome
type: stdout
short_description: Tell fleet how a playbook went
description: Prints a line of JSON for each play, and for each task's end on each host.
author: fleet
"""


class CallbackModule(CallbackBase):  # type: ignore[misc]
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "stdout"
    CALLBACK_NAME = "fleet.bench.outcome"

    def v2_playbook_on_play_start(self, play: Any) -> None:
        _print(event="play", name=play.get_name())

    def v2_playbook_on_no_hosts_matched(self) -> None:
        _print(event="unmatched")

    def v2_runner_on_ok(self, result: Any) -> None:
        _print_task("changed" if result.is_changed() else "ok", result)

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        _print_task("ignored" if ignore_errors else "failed", result, _cause(result.result))

    def v2_runner_on_unreachable(self, result: Any) -> None:
        _print_task("unreachable", result, _cause(result.result))


def _cause(result: Any) -> str:
    """The message and the last line of standard error, from the first item that failed if the task is a loop."""
    result = next((item for item in result.get("results", ()) if hasattr(item, "get") and item.get("failed")), result)
    stderr = str(result.get("stderr") or result.get("module_stderr") or "").strip().splitlines()
    return " ".join([str(result.get("msg") or result.get("censored") or ""), *stderr[-1:]]).strip()


def _print_task(event: str, result: Any, cause: str = "") -> None:
    _print(event=event, host=result.host.get_name(), name=result.task.get_name(), cause=cause)


def _print(**event: str) -> None:
    print(f"\n{EVENT_PREFIX}{json.dumps(event)}", flush=True)
