"""The main job, on real containers over SSH."""

import json
import os
from pathlib import Path

import pytest

from tests.support.commands import fleet, latest, quiz, write_suite
from tests.support.endpoint import ScriptedEndpoint

pytestmark = pytest.mark.lab

AGENTS = range(200, 205)


@pytest.fixture
def server():
    with ScriptedEndpoint(bind=os.environ["LAB_ADDRESS"], key="sk-lab-0123456789") as endpoint:
        yield endpoint.learn("vision-ocr")


def bench(server, out, *options, **env):
    return fleet("bench", "--endpoint", server.url, "--out", out, *options, FLEET_API_KEY=server.key, **env)


@pytest.mark.parametrize("with_inventory", [True, False])
def test_five_containers_sit_the_ocr_suite(lab, server, tmp_path, with_inventory):
    before = len(lab.writes(*AGENTS))
    options, env = (
        ([], {}) if with_inventory else (["--private-key", os.environ["LAB_SSH_KEY"]], {"FLEET_INVENTORY": ""})
    )
    done = bench(server, tmp_path, "--vmids", "200-204", "--suite", "suites/vision-ocr.json", *options, **env)
    assert done.returncode == 0, done.stderr
    result, folder = latest(tmp_path)
    assert [(host["vmid"], host["pass_rate"]) for host in result["hosts"]] == [(vmid, 100) for vmid in AGENTS]
    assert {request.client for request in server.requests} == {lab.address(vmid) for vmid in AGENTS}
    assert [host["clean"] for host in json.loads((folder / "cleanup.json").read_text())["hosts"]] == [True] * 5
    for vmid in AGENTS:
        assert not lab.run(vmid, f"ls /var/tmp | grep {result['run_id']}", check=False).stdout
    assert len(lab.writes(*AGENTS)) == before
    assert fleet("verify", folder).returncode == 0


def test_stopped_and_missing_agents_are_named_and_never_started(lab, server, tmp_path):
    lab.kill(201)
    suite = write_suite(tmp_path, quiz(2))
    key = ["--private-key", os.environ["LAB_SSH_KEY"]]
    done = bench(server, tmp_path, "--vmids", "200, 201,299", "--suite", suite, *key, FLEET_INVENTORY="")
    running, stopped, missing = latest(tmp_path)[0]["hosts"]
    assert done.returncode == 3 and not lab.running(201)
    assert (running["passed"], stopped["errors"], missing["errors"]) == (2, 2, 2)
    assert "stopped" in stopped["problem"] and "does not exist" in missing["problem"]


def test_a_host_key_is_learned_at_first_and_refused_once_changed(lab, server, tmp_path):
    known = tmp_path / "known_hosts"
    host = {
        "ansible_host": lab.address(200),
        "ansible_ssh_private_key_file": os.environ["LAB_SSH_KEY"],
        "ansible_ssh_common_args": f"-o UserKnownHostsFile={known} -o HashKnownHosts=no",
    }
    (tmp_path / "hosts.json").write_text(json.dumps({"agents": {"hosts": {"a": host}}}))
    options = ["-i", tmp_path / "hosts.json", "--suite", write_suite(tmp_path, quiz(1))]
    assert bench(server, tmp_path, *options).returncode == 0 and lab.address(200) in known.read_text()

    known.write_text(f"{lab.address(200)} {Path(os.environ['LAB_SSH_KEY'] + '.pub').read_text()}")
    sent = len(server.requests)
    done = bench(server, tmp_path, *options)
    assert done.returncode == 3 and "host key has changed" in done.stderr and len(server.requests) == sent
