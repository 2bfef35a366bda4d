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


def code_batch(requests: Mapping[str, CodeRequest]) -> Batch:
    """Snippets run one at a time, so that none eats into another's time."""
    return Batch({"key": key, "kind": "code", **asdict(request)} for key, request in requests.items())


def run_code(
    sandbox: Sandbox, run_id: str, requests: Mapping[str, CodeRequest], stop: threading.Event | None = None
) -> Iterator[Reply]:
    """One reply for each request, under its key. Raises `HostLost`.

    The faults `deadline` and `too_large` are the code's own failure. Any other is an outage.
    """
    if requests:
        yield from RunnerClient(sandbox, run_id).run(code_batch(requests), stop)


def require_languages(
    sandbox: Sandbox, languages: Iterable[Language], probes: Mapping[str, CodeRequest] | None = None
) -> None:
    """Raise `InputError` unless the sandbox can run and confine each language, and each probe exits with 0.

    `probes` are by case id. They must be harmless, since the sandbox is not reset after them.
    """
    checks: dict[str, CodeRequest] = {name: CodeRequest(name, "", "", 30) for name in sorted(set(languages))}
    first_case_of = {probe: case for case, probe in reversed(list((probes or {}).items()))}
    checks |= {f"case {case}": probe for probe, case in first_case_of.items()}
    if not checks:
        return
    was_used = sandbox.used
    runner = RunnerClient(sandbox, f"check-{secrets.token_hex(4)}")
    try:
        replies = list(runner.run(code_batch(checks)))
    except HostLost:
        if sandbox.run("command -v python3").code:
            raise InputError(f"{sandbox.name} has no python3. {_remedy(sandbox, 'python3')}") from None
        raise
    if runner.clean().clean:
        sandbox.used = was_used
    for reply in replies:
        if reply.key in _PACKAGES and reply.fault:
            remedy = _remedy(sandbox, _PACKAGES[reply.key]) if "not installed" in reply.fault.message else _SEE_DOCS
            raise InputError(f"{sandbox.name} cannot run {reply.key} code: {reply.fault.message}. {remedy}")
        if reply.key not in _PACKAGES and (reply.fault or reply.exit_code):
            cause = reply.fault.message if reply.fault else (reply.stderr or "").strip().rpartition("\n")[2][:300]
            raise InputError(
                f"The test of {reply.key} cannot run in {sandbox.name}, whatever the answer is: {cause}. "
                f"Correct the test, or give the sandbox what it needs. {_SEE_DOCS}"
            )


def _remedy(sandbox: Sandbox, package: str) -> str:
    if sandbox.kind == "bubblewrap":
        return f"Install {package} on this machine, and put it on your PATH."
    return f"Install {package} in the sandboxes' template, then run `fleet sandbox down` and `up`."
