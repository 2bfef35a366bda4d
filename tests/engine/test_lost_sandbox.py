"""Work that loses its sandbox moves to another. These are real bubblewrap sandboxes, of which one is cut off."""

import pytest

import fleet as api
from fleet.sandbox.bubblewrap.machine import BubblewrapMachine
from fleet.sandbox.machine import SandboxGone
from fleet.sandbox.sandbox import Sandbox
from tests.support.commands import quiz, write_inventory, write_suite
from tests.support.endpoint import ScriptedEndpoint
from tests.support.tasks import write_task


@pytest.fixture
def cut_off(monkeypatch, tmp_path):
    """The first sandbox in which the run starts a batch never answers again."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    lost = []

    def watch(sandbox, command, stdin=b"", timeout=60, run=Sandbox.run):
        if not lost and b'"start"' in stdin and "fleet-check" not in command:
            lost.append(sandbox.name)
        return run(sandbox, command, stdin, timeout)

    def run(machine, *arguments, run=BubblewrapMachine.run, **named):
        if machine.name in lost:
            raise SandboxGone(f"{machine.name} is unreachable")
        return run(machine, *arguments, **named)

    monkeypatch.setattr(Sandbox, "run", watch)
    monkeypatch.setattr(BubblewrapMachine, "run", run)
    return lost


def test_a_commands_cases_go_to_the_healthy_sandbox(tmp_path, cut_off):
    inventory = write_inventory(tmp_path, {"cli": {"fleet_command": "sed s/Question/OK/"}})
    summary = api.bench(write_suite(tmp_path, quiz(3)), inventory=inventory, out=tmp_path).summary
    assert (len(cut_off), summary.status, summary.passed, summary.hosts[0].notes) == (1, "complete", 3, ())


def test_code_goes_to_the_healthy_sandbox(tmp_path, cut_off):
    suite = write_suite(tmp_path, [{"id": "one", "prompt": "Write one().", "code": {"exec": "assert one() == 1"}}])
    with ScriptedEndpoint(default="```python\ndef one():\n    return 1\n```") as server:
        summary = api.bench(suite, local=1, endpoint=server.url, out=tmp_path).summary
    assert (len(cut_off), summary.status, summary.passed) == (1, "complete", 1)


def test_a_trial_goes_to_the_healthy_sandbox(tmp_path, cut_off):
    summary = api.bench(write_task(tmp_path / "task"), agent="oracle", out=tmp_path).summary
    assert (len(cut_off), summary.status, summary.passed) == (1, "complete", 1)
