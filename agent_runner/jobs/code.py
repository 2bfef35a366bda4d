"""The `code` kind of job: a model's snippet, and the case's test after it, under confinement."""

from __future__ import annotations

import functools
import os
import pkgutil
import re
import shutil
import tempfile
import time
from typing import Any

from agent_runner.context import Context
from agent_runner.isolation import snippet
from agent_runner.jobs.languages import LANGUAGES
from agent_runner.process import run_process

OUTPUT = 1 << 20

_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/opt/fleet/bin"
_ENVIRONMENT = {
    "HOME": "/tmp",
    "USER": "nobody",
    "LANG": "C.UTF-8",
    "TZ": "UTC",
    "NO_COLOR": "1",
    "TERM": "dumb",
    "PYTHONHASHSEED": "0",
    "OMP_NUM_THREADS": "1",
    "POWERSHELL_TELEMETRY_OPTOUT": "1",
    "POWERSHELL_UPDATECHECK": "Off",
    "DOTNET_EnableDiagnostics": "0",
    "DOTNET_EnableWriteXorExecute": "0",  # It maps a file far larger than the limit on files.
    "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1",  # A small container has no ICU.
    "DOTNET_SYSTEM_GLOBALIZATION_PREDEFINED_CULTURES_ONLY": "0",
}
_GRACE_S = 30
_HARNESS_OPTIONS = {"tests": [], "builtins": [], "aliases": [], "guards": True}
_known_to_start: set[str] = set()


def perform(job: dict[str, Any], context: Context) -> dict[str, Any]:
    language = job["language"]
    started = round(time.time(), 3)
    record = _run(job, context.folder)
    if _passed(record):
        _known_to_start.add(language)
    elif language not in _known_to_start and record.get("fault", {}).get("kind") != "sandbox":
        # An interpreter that cannot start looks just like code that fails.
        empty = _run({"language": language, "code": "", "test": "", "timeout_s": _GRACE_S}, context.folder)
        if _passed(empty):
            _known_to_start.add(language)
        else:
            record = _outage(f"{language} fails even with nothing to run: {empty.get('stderr') or empty.get('fault')}")
    return {"started": started, **record}


def _passed(record: dict[str, Any]) -> bool:
    return record.get("exit_code") == 0 and record.get("reached_end") is not False


def _outage(message: str) -> dict[str, Any]:
    return {"fault": {"kind": "sandbox", "message": message.strip()[:600]}}


def _run(job: dict[str, Any], folder: str) -> dict[str, Any]:
    language, test, timeout = LANGUAGES[job["language"]], job["test"], job["timeout_s"]
    path = f"{_PATH}:{os.environ.get('PATH', '')}".rstrip(":")
    program = shutil.which(language.argv[0], path=path)
    if not program:
        return _outage(f"{language.argv[0]} is not installed")

    proof = f"{snippet.SCRIPTS}/{os.urandom(16).hex()}"
    script, files = files_for(job, snippet.SCRIPTS, proof)
    argv, allowed = [program, *language.argv[1:], script], timeout + language.start_s
    with tempfile.TemporaryFile(dir=folder) as report:
        env = {**_ENVIRONMENT, "PATH": path}
        # The forked child stays on as the supervisor: starting another Python would double what a snippet costs.
        supervisor = functools.partial(snippet.supervise, argv, env, files, proof, allowed, report.fileno())
        done = run_process(
            argv, b"", snippet.wall_clock_limit(allowed) + _GRACE_S, env, "/", OUTPUT, preexec_fn=supervisor
        )
        report.seek(0)
        ending, _, details = report.readline().decode("utf-8", "replace").partition(" ")

    stdout, stderr = done.stdout.decode("utf-8", "replace"), done.stderr[-4000:].decode("utf-8", "replace")
    record = {"wall_s": round(done.wall_s, 6), "stdout": stdout, "stderr": stderr}
    if done.too_large:
        fault = {"kind": "too_large", "message": f"the code printed more than {OUTPUT >> 20} MiB"}
        return {**record, "stdout": stdout[:4000], "fault": fault}
    if ending == "time":
        return {**record, "fault": {"kind": "deadline", "message": f"the code was still running after {timeout:g} s"}}
    if ending == "starved":
        return _outage(f"the machine was too busy to give the code its {timeout:g} s")
    if ending not in ("exit", "memory"):
        return _outage(f"code cannot be confined: {details or stderr[-400:] or 'its supervisor was ended'}")
    if ending == "memory":
        record["stderr"] = f"{stderr}\nThe code was ended for using more than {snippet.MEMORY >> 20} MiB of memory."
    exit_code, proved = map(int, details.split())
    return {**record, "exit_code": exit_code, "reached_end": None if test is None else bool(proved)}


def files_for(job: dict[str, Any], folder: str, proof: str) -> tuple[str, dict[str, bytes]]:
    """The script to run, and the content of every file that it needs in `folder`."""
    language = LANGUAGES[job["language"]]
    answer, script = f"{folder}/solution{language.suffix}", f"{folder}/driver{language.suffix}"
    files = {answer: _source(job["code"])}
    driver = language.alone if job["test"] is None else language.driver
    if not driver:
        return answer, files
    test = (job["test"] or "").replace("\r\n", "\n")
    values = {"ANSWER": answer, "PROOF": proof, "FOLDER": folder, "TEST": language.literal(test)}
    files[script] = _source(re.sub("@([A-Z]+)@", lambda found: values[found[1]], driver))
    if job["language"] == "python":
        options = {name: job.get(name, default) for name, default in _HARNESS_OPTIONS.items()}
        files[f"{folder}/job"] = _source(repr({**options, "answer": answer, "test": test, "proof": proof}))
        files.update((f"{folder}/agent_runner/{name}", content) for name, content in _harness().items())
    return script, files


@functools.lru_cache(maxsize=None)
def _harness() -> dict[str, bytes]:
    names = [f"harness/{module}.py" for module in ("__init__", "main", "guards", "equality", "cases")]
    return {"__init__.py": b"", **{name: pkgutil.get_data("agent_runner", name) or b"" for name in names}}


def _source(text: str) -> bytes:
    return text.replace("\r\n", "\n").encode("utf-8", "replace") + b"\n"
