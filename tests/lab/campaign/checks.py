"""What must hold. Each check yields a sentence for each thing that is wrong, and reads files without fleet's help."""

import json
import os
import signal
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from tests.lab.campaign.kinds import CASE
from tests.lab.campaign.processes import processes
from tests.lab.campaign.stage import SANDBOXES, container_disk, work_folders

VERDICT = ("id", "attempt", "status", "passed", "reward", "response", "failure_category", "error", "artifact")
RESUME_WITHIN_S = 5
_LINGER_S = 5


def result_of(folder):
    path = folder and folder.with_suffix(".json")
    return json.loads(path.read_text()) if path and path.exists() else None


def verdicts(result):
    """Which shard answers a case is left to chance, so in a sharded run the agent is no part of the verdict."""
    fields = VERDICT if result["settings"]["shard"] else ("agent", *VERDICT)
    return sorted(json.dumps({name: row.get(name) for name in fields}) for row in result["results"])


def same_rows(result, undisturbed):
    found, wanted = Counter(verdicts(result) if result else ()), Counter(undisturbed)
    yield from (f"a row is lost: {row}" for row in list(wanted - found)[:3])
    yield from (f"a row is wrong or there twice: {row}" for row in list(found - wanted)[:3])


def ending(command, result, undisturbed):
    """A disturbed command's exit code and words, and the result that it left."""
    name, status = f"fleet {command.arguments[0]}", result and result["status"]
    if "Traceback" in command.output or "Exception ignored" in command.output:
        yield f"{name} printed a traceback"
    allowed = {3, *([0] if status == "complete" else [])}
    if command.signal:
        allowed.add(-signal.SIGKILL if command.signal == signal.SIGKILL else 130)
    if command.signal and (status == "complete" or "fleet resume" in command.output):
        allowed.add(-command.signal)  # It came as Python was leaving.
    if command.code not in allowed:
        yield f"{name} exited {command.code} with a result that is {status}"
    if result:
        rows = verdicts(result)
        if len(rows) != len(undisturbed):
            yield f"{name} left {len(rows)} rows in place of {len(undisturbed)}"
        for row in [row for row in rows if json.loads(row)["status"] != "error" and row not in undisturbed][:3]:
            yield f"{name} scored a mishap: {row}"


def seconds_to_hint(command):
    return next((at - command.signalled_at for at, line in command.lines if "fleet resume" in line), None)


def interruption(command, result):
    """For a command that was interrupted once it had a run folder."""
    if not result:
        yield "the interrupted run has no result"
    elif result["status"] != "complete":
        waited = seconds_to_hint(command)
        if waited is None or waited > RESUME_WITHIN_S:
            yield f"the resume command came {'never' if waited is None else f'after {waited:.1f} s'}"


def answered(stage):
    """(agent, case) for each valid answer that a journal holds, whether here, on a host or in a sandbox."""
    journals = [*stage.out.glob("*/*/*/hosts/*/journal.jsonl")]
    vmids = (*stage.kind.vmids, *(SANDBOXES if stage.kind.suite else ()))  # A trial there is still in flight.
    journals += [path for vmid in vmids for work in work_folders(vmid) for path in work.glob("*.journal")]
    found = set()
    for line in (line for path in journals for line in path.read_bytes().split(b"\n")[:-1]):
        reply = json.loads(line)
        agent, *rest = reply["key"].split("|")
        if len(rest) == 3 and rest[1] == "0" and CASE.fullmatch(rest[2]) and _is_valid(reply):
            found.add((agent, rest[2]))
    return found


def _is_valid(reply):
    """A saved body is found to be garbage only by grading. A trial that met an outage has no reward."""
    if reply.get("fault") or reply.get("headers", {}).get("content-type") == "text/html":
        return False
    facts = reply.get("body") or {}
    rewarded = any((step["verifier"] or {}).get("reward_txt") for step in facts.get("steps", ()))
    return rewarded or "trial" not in facts


def asked_again(stage, had, since):
    anyone = "--shard" in stage.kind.options
    for agent, case in stage.asked(since):
        if any(case == old and (anyone or agent == by) for by, old in had):
            yield f"{agent} was asked {case} again"


def _files(root):
    return (Path(parent, name) for parent, _, names in os.walk(root) for name in names)


def leaks(stage):
    secrets = [stage.server.key, os.environ["PROXMOX_TOKEN_SECRET"]]
    roots = [Path.home(), stage.folder]
    roots += [container_disk(vmid) / part for vmid in (*stage.kind.vmids, *SANDBOXES) for part in ("upper", "var-tmp")]
    texts = {f"the command line of {process.command[:60]!r}": process.command for process in processes()}
    texts |= {f"what command {n} printed": command.output for n, command in enumerate(stage.commands, 1)}
    for path in (path for root in roots for path in _files(root)):
        with suppress(OSError):
            if path.is_file():
                texts[str(path)] = path.read_text("latin-1")
    yield from (f"a secret is in {place}" for place, text in texts.items() if any(s in text for s in secrets))


class Before:
    """The lab as a round found it."""

    def __init__(self, stage):
        self._stage = stage
        self._processes = self._commands()
        self._paths = self._made()
        self._writes = len(self._agent_writes())

    def leftovers(self):
        deadline = time.monotonic() + _LINGER_S  # A process that has been told to end may need a moment.
        while (extra := self._commands() - self._processes) and time.monotonic() < deadline:
            time.sleep(0.1)
        yield from (f"a process is left: {command[:100]}" for command in extra)
        yield from (f"{path} is left" for path in sorted(self._made() - self._paths)[:5])
        for vmid in SANDBOXES:
            config = self._stage.lab.api.nodes("pve").lxc(vmid).config.get()
            if "fleet-lease" in config.get("description", ""):
                yield f"sandbox {vmid} is still leased"
            if not self._stage.lab.running(vmid):
                yield f"sandbox {vmid} is stopped"
        yield from (f"Proxmox was asked to change an agent: {r.path}" for r in self._agent_writes()[self._writes :])

    def _agent_writes(self):
        return [request for request in self._stage.lab.writes() if request.vmid not in SANDBOXES]

    def _commands(self):
        # sshd keeps a session whose client went while the network was cut, until TCP's keep-alive ends it.
        return Counter(process.command for process in processes() if not process.command.startswith("sshd: "))

    def _made(self):
        stage, found = self._stage, set(self._stage.tmp.iterdir())
        for vmid in (*stage.kind.vmids, *SANDBOXES):
            disk = container_disk(vmid)
            found |= {*work_folders(vmid), *disk.glob("upper/srv/*"), *disk.glob("upper/var/lib/fleet-*")}
        return found | {*stage.state.glob("fleet/runs/*"), *stage.disk.rglob("*.draft")}
