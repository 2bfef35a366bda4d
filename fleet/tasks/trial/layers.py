"""Building an environment once, as a layer of changed files, and laying it over clean sandboxes."""

import hashlib
import json
import threading
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from shlex import quote

from fleet.errors import HostLost, Interrupted
from fleet.files import atomic, cache_dir, write_atomic
from fleet.sandbox.sandbox import Sandbox
from fleet.tasks.facts import TrialError
from fleet.tasks.format.dockerfile import PATH, CopyInstruction, Image, RunInstruction
from fleet.tasks.format.task import EnvironmentSpec
from fleet.tasks.format.tree import digest, is_executable
from fleet.tasks.trial.action_queue import ActionQueue, ExecOptions

MAX_LAYER_BYTES = 8 << 30
_FORMAT = 1
_REMOTE_NAME = "layer.tar.gz"
_CHUNK = 32 << 20
_FETCHED_CHUNK = 4 << 20  # The time that Ansible takes to gather output grows with its square.
_TRANSFER_S = 600
_UNUSED_S = 30 * 86400

_IDENTIFY = """. /etc/os-release; echo "$PRETTY_NAME"; readlink -f "$(command -v python3)"; uname -m
awk '{n += $3} END {print n}' /proc/self/uid_map; ls -A /usr/local/bin /usr/local/lib/python3*/*-packages 2>&1
cat /var/lib/dpkg/status /etc/passwd /etc/group 2>&1 | cksum"""
# What Docker's Python images have and a distribution's Python lacks.
_AS_PYTHON_IMAGE = """command -v python || ln -s "$(command -v python3)" /usr/local/bin/python
rm -f /usr/lib/python3*/EXTERNALLY-MANAGED"""
_WITH_PIP = "python3 -c 'import ensurepip, pip' || { apt-get update && apt-get install -y python3-pip python3-venv; }"

_locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
_failures: dict[tuple[str, str], str] = {}


@dataclass(frozen=True)
class BaseSystem:
    """The system that stands in for an image."""

    description: str
    fingerprint: str


def identify(sandbox: Sandbox, image: Image) -> BaseSystem:
    if image.prebuilt and sandbox.kind == "bubblewrap" and image.repository not in ("debian", "python", "ubuntu"):
        message = f"it needs what is in the image {image.base}. Add its Dockerfile, or map it with fleet_images"
        raise TrialError("unsupported", f"fleet cannot run this task in bubblewrap: {message}.")
    answer = sandbox.check(_IDENTIFY, "say what system it has").decode(errors="replace")
    system, python, *_ = [*answer.splitlines(), "", ""]
    version = f" with {Path(python).name}" if image.repository == "python" else ""
    return BaseSystem(f"{image.base} as {system[:100]}{version[:40]}, in {sandbox.kind}", f"{sandbox.kind}\n{answer}")


class Layer:
    def __init__(self, environment: EnvironmentSpec, base: BaseSystem) -> None:
        self._environment = environment
        self._steps = [*_prelude(environment), *environment.image.steps]
        recipe = [_FORMAT, base.fingerprint, environment.image.base, *map(_describe, self._steps)]
        self._key = hashlib.sha256(json.dumps(recipe).encode()).hexdigest()
        self._archive = cache_dir() / "environments" / f"{self._key}.tar.gz"
        self._removed = self._archive.with_name(f"{self._key}.json")

    def build_if_missing(self, actions: ActionQueue) -> bool:
        """Whether it was built now, which leaves the sandbox used. Raises `TrialError`."""
        with _locks[self._key]:
            if not self._steps or (self._archive.is_file() and self._removed.is_file()):
                return False
            attempt = (actions.context.run_id, self._key)
            if attempt in _failures:  # Other trials of this run would wait as long for the same result.
                raise TrialError("environment", _failures[attempt])
            try:
                self._build(actions)
            except TrialError as error:
                _failures[attempt] = error.fault.message
                raise
            return True

    def restore(self, actions: ActionQueue) -> None:
        if not self._steps:
            return
        folder = quote(actions.runner.folder)
        with self._archive.open("rb") as file:
            while chunk := file.read(_CHUNK):
                _raise_if_cancelled(actions)
                append = f"umask 077 && mkdir -p {folder} && cat >> {folder}/{_REMOTE_NAME}"
                actions.sandbox.check(append, "take a task's environment", chunk, _TRANSFER_S)
        for used in (self._archive, self._removed):
            used.touch()
        actions.add("remove", paths=json.loads(self._removed.read_bytes()))
        actions.add("restore_layer", f"unpacking {self._archive}")

    def _build(self, actions: ActionQueue) -> None:
        timeout = self._environment.settings.build_timeout_sec
        actions.add("survey")
        actions.add("limit", timeout=timeout)
        for step in self._steps:
            if isinstance(step, CopyInstruction):
                actions.copy(step.tree, step.to, step.rename, step.owner, step.mode, step.label)
            else:
                options = ExecOptions(step.user, step.network, dict(step.env), step.cwd)
                actions.command("check", step.label, options, step.argv, timeout, leave_nothing=True)
        actions.add("save_layer", "saving the built environment")
        saved = actions.perform()[-1]
        if saved.size > MAX_LAYER_BYTES:
            raise TrialError("environment", f"the build wrote more than {MAX_LAYER_BYTES >> 30} GiB, compressed")
        remote = quote(f"{actions.runner.folder}/{_REMOTE_NAME}")
        write_atomic(self._removed, json.dumps(saved.paths))
        with atomic(self._archive) as file:
            for start in range(0, saved.size, _FETCHED_CHUNK):
                _raise_if_cancelled(actions)
                read = f"dd if={remote} bs={_FETCHED_CHUNK} skip={start // _FETCHED_CHUNK} count=1"
                file.write(actions.sandbox.check(read, "send a built environment", timeout=_TRANSFER_S))
            if file.tell() != saved.size:
                raise HostLost(f"{actions.sandbox.name} sent only a part of a built environment")
        for old in self._archive.parent.iterdir():
            with suppress(FileNotFoundError):
                if old.stat().st_mtime < time.time() - _UNUSED_S:
                    old.unlink()


def _prelude(environment: EnvironmentSpec) -> list[RunInstruction]:
    if environment.image.repository != "python":
        return []
    commands = " ".join(
        word for step in environment.image.steps if isinstance(step, RunInstruction) for word in step.argv
    )
    # An offline task has no use for pip, and should build where there is no network.
    with_pip = environment.settings.network == "public" or "pip" in commands or "venv" in commands
    scripts = (_AS_PYTHON_IMAGE, _WITH_PIP) if with_pip else (_AS_PYTHON_IMAGE,)
    env = {"PATH": PATH, "DEBIAN_FRONTEND": "noninteractive"}
    return [
        RunInstruction(f"standing in for {environment.image.base}", ("/bin/sh", "-c", script), env)
        for script in scripts
    ]


def _describe(step: RunInstruction | CopyInstruction) -> object:
    if isinstance(step, RunInstruction):
        return step.argv, dict(step.env), step.user, step.cwd, step.network
    return digest(step.tree), list(map(is_executable, step.tree.values())), step.to, step.rename, step.owner, step.mode


def _raise_if_cancelled(actions: ActionQueue) -> None:
    if actions.context.cancel.is_set():
        raise Interrupted("Interrupted while a task's environment was being copied.")
