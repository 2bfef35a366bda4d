"""Running models' code in a sandbox. `agent_runner.jobs.code` confines each snippet there."""

import secrets
import threading
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict

from fleet.errors import HostLost, InputError
from fleet.hosts.runner_client import Batch, RunnerClient
from fleet.sandbox.sandbox import Sandbox
from fleet.wire.reply import Reply
from fleet.wire.requests import CodeRequest, Language

_PACKAGES = {"python": "python3", "bash": "bash", "powershell": "PowerShell 7 (pwsh)"}
_SEE_DOCS = "docs/sandboxes.md lists what a sandbox needs."


def run_code(
    sandbox: Sandbox, run_id: str, requests: Mapping[str, CodeRequest], stop: threading.Event | None = None
) -> Iterator[Reply]:
    """One reply for each request, under its key. They run one at a time, so that none eats into another's time.

    The faults `deadline` and `too_large` are the code's own failure; any other is an outage. Raises `HostLost`.
    """
    if requests:
        yield from RunnerClient(sandbox, run_id).run(_batch(requests), stop)


def require_languages(sandbox: Sandbox, languages: Iterable[Language]) -> None:
    """Run an empty snippet in each language. Raises `InputError` for any that cannot be run and confined there."""
    trials: dict[str, CodeRequest] = {name: CodeRequest(name, "", "", 30) for name in sorted(set(languages))}
    if not trials:
        return
    was_used = sandbox.used
    runner = RunnerClient(sandbox, f"check-{secrets.token_hex(4)}")
    try:
        replies = list(runner.run(_batch(trials)))
    except HostLost:
        if sandbox.run("command -v python3").code:
            raise InputError(f"{sandbox.name} has no python3. {_remedy(sandbox, 'python')}") from None
        raise
    if runner.clean().clean:
        sandbox.used = was_used  # Nothing untrusted ran and nothing is left, so no reset is due.
    for reply in replies:
        if reply.fault:
            remedy = _remedy(sandbox, reply.key) if "not installed" in reply.fault.message else _SEE_DOCS
            raise InputError(f"{sandbox.name} cannot run {reply.key} code: {reply.fault.message}. {remedy}")


def _batch(requests: Mapping[str, CodeRequest]) -> Batch:
    return Batch({"key": key, "kind": "code", **asdict(request)} for key, request in requests.items())


def _remedy(sandbox: Sandbox, language: str) -> str:
    if sandbox.kind == "bubblewrap":
        return f"Install {_PACKAGES[language]} on this machine, and put it on your PATH."
    return f"Install {_PACKAGES[language]} in the sandboxes' template, then run `fleet sandbox down` and `up`."
