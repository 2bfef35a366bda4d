"""What the HTML report costs to write and to open: python -m benchmarks.report [--quick]

Each size is written in a fresh process, imports included. Its rows are made one at a time, as a long run's are read
from disk, and the time that making them takes is measured apart and taken off.
"""

import argparse
import compileall
import json
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import fleet

AGENTS = 5
_SENTENCE = "The container restarts once its configuration has been checked, and the log names the line at fault. "


def _write(rows: int, path: Path) -> None:
    from fleet.results.config import Profile, Settings
    from fleet.results.rows import CheckOutcome, InferenceRow
    from fleet.results.stored import Run
    from fleet.results.summary import HostSummary, Summary, Totals

    making = 0.0

    def made() -> Iterator[InferenceRow]:
        nonlocal making
        chance = random.Random(1)
        for index in range(rows):
            started = time.perf_counter()
            agent, case = divmod(index, rows // AGENTS)
            passed = chance.random() < 0.5 + agent / 12
            row = InferenceRow(
                agent=f"agent-{agent}",
                host=f"agent-{agent}",
                model="small",
                id=f"case-{case}",
                attempt=1,
                status="passed" if passed else "failed",
                passed=passed,
                reward=float(passed),
                category=f"category-{case % 8}",
                prompt=f"{case}: {_SENTENCE}",
                response=f"{_SENTENCE * 2}{index}",
                failure_category=None if passed else "model-ceiling",
                checks=(CheckOutcome(check="expected_contains", passed=passed),),
                expected_contains=("4",),
                finish_reason="stop",
                prompt_tokens=30,
                completion_tokens=50,
                total_tokens=80,
                wall_s=chance.lognormvariate(0, 0.5),
                ttft_s=chance.lognormvariate(-2, 0.5),
                tps=50.0,
            )
            making += time.perf_counter() - started
            yield row

    # The report takes its scores from the rows, so the totals need only be valid.
    totals = dict.fromkeys(Totals.model_fields, 0) | {"status": "complete", "total_tests": rows // AGENTS}
    agent = {"vmid": None, "model": "small", "kind": "model", "profile": Profile(), "pass_rate_ci": (0, 100)}
    hosts = [
        HostSummary(**totals, **agent, agent=f"agent-{i}", host=f"agent-{i}", latency_s=None, ttft_s=None)
        for i in range(AGENTS)
    ]
    names = dict.fromkeys(("run_id", "fleet_version", "suite", "suite_sha256", "verifier", "model", "endpoint"), "x")
    summary = Summary(
        **totals,
        **names,
        timestamp="2026-01-01T00:00:00Z",
        modality="inference",
        settings=Settings(),
        concurrency=1,
        hosts=hosts,
    )

    started, cpu = time.perf_counter(), time.process_time()
    from fleet.report.html import write_report

    write_report([Run(summary, made(), path.parent)], path)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(json.dumps([time.perf_counter() - started - making, time.process_time() - cpu, peak]))


def _measure_writing(rows: int, path: Path, times: int) -> None:
    command = [sys.executable, "-m", "benchmarks.report", "--write", str(rows), str(path)]
    samples = [json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout) for _ in range(times)]
    wall, cpu, peak = map(statistics.median, zip(*samples, strict=True))
    print(
        f"write {rows:>7,} rows: {wall:6.3f} s ({cpu:.3f} s of CPU with making them), peak {peak:.0f} MiB, "
        f"file {path.stat().st_size / 2**20:.1f} MiB, median of {times}"
    )


def _measure_opening(rows: int, path: Path, times: int) -> None:
    from tools.screenshot import chromium, open_report

    samples = []
    with chromium() as browser:
        for _ in range(times):
            page = browser.new_page()
            started = time.perf_counter()
            open_report(page, path)
            drawn = time.perf_counter() - started
            page.locator("button.cell").first.click()
            page.wait_for_selector("dialog article")
            samples.append((drawn, time.perf_counter() - started))
            page.close()
    drawn, used = map(statistics.median, zip(*samples, strict=True))
    print(f"open  {rows:>7,} rows: drawn in {drawn:.2f} s, a clicked case shown by {used:.2f} s, median of {times}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one sample of each, and no 200,000 rows")
    parser.add_argument("--write", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.write:
        _write(int(options.write[0]), Path(options.write[1]))
        return
    sizes = {50: 1, 20_000: 1, 10_000: 1} if options.quick else {50: 5, 20_000: 3, 200_000: 1, 10_000: 3}
    # An installed package has its bytecode, even where PYTHONDONTWRITEBYTECODE keeps a checkout from having any.
    compileall.compile_dir(Path(fleet.__file__).parent, quiet=1)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "report.html"
        for rows, times in sizes.items():
            _measure_writing(rows, path, times)
        _measure_opening(10_000, path, sizes[10_000])


if __name__ == "__main__":
    main()
