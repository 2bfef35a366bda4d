"""The `trial` kind of job: a list of actions in a task's environment, done in order until one fails."""

from __future__ import annotations

import os
import socket
import subprocess
import threading
import time
from typing import Any, Dict

import agent_runner.http.adjust  # noqa: F401 - A trial hides the runner's archive, so this cannot be loaded later.
from agent_runner.context import Context
from agent_runner.isolation import kernel
from agent_runner.isolation.namespaces import Namespaces, Refused, in_thread
from agent_runner.isolation.ports import forward_services
from agent_runner.isolation.process_group import ProcessGroup, Ran, account
from agent_runner.jobs import changes, transfer
from agent_runner.jobs.model_relay import Relay, outage_in
from agent_runner.jobs.shell_agent import run_shell_agent
from agent_runner.process import run_process
from agent_runner.protocol import Job, JobRecord

Action = Dict[str, Any]
LAYER = "layer.tar.gz"
_TAR = ["tar", "--numeric-owner", "--xattrs", "--xattrs-include=security.capability", "-C", "/"]
_ENTRYPOINT_S, _ENTRYPOINT_BUSY_S = 2, 10
_VERIFIER_LOGS = "/logs/verifier"


def perform(job: Job, context: Context) -> JobRecord:
    """The body holds one result for each action that was begun. One with a `problem` is the last."""
    return in_thread(lambda: _Actions(context).perform(job["actions"]))


