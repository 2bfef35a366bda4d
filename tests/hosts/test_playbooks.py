import hashlib
import os
import signal
import threading
import time
from pathlib import Path

import psutil
import pytest
import yaml

from fleet.errors import InputError
from fleet.hosts.ansible import Ansible
from fleet.hosts.inventory import Target
from fleet.hosts.playbooks import describe

HERE = {"ansible_connection": "local"}


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else yaml.safe_dump(content))


def play(*tasks, **keywords):
    return {"hosts": "all", "gather_facts": False, "tasks": list(tasks), **keywords}


@pytest.fixture
def ansible(tmp_path):
    hosts = {"a": {"colour": "red"}, "b": {}, "c": {}, "other": {}}
    shared = {**HERE, "colour": "blue", "fleet_api_key_env": "OWN_KEY"}
    write(tmp_path, {"hosts.yml": {"agents": {"hosts": hosts, "vars": shared}}, "host_vars/a.yml": "ansible_user: x"})
    with Ansible(tmp_path / "hosts.yml", user="chosen") as started:
        yield started


def test_a_playbook_runs_on_the_targets_alone_with_their_variables_and_no_key(ansible, tmp_path, monkeypatch):
    for name in ("FLEET_API_KEY", "OWN_KEY", "PROXMOX_TOKEN_SECRET"):
        monkeypatch.setenv(name, "planted")
    folder = tmp_path / "my {{ plays }}"
    record = "echo {{ colour }} {{ ansible_user }} {{ 1 | own.things.doubled }} $(env | grep -c planted)"
    tasks = [
        {"raw": f"{record} > {tmp_path}/{{{{ inventory_hostname }}}}.done"},
        {"name": "Break", "raw": "echo out of paper >&2; exit 1", "when": "inventory_hostname == 'b'"},
        {"raw": f"touch {tmp_path}/other.done", "delegate_to": "other", "when": "inventory_hostname == 'c'"},
        {"block": [{"fail": None}], "rescue": [{"raw": "true", "delegate_to": "localhost"}]},
    ]
    plugin = "class FilterModule:\n    def filters(self):\n        return {'doubled': lambda n: 2 * n}\n"
    write(folder, {"p.yml": [play(*tasks)], "collections/ansible_collections/own/things/plugins/filter/f.py": plugin})
    targets = [Target("a"), Target("b"), Target("c"), Target("new")]
    ansible.connect([Target("a")])["a"].run("true")
    ansible.dismiss()

    failed = ansible.run_playbook(folder / "p.yml", targets)

    assert {path.stem: path.read_text() for path in tmp_path.glob("*.done")} == {
        "a": "red chosen 2 0\n",
        **dict.fromkeys(("b", "c", "new"), "blue chosen 2 0\n"),
    }
    assert failed.keys() == {"b", "c"}
    assert '"Break" failed' in failed["b"].cause and "out of paper" in failed["b"].output
    assert "not among the chosen" in failed["c"].output


def test_a_host_that_was_left_out_because_another_failed_has_failed_too(ansible, tmp_path):
    write(tmp_path, {"p.yml": [play({"fail": {"msg": "no"}}, hosts="a"), play({"debug": None})]})
    failed = ansible.run_playbook(tmp_path / "p.yml", [Target("a"), Target("b")])
    assert failed == {"a": ('the task "fail" failed', "no"), "b": ("the playbook stopped early: it failed on a", "")}


@pytest.mark.parametrize("call", ["run_playbook", "check_playbook"])
def test_a_playbook_that_cannot_run_is_refused(ansible, tmp_path, call):
    write(tmp_path, {"typo.yml": [play({"no_such": "x=planted"})], "elsewhere.yml": [play(hosts="other")]})
    with pytest.raises(InputError, match=r"(?s)no_such.*typo\.yml:\d") as raised:
        getattr(ansible, call)(tmp_path / "typo.yml", [Target("a")])
    assert "planted" not in str(raised.value)
    with pytest.raises(InputError, match=r"matches the chosen hosts \(a\)"):
        getattr(ansible, call)(tmp_path / "elsewhere.yml", [Target("a")])


def test_an_interrupted_playbook_leaves_nothing_running(ansible, tmp_path, request):
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous))
    mark = tmp_path / "pid"
    write(tmp_path, {"p.yml": [play({"raw": f"echo $$ > {mark}.new; mv {mark}.new {mark}; sleep 60"})]})
    ansible.check_playbook(tmp_path / "p.yml", [Target("a")])
    assert not mark.exists()

    def stop_once_started():
        while not mark.exists():
            time.sleep(0.05)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    threading.Thread(target=stop_once_started, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        ansible.run_playbook(tmp_path / "p.yml", [Target("a")])
    pid = int(mark.read_text())
    assert not psutil.wait_procs([one for one in psutil.process_iter() if one.pid == pid], timeout=10)[1]


INCLUDED = {
    "other.yml": [play({"ansible.builtin.import_tasks": {"file": "deep.yml"}})],
    "tasks/deep.yml": [{"include_tasks": "deep.yml"}, {"copy": "src={{ playbook_dir }}/conf dest=/etc"}],
    "conf/a.conf": "a",
    "vars/values.yml": {"prompt": "{{ lookup('file', 'prompt.txt') }}"},
    "prompt.txt": "Be brief.",
    "templates/t.j2": "t",
    "files/run.sh": "true",
    "roles/web/meta/main.yml": {"dependencies": [{"role": "base"}]},
    "roles/base/files/anything": "x",
    "group_vars/all.yml": {"a": 1},
}


def test_the_hash_covers_what_a_playbook_names_wherever_its_folder_is(tmp_path, monkeypatch):
    tasks = [{"template": {"src": "t.j2"}}, {"script": "run.sh -v"}, {"copy": {"src": "far", "remote_src": True}}]
    main = [{"import_playbook": "other.yml"}, play(*tasks, vars_files=["values.yml"], roles=["web"])]
    for folder in ("one", "two"):
        write(tmp_path / folder, {"p.yml": main, **INCLUDED, "far": folder, "notes.txt": folder})
    monkeypatch.chdir(tmp_path)
    first = describe("before", Path("one/p.yml"))
    assert (first.when, first.path) == ("before", str(tmp_path / "one/p.yml"))
    hashes = [describe("after", Path("two/p.yml")).sha256]
    assert hashes == [first.sha256]
    for name in INCLUDED:
        with (tmp_path / "two" / name).open("a") as file:
            file.write("\n# changed")
        hashes.append(describe("after", Path("two/p.yml")).sha256)
    assert len(set(hashes)) == len(INCLUDED) + 1


def test_a_playbook_that_names_nothing_has_its_file_s_hash(tmp_path):
    write(tmp_path, {"p.yml": [play()]})
    assert (
        describe("before", tmp_path / "p.yml").sha256 == hashlib.sha256((tmp_path / "p.yml").read_bytes()).hexdigest()
    )


@pytest.mark.parametrize(
    ("name", "message"),
    [("missing.yml", "No such file"), (os.curdir, "Is a directory"), ("a.yml", "list of plays"), ("b.yml", "line 2")],
)
def test_what_is_no_playbook_is_refused(tmp_path, name, message):
    write(tmp_path, {"a.yml": "hosts: all", "b.yml": "- hosts: [all\n- b: c"})
    with pytest.raises(InputError, match=message):
        describe("before", tmp_path / name)
