"""Running one of the user's own playbooks on the chosen hosts, in an Ansible process of its own."""

import json
import logging
import os
import re
import signal
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from fleet.errors import InputError
from fleet.files import shipped
from fleet.hosts import ansible_config
from fleet.hosts.ansible_connection import connection_failure
from fleet.hosts.frames import EVENT_PREFIX, TARGETS_SOURCE, TARGETS_VARIABLE
from fleet.hosts.session_folder import session_folder

_log = logging.getLogger(__name__)

_MAX_FORKS = 32
_FINISHED = "fleet: the playbook has finished"
# Ansible's totals do not show a host that was left out because another failed. Such a host never gets to the last play.
_WRAPPER = """\
- import_playbook: !unsafe {path}
- name: "{finished}"
  hosts: fleet_targets
  gather_facts: false
  become: false
  tasks:
    - {{name: "{finished}", ansible.builtin.debug: {{}}, tags: always}}
"""


@dataclass(frozen=True)
class PlaybookJob:
    path: Path
    sources: Sequence[str]
    """The user's inventories."""
    targets: Sequence[dict[str, Any]]
    key_variables: Sequence[str]
    """Further environment variables that hold keys. The playbook does not get them."""


class PlaybookFailure(NamedTuple):
    cause: str
    output: str = ""
    """What the failed task said. It may hold any of the user's secrets, so it is shown but never stored or logged."""


def check(job: PlaybookJob) -> None:
    """Raises `InputError` if the playbook cannot be parsed, or matches none of the targets."""
    code, output = _ansible_playbook(job, "--list-hosts")
    if code:
        raise _unusable(job, output)
    if not any(map(int, re.findall(r"^ +hosts \((\d+)\):", output, re.MULTILINE)[:-1])):
        raise _unmatched(job)


def run(job: PlaybookJob) -> dict[str, PlaybookFailure]:
    """The targets on which the playbook did not finish, each with the cause."""
    _log.info("Running the playbook %s on %s", job.path, ", ".join(target["name"] for target in job.targets))
    _, output = _ansible_playbook(job)
    events = [json.loads(line) for line in re.findall(rf"^{EVENT_PREFIX}(\{{.*\}})$", output, re.MULTILINE)]
    if not events:
        raise _unusable(job, output)
    plays: list[str] = []
    finished: set[str] = set()
    causes: dict[str, PlaybookFailure] = {}
    for event in events:
        if event.get("name") == _FINISHED:
            finished.add(event.get("host", ""))
        elif event["event"] == "play":
            plays.append(event["name"])
        elif event["event"] == "unmatched":
            _log.warning('The play "%s" matches none of the chosen hosts, and was skipped', plays.pop())
        else:
            _log.info('%s, task "%s": %s', event["host"], event["name"], event["event"])
            causes.pop(event["host"], None)  # A host that goes on has been rescued.
            if cause := _cause(event):
                causes[event["host"]] = cause
    if not plays:
        raise _unmatched(job)
    stopped = f"it failed on {', '.join(causes)}" if causes else ansible_config.failure_in(output)
    unfinished = [target["name"] for target in job.targets if target["name"] not in finished]
    return {name: causes.get(name, PlaybookFailure(f"the playbook stopped early: {stopped}")) for name in unfinished}


def _cause(event: dict[str, str]) -> PlaybookFailure | None:
    if event["event"] == "unreachable":
        return PlaybookFailure(f"it is unreachable: {connection_failure(event['cause'])}")
    if event["event"] == "failed":
        return PlaybookFailure(f'the task "{event["name"]}" failed', " ".join(event["cause"].split())[:400])
    return None


def _unusable(job: PlaybookJob, output: str) -> InputError:
    return InputError(f"The playbook {job.path} cannot be used: {ansible_config.failure_in(output)}")


def _unmatched(job: PlaybookJob) -> InputError:
    chosen = ", ".join(target["name"] for target in job.targets[:20]) or "none"
    return InputError(f"No play in {job.path} matches the chosen hosts ({chosen}). Write `hosts: all` for all of them.")


def _ansible_playbook(job: PlaybookJob, *options: str) -> tuple[int, str]:
    """Its exit code and output. ansible-runner is not used here, since it writes every task's result to disk."""
    if not job.targets:
        raise _unmatched(job)
    with session_folder() as folder:
        (folder / "targets.json").write_text(json.dumps({"sources": job.sources, "targets": job.targets}))
        withheld = {*ansible_config.WITHHELD, *job.key_variables, "FLEET_ENDPOINT", "FLEET_JUDGE_ENDPOINT"}
        environment = {name: value for name, value in os.environ.items() if name not in withheld}
        environment |= ansible_config.environment(folder, job.sources)
        environment |= {
            TARGETS_VARIABLE: str(folder / "targets.json"),
            "ANSIBLE_STDOUT_CALLBACK": "fleet.bench.outcome",
            "ANSIBLE_FORKS": ansible_config.setting("ANSIBLE_FORKS", "forks") or str(_MAX_FORKS),
            "ANSIBLE_RETRY_FILES_ENABLED": "False",
        }
        inventories = [f"--inventory={source}" for source in (*job.sources, TARGETS_SOURCE)]
        arguments = [*inventories, "--limit=fleet_targets", *options, str(_write_wrapper(folder, job.path))]
        code, output = _wait_for([*ansible_config.launcher(), "ansible-playbook", *arguments], environment)
    for message in dict.fromkeys(ansible_config.messages(output)):
        _log.info("Ansible says: %s", message)
    return code, output


def _write_wrapper(folder: Path, playbook: Path) -> Path:
    """Ansible looks for collections beside the outermost playbook, so fleet's and the user's are linked there."""
    collections = folder / "collections/ansible_collections"
    collections.mkdir(parents=True)
    beside = [parent / "collections/ansible_collections" for parent in (playbook.parent, shipped("playbooks"))]
    for name, namespace in {path.name: path for parent in beside for path in parent.glob("*")}.items():
        (collections / name).symlink_to(namespace)
    wrapper = folder / "playbook.yml"
    wrapper.write_text(_WRAPPER.format(path=json.dumps(str(playbook), ensure_ascii=False), finished=_FINISHED), "utf-8")
    return wrapper


def _wait_for(command: list[str], environment: dict[str, str]) -> tuple[int, str]:
    # In a session of its own it has no terminal to prompt on.
    with subprocess.Popen(
        command,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    ) as process:
        try:
            output, _ = process.communicate()
        except BaseException:
            process.send_signal(signal.SIGTERM)  # Ansible passes it on to its workers.
            with suppress(subprocess.TimeoutExpired):
                process.wait(5)
            process.kill()
            raise
    return process.returncode, output.decode(errors="replace")
