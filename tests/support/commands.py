"""Running the real `fleet` command, and reading what it stored."""

import json
import os
import subprocess
import sys
from pathlib import Path

FLEET = [sys.executable, "-m", "fleet"]


def fleet(*arguments, cwd=None, **env):
    done = subprocess.run(
        [*FLEET, *map(str, arguments)], capture_output=True, text=True, cwd=cwd, env={**os.environ, **env}, timeout=200
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done


def write_suite(folder, cases, name="quiz.json"):
    path = Path(folder, name)
    path.write_text(json.dumps(cases))
    return path


def quiz(count):
    """Cases that the scripted endpoint's default answer passes."""
    return [{"id": f"q{n}", "prompt": f"Question <{n}>", "expected_contains": ["OK"]} for n in range(count)]


def write_inventory(folder, hosts, **shared):
    """Agents on this machine."""
    path = Path(folder, "hosts.json")
    path.write_text(json.dumps({"agents": {"hosts": hosts, "vars": {"ansible_connection": "local", **shared}}}))
    return path


def latest(out):
    """The newest result, and its run folder."""
    path = Path(out, json.loads(Path(out, "latest-summary.json").read_text())["path"])
    return json.loads(path.read_text()), path.with_suffix("")


def asked(server):
    """The prompts of `quiz` cases that the endpoint has been sent."""
    return [r.prompt for r in server.requests if r.method == "POST" and "Question <" in r.prompt]
