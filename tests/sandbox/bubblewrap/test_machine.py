"""What is particular to bubblewrap: it shares a machine with the user, and must leave that alone."""

import os
import secrets
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from fleet.errors import HostLost, InputError
from fleet.sandbox.bubblewrap import interpreters, launch
from fleet.sandbox.bubblewrap.machine import local_machines
from fleet.sandbox.code import require_languages
from fleet.sandbox.machine import SandboxSpec
from fleet.sandbox.sandbox import Sandbox
from tests.support.conformance import snippet


@pytest.fixture
def start(make_machines):
    machines = []

    def start(**shape):
        machines.extend(make_machines(1))
        machines[-1].reset(SandboxSpec(**shape))
        return Sandbox(machines[-1])

    yield start
    for machine in machines:
        machine.close()


def processes_named(word):
    found = subprocess.run(f"grep -lsz '^{word}$' /proc/[0-9]*/cmdline", shell=True, capture_output=True, text=True)
    return [Path(line).parent for line in found.stdout.split()]


def soon(condition):
    for _ in range(1200):
        if condition():
            return True
        time.sleep(0.05)
    return False


def test_it_sees_nothing_of_the_users(start, tmp_path, monkeypatch):
    monkeypatch.setenv("FLEET_API_KEY", "sk-planted")
    (tmp_path / "private").touch()
    sandbox = start()
    found = sandbox.run("find /root /home /tmp /var/tmp /mnt /media /srv -mindepth 1; find /run -type s").stdout
    assert found == b""
    assert sandbox.run(f"ls {tmp_path}/private || ls {__file__} || ls -d /.host").code
    assert b"sk-planted" not in sandbox.run("env; cat /proc/*/environ /proc/*/cmdline").stdout
    assert sandbox.run("ls /proc/self/fd").stdout.split() == [b"0", b"1", b"2", b"3"]


def test_it_gets_only_the_public_part_of_etc(start):
    private = subprocess.run("find /etc -type f ! -perm -o=r", shell=True, capture_output=True).stdout
    assert b"/etc/shadow" in private
    done = start().run('while read -r path; do [ ! -e "$path" ] || echo "$path"; done; ls /etc/passwd', private)
    assert done.stdout == b"/etc/passwd\n"


def test_changes_to_the_system_stay_inside(start):
    name = f"fleet-{secrets.token_hex(4)}"
    sandbox = start(image="debian:12")
    sandbox.check(f"touch /usr/share/doc/bash/{name} /etc/{name} && rm /usr/bin/yes", "change its system")
    assert sandbox.run(f"ls /run/fleet-upper/usr/share/doc/bash/{name}").code == 0
    assert not any(Path(folder, name).exists() for folder in ("/usr/share/doc/bash", "/etc"))
    assert Path("/usr/bin/yes").exists()


def test_its_root_is_not_this_machines_and_cannot_undo_its_mounts(start):
    word = f"705.{secrets.randbelow(10**9)}"
    sandbox = start()
    sandbox.run(f"sleep {word} > /dev/null 2>&1 &")
    assert soon(lambda: processes_named(word))
    assert processes_named(word)[0].stat().st_uid != 0
    assert sandbox.run("umount -l /usr").code
    assert sandbox.run("mount -o remount,bind,rw /run/fleet-upper/usr").code
    assert sandbox.run("unshare --net --pid --fork --mount-proc true").code == 0


def test_commands_reach_this_machines_loopback(start):
    with socket.create_server(("127.0.0.1", 0)) as server:
        assert start().run(f'python3 -c "import socket; socket.create_connection({server.getsockname()})"').code == 0


def test_it_dies_with_its_controller(make_machines):
    word = f"706.{secrets.randbelow(10**9)}"
    script = (
        "from fleet.sandbox.bubblewrap.machine import *\n"
        f"(machine,) = local_machines(1); machine.reset(SandboxSpec()); machine.run('setsid sleep {word} & wait')"
    )
    with subprocess.Popen([sys.executable, "-c", script]) as controller:
        started = soon(lambda: processes_named(word))
        controller.kill()
    assert started and soon(lambda: not processes_named(word))


def test_it_outlives_the_thread_that_started_it_and_a_kill_of_everything_in_it(start):
    started = []
    thread = threading.Thread(target=lambda: started.append(start()))
    thread.start()
    thread.join()
    started[0].run('[ "$(hostname)" = bubblewrap-1 ] && kill -9 -1 1')
    assert started[0].run("echo here").stdout == b"here\n"


def test_a_command_out_of_time_is_ended_and_the_next_one_works(start):
    word = f"707.{secrets.randbelow(10**9)}"
    sandbox = start()
    with pytest.raises(HostLost, match=r"within 0\.3 s"):
        sandbox.run(f"sleep {word}; true", timeout=0.3)
    assert soon(lambda: not processes_named(word))
    assert sandbox.run("true").code == 0


