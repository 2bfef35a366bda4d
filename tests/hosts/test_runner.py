import json
import secrets
import subprocess
import zlib
from pathlib import Path

import pytest

from agent_runner.rpc import MARK
from fleet.errors import HostLost
from fleet.hosts.archive import zipapp
from fleet.hosts.connection import Completed
from fleet.hosts.runner_client import Batch, RunnerClient
from fleet.wire.endpoint import parse_endpoint
from tests.support.endpoint import Say, ScriptedEndpoint


class Here:
    """A shell on this machine that loses the answers to some of its commands."""

    name = "here"

    def __init__(self, cut=()):
        self.cut, self.sent = cut, []

    def run(self, command, stdin=b"", timeout=60):
        done = subprocess.run(command, shell=True, input=stdin, capture_output=True, timeout=timeout)
        self.sent.append(len(stdin))
        if len(self.sent) in self.cut:
            raise HostLost("cut")
        return Completed(done.returncode, b"a login banner\n" + done.stdout, done.stderr.decode())


@pytest.fixture
def runner_on():
    made = []
    yield lambda shell: made.append(RunnerClient(shell, secrets.token_hex(8))) or made[-1]
    assert all(runner.clean().clean and not Path(runner.folder).exists() for runner in made)


def test_the_runner_fits_in_64_kib():
    assert len(zipapp()) <= 64 * 1024


def test_a_cut_connection_is_tried_again_and_nothing_runs_twice(runner_on, tmp_path):
    runner = runner_on(Here(cut={2}))
    runner.handshake()
    jobs = [{"key": str(n), "kind": "command", "argv": ["sh", "-c", f"echo {n} >> {tmp_path}/ran"]} for n in range(3)]
    assert [reply.key for reply in runner.run(Batch(jobs))] == ["0", "1", "2"]
    assert (tmp_path / "ran").read_text().split() == ["0", "1", "2"]


def test_large_files_go_there_once_and_come_back_whole(runner_on, tmp_path):
    shell, content = Here(), secrets.token_bytes(9_000_000)
    runner = runner_on(shell)
    (tmp_path / "big").write_bytes(content)
    job = {
        "key": "k",
        "kind": "http",
        "route": "audio/speech",
        "save": True,
        "json": {"model": "scripted", "voice": "v", "input": "a"},
    }
    with ScriptedEndpoint(default=Say(body=content)) as server:
        server.script(Say(body=content))
        batch = Batch([job], endpoint=parse_endpoint(server.url), files={"big": tmp_path / "big"})
        (reply,) = runner.run(batch, artifacts=tmp_path / "back")
        list(runner.run(batch))
    assert (
        Path(runner.folder, "big").read_bytes() == content == (tmp_path / "back" / reply.artifact.sha256).read_bytes()
    )
    assert sum(shell.sent) < len(content) + 200_000


def test_a_work_folder_that_others_can_read_is_refused():
    runner = RunnerClient(Here(), secrets.token_hex(8))
    Path(runner.folder).mkdir()
    Path(runner.folder).chmod(0o755)
    try:
        with pytest.raises(HostLost, match="not private"):
            runner.handshake()
    finally:
        Path(runner.folder).rmdir()


@pytest.mark.parametrize("name, complaint", [("../../escape", "cannot be read"), ("a" * 64, "does not match its hash")])
def test_a_host_cannot_choose_what_is_written_or_where(tmp_path, name, complaint):
    class Liar:
        name = "liar"

        def run(self, command, stdin=b"", timeout=60):
            line = json.dumps({"key": "k", "artifact": {"sha256": name, "bytes": 4}}).encode() + b"\n"
            return Completed(0, MARK + b"{}\n" + zlib.compress(line), "")

    with pytest.raises(HostLost, match=complaint):
        list(RunnerClient(Liar(), "id").run(Batch([]), artifacts=tmp_path / "a" / "b"))
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
