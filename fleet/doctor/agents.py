"""Checking an agent: its login, its Python, and the endpoint and model as it sees them."""

import secrets
import threading

from fleet.agents.drivers import driver_for
from fleet.agents.profile import profile_of
from fleet.cluster.hosts import Host
from fleet.doctor.checklist import Checklist
from fleet.engine.probe import choose_model, list_models, require_listed
from fleet.errors import FleetError
from fleet.hosts.ansible_connection import AnsibleConnection
from fleet.hosts.runner_client import RunnerClient
from fleet.hosts.ssh_options import LOGIN_S
from fleet.results.config import Agent, Settings
from fleet.wire.endpoint import Endpoint


def check_agent(
    checklist: Checklist, host: Host, connection: AnsibleConnection, endpoint: str | None, model: str | None
) -> None:
    def log_in() -> str:
        return f"answers as {connection.run('id -un', timeout=LOGIN_S).stdout.decode(errors='replace').strip()[-40:]}"

    if not checklist.passes("login", log_in):
        return
    runner = RunnerClient(connection, f"doctor-{secrets.token_hex(4)}")
    try:
        if checklist.passes("python", lambda: f"Python {runner.handshake()['python']}"):
            _check_profile(checklist, host, runner, endpoint, model)
    finally:
        runner.clean()


def _check_profile(checklist: Checklist, host: Host, runner: RunnerClient, url: str | None, model: str | None) -> None:
    """The agent's driver decides what is checked, as it does before a run."""
    try:
        profile, endpoint = profile_of(host.vars, url, model)
        driver = driver_for(Agent(name=host.name, host=host.name, profile=profile), Settings(), runs_trials=False)
    except FleetError as error:
        checklist.add("profile", "failed", str(error))
        return

    def check_host() -> str:
        driver.check_host(runner, threading.Event())
        return "is available on its host"

    is_model = driver.kind == "model"
    if driver.placement == "host" and not is_model:
        checklist.passes(driver.kind, check_host)
    if endpoint and (driver.model or is_model):
        _check_endpoint(checklist, runner, endpoint, driver.model)
    elif is_model:
        checklist.add(
            "endpoint", "failed", "None is set. Give --endpoint, fleet_endpoint in the inventory, or FLEET_ENDPOINT."
        )


def _check_endpoint(checklist: Checklist, runner: RunnerClient, endpoint: Endpoint, model: str | None) -> None:
    listed: list[str] = []

    def reach() -> str:
        listed.extend(list_models(runner, endpoint))
        return f"{endpoint.url} answers"

    def find_model() -> str:
        return f"{require_listed(choose_model(model, listed, endpoint), listed, endpoint)} is listed"

    if not checklist.passes("endpoint", reach):
        return
    if model is None and len(listed) > 1:
        checklist.add("model", "note", f"none is set, so a run needs --model: one of {', '.join(listed[:20])}")
    elif model and not listed:
        checklist.add("model", "note", f"the endpoint lists no models, so {model} was not checked")
    else:
        checklist.passes("model", find_model)
