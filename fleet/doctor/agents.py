"""Checking an agent: its login, its Python, and the endpoint and model as it sees them."""

import secrets
import shlex

from fleet.agents.profile import profile_of
from fleet.cluster.discovery import Host
from fleet.doctor.findings import Notebook
from fleet.engine.probe import choose_model, list_models
from fleet.errors import FleetError, InputError
from fleet.hosts.ansible_connection import AnsibleConnection
from fleet.hosts.runner_client import RunnerClient
from fleet.wire.endpoint import Endpoint


def check_agent(notes: Notebook, host: Host, link: AnsibleConnection, endpoint: str | None, model: str | None) -> None:
    def log_in() -> str:
        return f"answers as {link.run('id -un', timeout=30).stdout.decode(errors='replace').strip()[-40:]}"

    if not notes.passes("login", log_in):
        return
    runner = RunnerClient(link, f"doctor-{secrets.token_hex(4)}")
    try:
        if notes.passes("python", lambda: f"Python {runner.handshake()['python']}"):
            _check_profile(notes, host, link, runner, endpoint, model)
    finally:
        runner.clean()


def _check_profile(
    notes: Notebook, host: Host, link: AnsibleConnection, runner: RunnerClient, url: str | None, model: str | None
) -> None:
    try:
        profile, endpoint = profile_of(host.vars, url, model)
    except FleetError as error:
        notes.add("profile", "failed", str(error))
        return
    if (command := profile.command) and profile.live:
        notes.passes("command", lambda: _find_command(link, command[0]))
    if endpoint and (profile.model or not command):
        _check_endpoint(notes, runner, endpoint, profile.model)
    elif not command:
        notes.add(
            "endpoint", "failed", "None is set. Give --endpoint, fleet_endpoint in the inventory, or FLEET_ENDPOINT."
        )


def _find_command(link: AnsibleConnection, program: str) -> str:
    if link.run(f"command -v {shlex.quote(program)}").code:
        raise InputError(f"{program} is not on its PATH. Install it, or give its full path in fleet_command.")
    return f"{program} is installed"


def _check_endpoint(notes: Notebook, runner: RunnerClient, endpoint: Endpoint, model: str | None) -> None:
    listed: list[str] = []

    def reach() -> str:
        listed.extend(list_models(runner, endpoint))
        return f"{endpoint.url} answers"

    if not notes.passes("endpoint", reach):
        return
    if model is None and len(listed) > 1:
        notes.add("model", "note", f"none is set, so a run needs --model: one of {', '.join(listed[:20])}")
    elif model and not listed:
        notes.add("model", "note", f"the endpoint lists no models, so {model} was not checked")
    else:
        notes.passes("model", lambda: f"{choose_model(model, listed, endpoint)} is listed")