def test_without_bubblewrap_it_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match="apt install bubblewrap"):
        local_machines(1)


def test_a_bubblewrap_that_cannot_work_is_refused_in_its_own_words(monkeypatch, tmp_path):
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2; exit 1\n")
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match=r"No permissions to create new namespace.*user namespaces"):
        local_machines(1)


def test_an_interpreter_in_a_home_folder_works_without_the_rest_of_it(start, tmp_path, monkeypatch):
    prefix = tmp_path / "conda"
    for folder in ("conda-meta", "bin", "powershell", "envs/other"):
        (prefix / folder).mkdir(parents=True)
    (prefix / ".condarc").write_text("token")
    (prefix / "powershell/name").write_text("from-conda\n")
    (prefix / "bin/pwsh").write_text('#!/bin/sh\ncat "$(dirname "$0")/../powershell/name"\n')
    (prefix / "bin/pwsh").chmod(0o755)
    monkeypatch.setenv("PATH", f"{prefix}/bin:{os.environ['PATH']}")
    real = interpreters.system_program
    monkeypatch.setattr(interpreters, "system_program", lambda name: None if name == "pwsh" else real(name))
    sandbox = start()
    seen = snippet(sandbox, "/opt/fleet/bin/pwsh; ls -A /opt/fleet/pwsh", "bash").stdout
    assert seen.split() == ["from-conda", "bin", "powershell"]
    assert sandbox.run("mount -o remount,bind,rw /opt/fleet/pwsh/bin; touch /opt/fleet/pwsh/bin/x").code


def test_a_missing_interpreter_is_refused_early_and_is_an_outage_later(start):
    sandbox = start()
    sandbox.check("rm -f /usr/local/bin/pwsh /usr/bin/pwsh /opt/fleet/bin/pwsh", "remove pwsh")
    with pytest.raises(InputError, match="Install PowerShell 7"):
        require_languages(sandbox, ["python", "powershell"])
    assert snippet(sandbox, "1", "powershell").fault.kind == "sandbox"


def test_an_interpreter_that_cannot_start_is_an_outage(start):
    sandbox = start()
    script = b"#!/bin/sh\necho 'libicu is missing' >&2; exit 134\n"
    sandbox.check("install -D /dev/stdin /usr/local/sbin/pwsh", "store the script", script)
    fault = snippet(sandbox, "1", "powershell").fault
    assert fault.kind == "sandbox" and "libicu is missing" in fault.message


def test_code_that_cannot_be_confined_is_not_run(start):
    sandbox = start()
    # This limit belongs to the sandbox's own user namespace.
    sandbox.check("echo 0 > /proc/sys/user/max_net_namespaces", "forbid network namespaces")
    reply = snippet(sandbox, "print('ran')")
    assert reply.fault.kind == "sandbox" and "cannot be confined" in reply.fault.message and not reply.stdout
    with pytest.raises(InputError, match="cannot be confined"):
        require_languages(sandbox, ["python"])


def test_waiting_for_a_processor_does_not_count_against_code(start):
    sandbox = start(cpus=1)
    sandbox.run("for n in 1 2 3 4 5; do setsid timeout 60 sh -c 'while :; do :; done' > /dev/null 2>&1 & done")
    # With a sixth of the processor, this takes over a second by the clock.
    reply = snippet(sandbox, "import time\nwhile time.process_time() < 0.3: pass", timeout_s=0.5)
    assert (reply.fault, reply.exit_code) == (None, 0)


def test_checking_languages_calls_for_no_reset(start):
    sandbox = start()
    require_languages(sandbox, ["python"])
    assert not sandbox.used


def test_without_overlays_code_works_and_tasks_are_refused(start, monkeypatch):
    # An older kernel is imitated by asking for a kind of file system that does not exist.
    files = launch.sources()
    monkeypatch.setitem(files, "inside/rootfs.py", files["inside/rootfs.py"].replace(b'"overlay"', b'"absent"'))
    assert snippet(start(), "print(6 * 7)").stdout == "42\n"
    with pytest.raises(InputError, match=r"Linux 5\.11"):
        start(image="debian:12")


def test_a_mount_inside_usr_is_seen_and_does_not_stop_tasks(make_machines):
    if os.geteuid():
        pytest.skip("needs root")
    script = (
        "from fleet.sandbox.bubblewrap.machine import *\n"
        "(machine,) = local_machines(1); machine.reset(SandboxSpec('debian'))\n"
        "print(machine.run('touch /usr/bin/new /usr/share/doc/new && ls /usr/share/doc').stdout)"
    )
    mounted = 'mount -t tmpfs none /usr/share/doc && touch /usr/share/doc/mounted && exec "$@"'
    command = ["unshare", "--mount", "sh", "-c", mounted, "sh", sys.executable, "-c", script]
    assert subprocess.run(command, capture_output=True, text=True).stdout == "b'mounted\\nnew\\n'\n"
