"""`--before` and `--after` in whole runs."""

import json

import pytest

import fleet as api
from fleet.engine.resume import resume
from fleet.errors import InputError
from tests.support.commands import asked, quiz, write_inventory, write_suite
from tests.support.endpoint import ScriptedEndpoint


def write_playbook(path, command):
    path.write_text(json.dumps([{"hosts": "all", "gather_facts": False, "tasks": [{"raw": command}]}]))
    return path


def test_playbooks_surround_the_run_and_a_host_that_fails_before_is_not_benchmarked(tmp_path):
    trace, broken = tmp_path / "trace", tmp_path / "b"
    broken.touch()
    host = "{{ inventory_hostname }}"
    before = write_playbook(tmp_path / "before.yml", f"test ! -e {tmp_path}/{host} && echo before {host} >> {trace}")
    after = write_playbook(tmp_path / "after.yml", f"echo after {host} >> {trace}")
    with ScriptedEndpoint() as server:
        server.script(lambda _: trace.write_text(trace.read_text() + "case\n") and None, when="Question")
        inventory = write_inventory(tmp_path, {"a": {}, "b": {}, "unchosen": {}}, fleet_endpoint=server.url)
        options = {"inventory": inventory, "hosts": "a,b", "before": before, "after": after, "out": tmp_path}
        run = api.bench(write_suite(tmp_path, quiz(1)), **options)
        lines = trace.read_text().splitlines()
        assert (lines[:2], sorted(lines[2:])) == (["before a", "case"], ["after a", "after b"])
        a, b = run.summary.hosts
        assert (a.passed, b.errors) == (1, 1) and "--before before.yml failed" in b.problem
        assert [playbook.when for playbook in run.summary.settings.playbooks] == ["before", "after"]

        original = after.read_text()
        write_playbook(after, "true")
        with pytest.raises(InputError, match=r"after\.yml has changed"):
            resume(run.folder)
        after.write_text(original)
        broken.unlink()
        assert (resume(run.folder).summary.passed, len(asked(server))) == (2, 2)


def test_what_a_failed_task_says_is_shown_but_not_stored(tmp_path):
    before = write_playbook(tmp_path / "before.yml", "echo {{ ansible_become_password }} >&2; false")
    inventory = write_inventory(tmp_path, {"a": {"ansible_become_password": "planted-password"}})
    said, out = [], tmp_path / "out"
    with ScriptedEndpoint() as server:
        options = {"inventory": inventory, "endpoint": server.url, "before": before, "on_event": said.append}
        assert api.bench(write_suite(tmp_path, quiz(1)), out=out, **options).summary.errors == 1
    assert "planted-password" in str(said)
    assert not [path for path in out.rglob("*") if path.is_file() and b"planted-password" in path.read_bytes()]
