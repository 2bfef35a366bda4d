"""What fleet itself costs for one trial whose environment is built: python -m benchmarks.trials [--quick]

The task's solution and verifier do next to nothing. Each figure is the extra wall time of `fleet bench` for more
repeats, divided by their number, on one sandbox, so it includes the reset. The lab needs root.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.tasks import OFFLINE, write_task

ROOT = Path(__file__).resolve().parent.parent
_WATCHED = OFFLINE + '[metadata]\nallowed_mutations = ["/app"]'


def seconds(task: Path, repeats: int, kind: str) -> float:
    env = {name: value for name, value in os.environ.items() if kind == "container" or name != "FLEET_INVENTORY"}
    where = ["--sandboxes", "205"] if kind == "container" else []
    command = ["fleet", "bench", "--suite", task.name, "--agent", "oracle", "--local", "1", "--fail-under", "100"]
    started = time.perf_counter()
    done = subprocess.run(
        [*command, "--repeats", str(repeats), *where], cwd=task.parent, env=env, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="2 trials, not 10")
    trials = 2 if parser.parse_args().quick else 10
    if "LAB_ADDRESS" not in os.environ:
        inside = [sys.executable, "-m", "benchmarks.trials", *sys.argv[1:]]
        sys.exit(subprocess.run([ROOT / "tests/lab/run", "--agents", "1", "--", *inside], cwd=ROOT).returncode)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CACHE_HOME"] = folder
        dockerfile = "RUN head -c 1000000 /dev/urandom > /data"
        plain = write_task(Path(folder, "plain"), OFFLINE, dockerfile)
        watched = write_task(Path(folder, "watched"), _WATCHED, dockerfile)
        for kind, tasks in (("container", (plain, watched)), ("bubblewrap", (plain,))):
            seconds(plain, 1, kind)  # Builds the environment.
            for task in tasks:
                each = (seconds(task, trials + 1, kind) - seconds(task, 1, kind)) / trials
                print(f"{kind}{', with allowed_mutations' * (task is watched)}: {each:.2f} s a trial")


if __name__ == "__main__":
    main()
