"""What every kind of sandbox must do. A test class inherits these, and supplies a class-scoped `pool` fixture."""

import random
import threading

import pytest

from fleet.errors import HostLost
from fleet.sandbox.code import require_languages, run_code
from fleet.sandbox.machine import SandboxSpec
from fleet.wire.requests import CodeRequest
from tests.support.snippets import passed, requests_of, verdicts_of

# The brackets keep the search from finding itself.
SLEEPERS = "grep -ls '^{0}[.]5$' -z /proc/[0-9]*/cmdline"
STARTED = f"for n in $(seq 400); do {SLEEPERS} && break; sleep 0.1; done"


def snippet(sandbox, code, language="python", timeout_s=20):
    (reply,) = run_code(sandbox, "test", {"only": CodeRequest(language, code, None, timeout_s)})
    return reply


def needs(sandbox, program):
    if sandbox.run(f"command -v {program}").code:
        pytest.skip(f"needs {program}")


class Lent:
    @pytest.fixture(scope="class")
    @classmethod
    def sandbox(cls, pool):
        with pool.fresh("conformance") as sandbox:
            yield sandbox


class Commands(Lent):
    def test_exit_code_and_streams_come_back(self, sandbox):
        done = sandbox.run("id -u; echo é >&2; exit 7")
        assert (done.code, done.stdout, done.stderr.strip()) == (7, b"0\n", "é")

    def test_binary_data_survives_both_ways(self, sandbox):
        data = random.Random(1).randbytes(3_000_000)
        assert sandbox.run("cat", data).stdout == data

    def test_input_that_is_not_read_does_no_harm(self, sandbox):
        assert sandbox.run("echo done", bytes(20_000)).stdout == b"done\n"

    def test_a_service_outlasts_the_command_that_started_it(self, sandbox):
        sandbox.run("setsid sleep 700.5 < /dev/null > /dev/null 2>&1 &")
        assert sandbox.run(STARTED.format(700)).stdout

    def test_a_stop_is_heeded(self, sandbox):
        stop = threading.Event()
        requests = {str(n): CodeRequest("bash", f"sleep {n and 704.5}", None, 60) for n in range(3)}
        keys = []
        for reply in run_code(sandbox, "stopped", requests, stop):
            keys.append(reply.key)
            stop.set()
        assert keys == ["0"]
        gone = f"for n in $(seq 400); do {SLEEPERS.format(704)} || exit 0; sleep 0.1; done; exit 1"
        assert sandbox.run(gone).code == 0

    def test_a_command_that_must_succeed_says_why_it_did_not(self, sandbox):
        with pytest.raises(HostLost, match="could not store /dev/null/x"):
            sandbox.check("touch /dev/null/x", "store /dev/null/x")


class Resets:
    def test_a_planted_file_and_process_are_gone_in_the_next_wave(self, pool):
        with pool.fresh("first") as sandbox:
            plant = "touch /tmp/planted /etc/planted /usr/local/bin/planted"
            sandbox.check(f"{plant} && {{ setsid sleep 701.5 < /dev/null > /dev/null 2>&1 & }}", "plant")
            assert sandbox.run(STARTED.format(701)).stdout
        with pool.fresh("second") as sandbox:
            found = sandbox.run(f"ls /tmp/planted /etc/planted /usr/local/bin/planted; {SLEEPERS.format(701)}")
            assert found.stdout == b""
            assert [reset.verified for reset in pool.resets if reset.purpose == "after first"] == [True]

    def test_cpus_and_memory_are_honoured(self, pool):
        with pool.fresh("small", SandboxSpec(cpus=1, memory_mb=150)) as sandbox:
            assert sandbox.run("nproc").stdout == b"1\n"
            hog = "python3 -c 'import time; held = b\"x\" * ({} << 20); time.sleep({})'"
            assert sandbox.run(hog.format(20, 0.3)).code == 0
            assert sandbox.run(hog.format(400, 20) + "; echo $?").stdout == b"137\n"


class Verdicts(Lent):
    @pytest.mark.parametrize("language", ["python", "bash", "powershell"])
    def test_each_snippet_gets_its_verdict(self, sandbox, language):
        needs(sandbox, {"powershell": "pwsh"}.get(language, "bash"))
        replies = run_code(sandbox, "test", requests_of(language))
        assert {reply.key: passed(reply) for reply in replies} == verdicts_of(language)


