"""The runner's own processor time: to start and make one request, and for each further request.

Usage: python -m benchmarks.runner [PACKAGE ...]. Each PACKAGE is a copy of `agent_runner` to compare, run in turns.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
REQUESTS, CONCURRENCY, ROUNDS = 6000, 16, 7
WORK = """import json, sys
sys.path.insert(0, sys.argv[1] + "/runner.pyz")
import agent_runner.rpc
from agent_runner.worker import Worker
Worker(sys.argv[1], json.loads(sys.argv[2])).run()"""


def cpu_seconds(package, url, requests, stream):
    """As on a host, the runner is compiled from a zip file each time."""
    body = {"messages": [{"role": "user", "content": "Say OK."}], "temperature": 0, "model": "mock", "stream": stream}
    job = {"key": "k", "kind": "http", "route": "chat/completions", "type": "application/json"}
    batch = {"id": "b", "concurrency": CONCURRENCY, "timeout": None, "max_retries": 0, "secrets": ["sk-0123456789"]}
    with tempfile.TemporaryDirectory() as folder:
        with zipfile.ZipFile(f"{folder}/runner.pyz", "w") as archive:
            for path in package.rglob("*.py"):
                archive.write(path, f"agent_runner/{path.relative_to(package)}")
        Path(folder, "b.plan").write_text((json.dumps(job | {"parts": [json.dumps(body)]}) + "\n") * requests)
        Path(folder, "b.lock").touch()
        Path(folder, "b.journal").touch()
        settings = json.dumps(batch | {"endpoint": {"url": url, "models": ["mock"]}})
        usage = os.wait4(subprocess.Popen([sys.executable, "-IS", "-c", WORK, folder, settings]).pid, 0)[2]
        journal = Path(folder, "b.journal").read_text()
        assert journal.count('"status":200') == requests and '"fault"' not in journal
    return usage.ru_utime + usage.ru_stime


def main(packages):
    command = [sys.executable, ROOT / "tests/support/endpoint/quick.py", "127.0.0.1", "0", "8"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().strip()
            shapes = ((1, False), (REQUESTS, False), (REQUESTS, True))
            rounds = [{p: [cpu_seconds(p, url, *shape) for shape in shapes] for p in packages} for _ in range(ROUNDS)]
        finally:
            server.terminate()
    for package in packages:
        start, whole, streamed = map(statistics.median, zip(*(one[package] for one in rounds), strict=True))
        each = [f"{(total - start) / REQUESTS * 1e6:.0f} µs" for total in (whole, streamed)]
        print(f"{package}: start {start * 1e3:.0f} ms; a request {each[0]}, or {each[1]} streamed in 10 events")


if __name__ == "__main__":
    main([Path(name) for name in sys.argv[1:]] or [ROOT / "agent_runner"])
