"""Timing and weighing whole processes."""

import ctypes
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

ROOT = Path(__file__).resolve().parents[2]
TOOLS = Path(__file__).with_name("tools")
BIN = Path(sys.executable).parent
_PR_SET_CHILD_SUBREAPER = 36


@dataclass(frozen=True)
class Command:
    argv: Sequence[object]
    env: Mapping[str, str] = field(default_factory=dict)
    """`{scratch}` in a value stands for a new, empty folder."""

    @contextmanager
    def started(self) -> Iterator[subprocess.Popen[bytes]]:
        with tempfile.TemporaryDirectory(dir="/tmp") as scratch, tempfile.TemporaryFile() as log:
            env = {**os.environ, **{name: value.replace("{scratch}", scratch) for name, value in self.env.items()}}
            env.pop("PYTHONDONTWRITEBYTECODE", None)
            argv = [str(word) for word in self.argv]
            with subprocess.Popen(
                argv, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=env, cwd=scratch
            ) as child:
                yield child
            if child.returncode:
                log.seek(0)
                sys.exit(f"{argv} exited {child.returncode}:\n{log.read()[-3000:].decode()}")

    def seconds(self) -> float:
        started = time.perf_counter()
        with self.started() as child:
            child.wait()
            return time.perf_counter() - started

    def mebibytes(self) -> tuple[float, float]:
        """Peak PSS of the process itself, and of all that it started, detached runners included."""
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1)
        before, own, whole = set(psutil.Process().children(recursive=True)), 0, 0
        with self.started() as child:
            while child.poll() is None:
                sizes = {}
                for process in set(psutil.Process().children(recursive=True)) - before:
                    with suppress(psutil.Error):
                        sizes[process.pid] = process.memory_full_info().pss
                own, whole = max(own, sizes.get(child.pid, 0)), max(whole, sum(sizes.values()))
                time.sleep(0.1)
        return own / 2**20, whole / 2**20


def medians(commands: Mapping[str, Command], runs: int, once: Sequence[str] = ()) -> dict[str, float]:
    """The commands take turns, so that drift hits them alike. Those in `once` are too slow to repeat."""
    times: dict[str, list[float]] = {name: [] for name in commands}
    for run in range(runs):
        for name, command in commands.items():
            if run == 0 or name not in once:
                times[name].append(command.seconds())
    return {name: statistics.median(seconds) for name, seconds in times.items()}


@contextmanager
def endpoint(delay: float = 0, tokens: int = 1) -> Iterator[str]:
    script, address = ROOT / "tests/support/endpoint/quick.py", os.environ.get("LAB_ADDRESS", "127.0.0.1")
    with subprocess.Popen(
        [sys.executable, "-I", script, address, str(delay), str(tokens)], stdout=subprocess.PIPE
    ) as server:
        try:
            assert server.stdout
            yield server.stdout.readline().decode().strip()
        finally:
            server.kill()


def quiz(folder: Path, count: int) -> Path:
    path = folder / f"quiz-{count}.json"
    cases = [{"id": f"q{n}", "prompt": f"Is item {n} in order?", "expected_contains": ["OK"]} for n in range(count)]
    path.write_text(json.dumps(cases))
    return path


def fleet_bench(suite: Path | str, url: str, *options: object) -> Command:
    """It fails unless every case is answered and passes."""
    return Command([BIN / "fleet", "bench", "--suite", suite, "--endpoint", url, "--fail-under", 100, *options])


def report(work: str, figure: str, goal: str, met: bool) -> None:
    print(f"| {work} | {figure} | {goal} | {'met' if met else '**missed**'} |", flush=True)


def report_ratio(work: str, times: Mapping[str, float], peer: str, goal: float) -> None:
    ratio = times[peer] / times["fleet"]
    report(work, f"{times['fleet']:.2f} s; {peer} {times[peer]:.1f} s: {ratio:.1f}x", f"{goal:g}x", ratio >= goal)
