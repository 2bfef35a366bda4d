"""Whole runs of untrusted work, on sandboxes that the run has to make."""

import json
import os
import signal
import subprocess
import time

import pytest

from fleet.files import shipped
from tests.lab.sandboxes import write_inventory
from tests.support.endpoint import ScriptedEndpoint

pytestmark = pytest.mark.lab

AGENTS = range(200, 205)
OWN = {"own-a": {"vmid": 540}, "own-b": {"vmid": 541}}
FIND_AND_PLANT = (
    "if [ -e /srv/planted ] || grep -qsz '^708[.]5$' /proc/[0-9]*/cmdline; then echo found; else echo clean; fi; "
    "touch /srv/planted; setsid sleep 708.5 < /dev/null > /dev/null 2>&1 &"
)


def fleet(folder, *arguments):
    done = subprocess.run(["fleet", *map(str, arguments)], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def stored(folder):
    (cleanup,) = folder.glob("results/*/*/*/cleanup.json")
    return json.loads(cleanup.parent.with_suffix(".json").read_text()), json.loads(cleanup.read_text())["resets"]


@pytest.mark.parametrize("transport", ["ssh", "pct"])
def test_five_agents_run_code_generation_starting_with_no_sandboxes(lab, tmp_path, transport):
    models = {vmid: {"fleet_model": "good" if vmid == 200 else "poor"} for vmid in AGENTS}
    inventory = write_inventory(tmp_path, transport, models, OWN)
    cases = json.loads((shipped("suites") / "code-generation.json").read_text())["cases"]
    python = {case["prompt"] for case in cases if case["code"]["language"] == "python"}
    # PowerShell starts slowly, so only one agent writes any, and only over SSH.
    skipped = {case["prompt"] for case in cases if case["code"]["language"] == "powershell" and transport == "pct"}
    earlier = len(lab.writes(*AGENTS))
    with ScriptedEndpoint(models=["good", "poor"], bind=os.environ["LAB_ADDRESS"]) as server:
        server.script(lambda ask: "```python\nexit()\n```" if ask.prompt in python else "```\n```", model="poor")
        for prompt in skipped:
            server.script("```\n```", when=prompt)
        server.learn("code-generation")
        try:
            options = ("--vmids", "200-204", "--sandboxes", "540-541", "--endpoint", server.url, "-i", inventory)
            fleet(tmp_path, "bench", "--suite", "code-generation", *options)
            assert lab.run(540, "ls /var/tmp").stdout == lab.run(541, "ls /var/tmp").stdout == ""
        finally:
            fleet(tmp_path, "sandbox", "down", "-i", inventory)
    result, resets = stored(tmp_path)
    assert result["status"] == "complete"
    expected = dict.fromkeys(AGENTS, 0) | {200: len(cases) - len(skipped)}
    assert {host["vmid"]: host["passed"] for host in result["hosts"]} == expected
    assert all(reset["verified"] for reset in resets) and {reset["vmid"] for reset in resets} == {540, 541}
    assert len(resets) == 2 + len(AGENTS)
    assert len(lab.writes(*AGENTS)) == earlier


def command_run(folder, script, vmids):
    (folder / "suite.json").write_text('[{"id": "look", "prompt": "Look.", "exact_match": "clean"}]')
    inventory = write_inventory(folder, agents={vmid: {"fleet_command": ["sh", "-c", script]} for vmid in AGENTS})
    return "bench", "--suite", "suite.json", "--vmids", vmids, "--sandboxes", "205-206", "-i", inventory


def is_clean(lab, vmid):
    return lab.run(vmid, FIND_AND_PLANT.partition("touch")[0]).stdout == "clean\n"


def test_what_one_wave_plants_is_gone_in_the_next(lab, tmp_path):
    lab.run(205, FIND_AND_PLANT)
    assert not is_clean(lab, 205)
    fleet(tmp_path, *command_run(tmp_path, FIND_AND_PLANT, "200-204"))
    assert [row["response"] for row in stored(tmp_path)[0]["results"]] == ["clean"] * 5
    assert all(is_clean(lab, vmid) for vmid in (*AGENTS, 205, 206))


def test_ctrl_c_leaves_the_sandboxes_clean(lab, tmp_path):
    arguments = map(str, command_run(tmp_path, FIND_AND_PLANT + " sleep 60", "200"))
    with subprocess.Popen(["fleet", *arguments], cwd=tmp_path, start_new_session=True) as run:
        while run.poll() is None:
            if any(lab.run(vmid, "test -e /srv/planted", check=False).returncode == 0 for vmid in (205, 206)):
                break
            time.sleep(0.1)
        os.killpg(run.pid, signal.SIGINT)
    assert run.returncode == 130
    assert stored(tmp_path)[1][-1]["verified"]
    assert is_clean(lab, 205) and is_clean(lab, 206)