class _Actions:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._namespaces = Namespaces(context.folder)
        self._archive = transfer.ArtifactArchive(self._namespaces.folder, context.mask)
        self._before: changes.FileStates = {}
        self._private: dict[str, str] = {}
        self._deadline = float("inf")

    def perform(self, actions: list[Action]) -> JobRecord:
        results = []
        # Durations are worked out from these times, so they must not follow a clock that is set meanwhile.
        epoch = time.time() - time.monotonic()
        for action in actions:
            result = {"started": epoch + time.monotonic()}
            try:
                result.update(getattr(self, action["do"])(action) or {})
            except (Refused, OSError, subprocess.SubprocessError) as error:
                result["problem"] = str(error)  # type: ignore[assignment]
            results.append({**result, "ended": epoch + time.monotonic()})
            if "problem" in result:
                break
        return {"body": results, "artifact": self._archive.close()}

    def limit(self, action: Action) -> None:
        """One deadline for all the commands that follow."""
        self._deadline = time.monotonic() + action["timeout"]

    def remove(self, action: Action) -> None:
        for path in action["paths"]:
            transfer.remove(path)

    def copy(self, action: Action) -> None:
        owner = account(action["owner"])[:2]
        transfer.unpack(
            f"{self._namespaces.folder}/{action['file']}", action["to"], action["rename"], owner, action["mode"]
        )

    def open_logs(self, _: Action) -> None:
        for folder in ("/logs", "/logs/agent", "/logs/artifacts", _VERIFIER_LOGS):
            if os.path.islink(folder) or not os.path.isdir(folder):
                transfer.remove(folder)
                os.mkdir(folder)
            os.chmod(folder, 0o755 if folder == "/logs" else 0o777)

    def seal_rewards(self, _: Action) -> None:
        """Give the verifier an empty folder that the agent's surviving processes do not see."""
        kernel.mount("tmpfs", _VERIFIER_LOGS, options="mode=777,size=256m")
        self._private[_VERIFIER_LOGS] = f"/proc/self/fd/{os.open(_VERIFIER_LOGS, os.O_RDONLY)}/."

    def start(self, action: Action) -> None:
        """Start an ENTRYPOINT, and wait until it is idle. Tasks rely on Docker being slow enough for that."""
        processes, null = self._processes(action), subprocess.DEVNULL
        child = processes.start([*action["argv"], "sleep", "infinity"], stdin=null, stdout=null, stderr=null)
        started, idle_checks = time.monotonic(), 0
        while child.poll() is None and idle_checks < 3 and time.monotonic() < started + _ENTRYPOINT_BUSY_S:
            time.sleep(0.01)
            handed_over = kernel.read(f"/proc/{child.pid}/comm") == b"sleep\n"
            is_idle = (handed_over or time.monotonic() > started + _ENTRYPOINT_S) and not processes.is_busy()
            idle_checks = idle_checks + 1 if is_idle else 0
        if child.returncode:
            raise Refused(f"it exited {child.returncode}")

    def run(self, action: Action) -> dict[str, Any]:
        return self._run(action, self._processes(action))

    def check(self, action: Action) -> dict[str, Any]:
        """A command that must succeed."""
        result = self.run(action)
        if result["exit_code"] != 0:
            how = "ran out of time" if result["exit_code"] is None else f"exited {result['exit_code']}"
            raise Refused(f"it {how}: {(result['stdout'][-600:] + result['stderr'][-600:]).strip()}")
        return result

    def wait_healthy(self, action: Action) -> None:
        processes, grace_ends, failures = self._processes(action), time.monotonic() + action["start_period"], 0
        while True:
            in_grace = time.monotonic() < grace_ends
            ran = processes.run(action["argv"], action["timeout"], merged=True)
            if ran.exit_code == 0:
                return
            failures += not in_grace
            if failures >= max(action["retries"], 1):
                raise Refused(f"it failed {failures} times: {_text(ran.stdout + ran.stderr)[-600:].strip()}")
            time.sleep(action["start_interval" if in_grace else "interval"])

    def shell_agent(self, action: Action) -> dict[str, Any]:
        processes = self._processes(action)
        result = run_shell_agent(action, processes, self._context)
        if result["ending"] and result["ending"]["kind"] == "timeout":
            processes.kill()
        return result

    def command_agent(self, action: Action) -> dict[str, Any]:
        processes = self._processes(action)
        if not self._context.endpoint:
            return self._run(action, processes)
        relay = Relay(processes.inside(lambda: socket.create_server(("127.0.0.1", 0))), self._context)
        processes.env.update(FLEET_ENDPOINT=f"{relay.url}/v1", OPENAI_BASE_URL=f"{relay.url}/v1")
        processes.env.update(OPENAI_API_BASE=f"{relay.url}/v1", ANTHROPIC_BASE_URL=relay.url)
        processes.env.update(dict.fromkeys(("FLEET_API_KEY", "OPENAI_API_KEY", "ANTHROPIC_API_KEY"), "placeholder"))
        ends = time.monotonic() + action["timeout"]
        finished, is_late = threading.Event(), threading.Event()

        def watch() -> None:
            """Time spent waiting for the endpoint is not the agent's, so its deadline moves."""
            while not finished.is_set():
                if is_late.is_set() or time.monotonic() > ends + relay.waited_s():
                    is_late.set()
                    processes.kill()
                time.sleep(0.05)

        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            result = self._run({**action, "timeout": float("inf")}, processes)
        finally:
            finished.set()
        if is_late.is_set():
            watcher.join()
            result["exit_code"] = None
        turns = relay.close()
        return {**result, "turns": turns, "ending": outage_in(turns, result["exit_code"])}

    def survey(self, _: Action) -> None:
        """Note the state of every file, for `mutations` and `save_layer` to compare with."""
        self._before = changes.scan()

    def mutations(self, action: Action) -> dict[str, Any]:
        return {"paths": changes.forbidden(self._before, action["allowed"])[:100]}

    def save_layer(self, _: Action) -> dict[str, Any]:
        written, removed = changes.since(self._before)
        names = b"".join(os.fsencode(f".{path}\0") for path in written)
        with open(f"{self._namespaces.folder}/{LAYER}", "wb") as layer:
            self._tar(["-I", "gzip -1", "-c", "--no-recursion", "--null", "-T", "-"], layer.fileno(), names)
            return {"paths": removed, "size": os.fstat(layer.fileno()).st_size}

    def restore_layer(self, _: Action) -> None:
        with open(f"{self._namespaces.folder}/{LAYER}", "rb") as layer:
            os.unlink(layer.name)
            self._tar(["-xzp"], layer.fileno())

    def collect(self, action: Action) -> dict[str, Any]:
        source = self._private.get(action["source"]) or action["source"]
        return {"entry": self._archive.collect(source, action["name"], action["exclude"])}

    def _tar(self, options: list[str], layer: int, stdin: bytes = b"") -> None:
        done = run_process([*_TAR, "-f", f"/proc/self/fd/{layer}", *options], stdin, 3600, pass_fds=(layer,))
        if done.exit_code not in (0, 1):  # 1 says that a file changed while it was read.
            raise Refused(_text(done.stderr)[-600:].strip())

    def _processes(self, action: Action) -> ProcessGroup:
        # A number stands for a secret, which may not be written into a plan.
        env = {name: self._context.secrets[v] if isinstance(v, int) else v for name, v in action["env"].items()}
        processes = ProcessGroup(self._namespaces, action["user"], action["network"], env, action["cwd"])
        forward_services(processes)
        return processes

    def _run(self, action: Action, processes: ProcessGroup) -> dict[str, Any]:
        timeout = min(action["timeout"], self._deadline - time.monotonic())
        ran: Ran = processes.run(action["argv"], timeout, action.get("stdin", "").encode())
        if ran.exit_code is None or action.get("leave_nothing"):
            processes.kill()
        for name, content in zip(action.get("keep", ()), (ran.stdout, ran.stderr)):
            self._archive.add(name, content)
        return {"exit_code": ran.exit_code, "stdout": _text(ran.stdout)[-20_000:], "stderr": _text(ran.stderr)[-2000:]}


def _text(output: bytes) -> str:
    return output.decode("utf-8", "replace")
