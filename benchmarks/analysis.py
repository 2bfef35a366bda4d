"""`fleet compare` and `fleet gate` on large stored runs, timed as whole commands. The target is 5 s on 100,000 rows.

python benchmarks/analysis.py [--rows 100000]
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.support.runs import make_run, save_run

TARGET_S = 5
PROSE = "Two and two are added, one after the other, and together they come to four. " * 2


def store(out: Path, label: str, rows: int, agents: int, repeats: int, chance: float) -> str:
    rng = random.Random(label)
    answers = {
        f"agent-{agent}": [
            "".join("01"[rng.random() < chance] for _ in range(repeats)) for _ in range(rows // agents // repeats)
        ]
        for agent in range(agents)
    }
    run = make_run(
        answers,
        p0=(0,),
        row=lambda _, case: {"category": f"topic-{case % 8}", "response": PROSE, "wall_s": rng.uniform(0.5, 2)},
        run_id=label,
    )
    return str(save_run(run, out).folder)


def measure(*arguments: str) -> str:
    started, cpu_before = time.perf_counter(), sum(os.times()[2:4])
    child = subprocess.Popen(
        [sys.executable, "-m", "fleet", *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    complaint = child.communicate()[1]
    wall_s = time.perf_counter() - started
    cpu_s = sum(os.times()[2:4]) - cpu_before
    if complaint or child.returncode not in (0, 1):
        sys.exit(f"fleet {arguments[0]} exited with {child.returncode}: {complaint.decode()}")
    over = f", OVER the {TARGET_S} s target" if wall_s > TARGET_S else ""
    return f"{arguments[0]} {wall_s:.2f} s ({cpu_s:.2f} s of CPU{over})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000, help="in the two runs together")
    rows = parser.parse_args().rows
    for agents, repeats in ((5, 5), (1, 1)):
        with tempfile.TemporaryDirectory() as out:
            before = store(Path(out), "before", rows // 2, agents, repeats, 0.70)
            after = store(Path(out), "after", rows // 2, agents, repeats, 0.73)
            times = measure("compare", before, after), measure("gate", "--baseline", before, "--candidate", after)
        print(f"{rows:,} rows in two runs; agents {agents}, repeats {repeats}: {'; '.join(times)}")


if __name__ == "__main__":
    main()
