"""The shipped tasks, and an agent with no network, in real containers."""

import json
import os
import subprocess

import pytest

from fleet.files import shipped
from fleet.results.config import Selection
from fleet.results.stored import load
from fleet.validate.tasks import validate_tasks
from tests.support.endpoint import Say, ScriptedEndpoint
from tests.support.tasks import write_task

pytestmark = pytest.mark.lab


@pytest.mark.timeout(900)
def test_every_shipped_task_is_sound():
    proofs = validate_tasks(shipped("suites") / "agent-ops", Selection(inventory=os.environ["FLEET_INVENTORY"]))
    assert [(proof.oracle, proof.nop, proof.problem) for proof in proofs] == [(1, 0, None)] * 10, proofs


def test_a_shell_agent_without_network_reaches_only_its_model(lab, tmp_path):
    key = "sk-planted-55031"
    toml = '[environment]\nnetwork_mode = "no-network"\nmemory_mb = 300\n[metadata]\nallowed_mutations = ["/done"]'
    task = write_task(tmp_path / "task", toml)
    with ScriptedEndpoint(models=["good"], key=key, bind=os.environ["LAB_ADDRESS"]) as server:
        address = server.url.split("/")[2].replace(":", "/")
        command = f"touch done; env; (: < /dev/tcp/{address}) || echo unreachable"
        server.script("Done.", when="tool_call_id")
        server.script(Say(tool_calls=[{"name": "bash", "arguments": json.dumps({"command": command})}]))
        options = ["--suite", task, "--vmids", "200", "--endpoint", server.url, "--out", tmp_path / "out"]
        done = subprocess.run(
            ["fleet", "bench", *options], env=os.environ | {"FLEET_API_KEY": key}, capture_output=True
        )
        assert done.returncode == 0, done.stderr
        observed = server.requests[-1].json["messages"][-1]["content"]
    assert observed.endswith("unreachable\n[exit code 0]") and key not in observed
    (row,) = load("latest", tmp_path / "out").rows
    assert row.passed and row.base_image.endswith("in proxmox"), row
    for vmid in (205, 206):
        lab.run(vmid, "test ! -e /done -a ! -e /logs")
