"""What one round works with: a small disk for the controller, an endpoint with a planted key, and `fleet` itself."""

import os
import secrets
import shutil
import subprocess
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import yaml

from tests.lab.campaign.kinds import CASE, answer
from tests.lab.system import sh
from tests.support.endpoint import ScriptedEndpoint

SANDBOXES = (205, 206)
DISK_SIZE = "64m"
ANSWER_S = 0.15


class Command:
    """A `fleet` in a session of its own, and each line that it prints with the moment at which it did."""

    def __init__(self, arguments, env, cwd):
        self.arguments = [str(word) for word in arguments]
        self.process = subprocess.Popen(
            ["fleet", *self.arguments],
            env=env,
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            start_new_session=True,
        )
        self.started = time.time()
        self.lines = []
        self.ended = threading.Event()
        self.ended_at = self.signal = self.signalled_at = None
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self):
        with self.process:
            for line in self.process.stdout:
                self.lines.append((time.time(), line))
        self.ended_at = time.time()
        self.ended.set()

    @property
    def code(self):
        return self.process.returncode

    @property
    def output(self):
        return "".join(line for _, line in self.lines)


class Stage:
    def __init__(self, lab, kind, folder, server, timeout):
        self.lab, self.kind, self.folder, self.server = lab, kind, folder, server
        self.disk = folder / "disk"
        self.out, self.state, self.tmp = (self.disk / name for name in ("results", "state", "tmp"))
        self.tmp.mkdir()
        self.env = os.environ | {"FLEET_API_KEY": server.key, "XDG_STATE_HOME": self.state, "TMPDIR": self.tmp}
        self.env["XDG_CACHE_HOME"] = self.disk / "cache"
        self.commands = []
        self.trouble = []
        """Functions that may spoil the endpoint's reply to a request."""
        self._agents = {lab.address(vmid): f"agent-{vmid}" for vmid in kind.vmids}
        self._agents |= {lab.address(vmid): f"agent-{kind.vmids[0]}" for vmid in SANDBOXES}  # Tasks have one agent.
        server.script(lambda request: next(filter(None, (spoil(request) for spoil in list(self.trouble))), None))
        server.script(answer)
        inventory = yaml.safe_load(Path(os.environ["FLEET_INVENTORY"]).read_text())
        for vmid in kind.vmids:
            inventory["agents"]["hosts"][f"agent-{vmid}"] |= kind.profile(vmid)
        (folder / "hosts.yml").write_text(yaml.safe_dump(inventory))
        self._bench = [
            *("bench", "--suite", kind.write(folder), "-i", folder / "hosts.yml", "--endpoint", server.url),
            *("--vmids", ",".join(map(str, kind.vmids)), "--timeout", timeout, *kind.options),
        ]

    def start(self, *arguments):
        self.commands.append(Command(arguments, self.env, self.folder))
        return self.commands[-1]

    def bench(self, out=None):
        return self.start(*self._bench, "--out", out or self.out)

    @property
    def run_folder(self):
        return next((config.parent for config in self.out.glob("*/*/*/config.json")), None)

    def asked(self, since=0):
        """(agent, case) for each request for a case."""
        return [
            (request.headers.get("agent") or self._agents[request.client], found[0])
            for request in self.server.requests[since:]
            if request.method == "POST" and (found := CASE.search(request.prompt))
        ]

    def fill_disk(self):
        (self.disk / ".full").write_text("A size of zero would mean no limit.")
        sh("mount", "-o", f"remount,size={shutil.disk_usage(self.disk).used}", self.disk)

    def repair(self):
        self.trouble.clear()
        sh("mount", "-o", f"remount,size={DISK_SIZE}", self.disk)
        self.lab.repair()


def container_disk(vmid):
    """Read from outside, which costs no process and works while the container is down."""
    return Path(os.environ["LAB_PCT"]).parents[2] / "containers" / str(vmid) / "disk"


def work_folders(vmid):
    return sorted((container_disk(vmid) / "var-tmp").glob("fleet-*"))


@contextmanager
def staged(lab, kind, timeout=30):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="campaign-", dir="/run")))
        (folder / "disk").mkdir()
        sh("mount", "-t", "tmpfs", "-o", f"size={DISK_SIZE}", "tmpfs", folder / "disk")
        stack.callback(sh, "umount", "--lazy", folder / "disk")
        key = f"sk-planted-{secrets.token_hex(12)}"
        server = stack.enter_context(ScriptedEndpoint(key=key, bind=os.environ["LAB_ADDRESS"], delay=ANSWER_S))
        yield Stage(lab, kind, folder, server, timeout)
