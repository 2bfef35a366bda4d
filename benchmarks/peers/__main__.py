"""Measure fleet beside its peers, as whole processes, and print a Markdown table. The lab's parts need root."""

import argparse
import compileall
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.peers import containers, harnesses
from benchmarks.peers.measure import ROOT

PARTS = ("five", "thirty", "throughput", "commands", "clock", "overhead", "hundred", "rows", "start")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.peers", description=__doc__)
    parser.add_argument("--only", action="append", choices=PARTS, help="one part; may repeat")
    parser.add_argument("--runs", type=int, default=3, help="runs behind each median (3)")
    options = parser.parse_args()
    in_lab = "LAB_ADDRESS" in os.environ
    if not in_lab:
        harnesses.peers_bin()
        for package in ("fleet", "agent_runner", "playbooks"):  # As installing a wheel does.
            compileall.compile_dir(ROOT / package, quiet=1)
        print("| Work | Measured | Goal | |\n|---|---|---|---|", flush=True)
    for part in options.only or PARTS:
        if part in containers.AGENTS and not in_lab:
            lab = [ROOT / "tests/lab/run", "--agents", str(containers.AGENTS[part]), "--"]
            again = [sys.executable, "-m", "benchmarks.peers", "--only", part, "--runs", str(options.runs)]
            subprocess.run([*lab, *again], check=True)
        else:
            with tempfile.TemporaryDirectory() as folder:
                getattr(containers if part in containers.AGENTS else harnesses, part)(Path(folder), options.runs)


main()