class Confinement(Lent):
    def test_code_is_unprivileged(self, sandbox):
        code = "id -un; grep -E '^(CapEff|NoNewPrivs)' /proc/self/status; touch /etc/x /srv/x /dev/x 2>&1 | wc -l"
        assert snippet(sandbox, code, "bash").stdout.split() == ["nobody", "CapEff:", "0" * 16, "NoNewPrivs:", "1", "3"]

    def test_code_reaches_only_a_loopback_of_its_own(self, sandbox):
        listen = (
            "import socket, time; s = socket.create_server(('127.0.0.1', 0)); print(s.getsockname()[1], flush=True)"
        )
        started = f'setsid python3 -c "{listen}; time.sleep(600)" < /dev/null > /srv/port 2>&1 &'
        port = int(sandbox.check(f"{started}\nuntil [ -s /srv/port ]; do sleep 0.05; done; cat /srv/port", "listen"))
        connect = f"import socket; print(socket.socket().connect_ex(('127.0.0.1', {port})))"
        assert sandbox.run(f'python3 -c "{connect}"').stdout == b"0\n"
        own = "\ns = socket.create_server(('127.0.0.1', 0)); print(socket.socket().connect_ex(s.getsockname()))"
        links = "\nprint([line.split(':')[0].strip() for line in open('/proc/net/route')][1:])"
        assert snippet(sandbox, connect + own + links).stdout == "111\n0\n[]\n"

    def test_code_finds_nothing_of_the_runner_or_of_earlier_code(self, sandbox):
        leave = "for d in . /tmp /var/tmp /dev/shm /run; do touch $d/left || exit; done; setsid sleep 702.5 &"
        look = "find /tmp /var/tmp /dev/shm /run -mindepth 1 | sort; cat /proc/*/root/var/tmp/*/*.plan 2> /dev/null"
        requests = {code: CodeRequest("bash", code, None, 20) for code in (leave, look)}
        left, found = run_code(sandbox, "test", requests)
        assert left.exit_code == 0
        assert found.stdout.split() == ["/run/fleet", "/run/fleet/solution.sh", "/tmp/work"]
        assert sandbox.run(SLEEPERS.format(702)).stdout == b""

    def test_code_out_of_time_is_ended_with_its_children(self, sandbox):
        reply = snippet(sandbox, "trap '' TERM; setsid sleep 703.5 & wait", "bash", timeout_s=0.3)
        assert reply.fault.kind == "deadline"
        assert sandbox.run(SLEEPERS.format(703)).stdout == b""

    def test_code_that_spins_runs_out_of_time(self, sandbox):
        assert snippet(sandbox, "while :; do /bin/true; done", "bash", timeout_s=0.1).fault.kind == "deadline"

    def test_output_is_bounded(self, sandbox):
        reply = snippet(sandbox, "yes", "bash")
        assert reply.fault.kind == "too_large" and len(reply.stdout) <= 4000

    def test_processes_are_bounded(self, sandbox):
        code = "import os\nfor n in range(400):\n    os.posix_spawn('/bin/sleep', ['sleep', '600'], {}); print(n)"
        reply = snippet(sandbox, code)
        assert "BlockingIOError" in reply.stderr and 100 < int(reply.stdout.split()[-1]) < 128

    def test_files_are_bounded(self, sandbox):
        reply = snippet(sandbox, "head -c 70M /dev/zero > big; stat -c %s big", "bash")
        assert int(reply.stdout) == 64 << 20

    def test_memory_is_bounded(self, sandbox):
        assert "MemoryError" in snippet(sandbox, "held = bytearray(3 << 30)").stderr
        shared = "import mmap, time\nm = mmap.mmap(-1, 1200 << 20)\nfor n in range(0, len(m), 4096): m[n] = 1\n"
        assert snippet(sandbox, shared + "time.sleep(60)", timeout_s=50).exit_code == 137

    def test_present_languages_are_accepted(self, sandbox):
        require_languages(sandbox, ["python", "bash"])
        assert sandbox.run("ls -d /var/tmp/fleet-check-*").stdout == b""
