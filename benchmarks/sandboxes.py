"""What a second sandbox gains, and what a snippet costs: python -m benchmarks.sandboxes [--quick]

Every figure is the wall time of a whole `fleet bench`, against a scripted endpoint in the lab, which needs root.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
AGENTS = "200-204,207"
WAVES = 6
_BARE_STARTS = "for n in $(seq {}); do /usr/bin/python3 -c pass; done"


def bench(answers: list[str], *options: str, inventory: bool = True) -> float:
    """Seconds to run one case for each answer. All must pass."""
    from tests.support.endpoint import ScriptedEndpoint

    check = {"language": "python", "exec": "assert done", "timeout_s": 30}
    cases = [{"id": f"case-{n}", "prompt": str(n), "code": check} for n in range(len(answers))]
    env = {name: value for name, value in os.environ.items() if inventory or name != "FLEET_INVENTORY"}
    with tempfile.TemporaryDirectory() as folder, ScriptedEndpoint(bind=os.environ["LAB_ADDRESS"]) as server:
        server.script(lambda ask: f"```python\n{answers[int(ask.prompt)]}\n```" if ask.prompt.isdigit() else None)
        Path(folder, "code.json").write_text(json.dumps(cases))
        command = ["fleet", "bench", "--suite", "code.json", "--endpoint", server.url, "--fail-under", "100", *options]
        started = time.perf_counter()
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stdout + done.stderr)
        return time.perf_counter() - started


def waves(sandboxes: str, seconds: float) -> None:
    from tests.lab.control import Lab

    Lab().inject("slow_task", "rollback", seconds=seconds, times=None)
    print(bench([f"import time; time.sleep({seconds}); done = True"], "--vmids", AGENTS, "--sandboxes", sandboxes))


def snippets(count: int) -> None:
    from tests.lab.control import Lab

    answers = [f"done = {n + 1}" for n in range(count + 1)]
    for kind, options in (("container", ["--vmids", "200", "--sandboxes", "205"]), ("bubblewrap", ["--local", "1"])):
        one, all_ = (bench(some, *options, inventory=kind == "container") for some in (answers[:1], answers))
        started = time.perf_counter()
        if kind == "container":
            Lab().run(205, _BARE_STARTS.format(count))
        else:
            subprocess.run(_BARE_STARTS.format(count), shell=True, check=True, env={})
        bare, each = (time.perf_counter() - started) / count * 1000, (all_ - one) / count * 1000
        print(
            f"{count} snippets, {kind}: {each:.1f} ms each with the model's reply, of which Python's start is "
            f"{bare:.1f} ms: {each - bare:.1f} ms beyond it (target: under 50)"
        )


def in_a_lab(agents: int, call: str) -> str:
    program = [sys.executable, "-c", f"from benchmarks.sandboxes import *; {call}"]
    lab = [str(ROOT / "tests/lab/run"), "--agents", str(agents), "--"]
    return subprocess.run([*lab, *program], cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="small sizes, only to see that it works")
    seconds, count = (0.5, 20) if parser.parse_args().quick else (5, 200)
    # Both spend their time waiting, so they run side by side, each in its own lab.
    with ThreadPoolExecutor() as threads:
        calls = (f"waves({sandboxes!r}, {seconds})" for sandboxes in ("205", "205-206"))
        one, two = map(float, threads.map(lambda call: in_a_lab(WAVES, call), calls))
    print(
        f"{WAVES} waves of {seconds} s, resets slowed by {seconds} s: one sandbox {one:.1f} s, two {two:.1f} s: "
        f"{one / two:.2f}x sooner (target: 1.7x)"
    )
    print(in_a_lab(1, f"snippets({count})"))


if __name__ == "__main__":
    main()
