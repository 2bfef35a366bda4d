"""On one machine: beside lm-eval, Inspect and a bare client."""

import json
import statistics
import subprocess
import sys
from pathlib import Path

from benchmarks.peers.measure import BIN, TOOLS, Command, endpoint, fleet_bench, medians, quiz, report, report_ratio
from fleet.files import cache_dir
from fleet.results.measures import percentiles

PEERS = ("lm-eval[api]==0.4.13", "inspect-ai==0.3.299", "openai", "mitogen==0.3.54")
_OFFLINE = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "HF_HOME": "{scratch}", "OPENAI_API_KEY": "none"}


def peers_bin() -> Path:
    folder = cache_dir().with_name("fleet-peers") / "venv"
    if not (folder / "bin/inspect").exists():
        print(f"Installing {', '.join(PEERS)} in {folder}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "--quiet", *PEERS], check=True)
    return folder / "bin"


def throughput(folder: Path, runs: int) -> None:
    suite = quiz(folder, 20_000)
    with endpoint() as url:
        api = [peers_bin() / "python", TOOLS / "lm_eval_quiz.py", url, 16, "out.json"]
        commands = {
            "fleet": fleet_bench(suite, url, "--local", 1, "--concurrency", 16, "--no-stream"),
            "lm-eval's API": Command(api, {**_OFFLINE, "QUIZ": str(suite)}),
        }
        report_ratio("20,000 cases, concurrency 16", medians(commands, runs), "lm-eval's API", 2)
        (own, ours), (_, theirs) = (command.mebibytes() for command in commands.values())
    figure = f"{ours:.0f} MiB with Ansible and the runner (controller {own:.0f}); lm-eval {theirs:.0f} MiB"
    report("Its memory", figure, "half", ours <= theirs / 2)


def commands(folder: Path, runs: int) -> None:
    suite = quiz(folder, 2000)
    with endpoint() as url:
        env = {
            **_OFFLINE,
            "QUIZ": str(suite),
            "MOCK_BASE_URL": url,
            "MOCK_API_KEY": "none",
            "XDG_DATA_HOME": "{scratch}",
        }
        lm_eval = [
            peers_bin() / "lm_eval",
            "--model",
            "local-chat-completions",
            "--tasks",
            "quiz",
            "--include_path",
            TOOLS,
        ]
        lm_eval += ["--model_args", f"model=mock,base_url={url}/chat/completions,num_concurrent=16"]
        lm_eval += ["--apply_chat_template", "--log_samples", "--output_path", "out"]
        inspect = ["sh", "-c", f'cp {TOOLS}/inspect_quiz.py . && exec "$@"', "-", peers_bin() / "inspect", "eval"]
        inspect += ["inspect_quiz.py", "--model", "openai-api/mock/mock", "--max-connections", 16, "--max-samples", 16]
        inspect += ["--display", "none", "--no-log-realtime", "--log-buffer", 2000]
        ours = fleet_bench(suite, url, "--local", 1, "--concurrency", 16, "--no-stream")
        times = medians(
            {"fleet": ours, "lm-eval's command": Command(lm_eval, env), "Inspect": Command(inspect, env)}, runs
        )
    report_ratio("2,000 cases", times, "lm-eval's command", 3)
    report_ratio("2,000 cases", times, "Inspect", 15)


def clock(folder: Path, runs: int) -> None:
    for concurrency, count in ((4, 120), (32, 960)):
        suite, gaps = quiz(folder, count), []
        with endpoint(0.1) as url:
            for _ in range(runs):
                fleet_bench(suite, url, "--local", 1, "--concurrency", concurrency, "--out", folder).seconds()
                Command(
                    [sys.executable, TOOLS / "bare_client.py", suite, url, concurrency, folder / "bare.json"]
                ).seconds()
                ours = folder / json.loads((folder / "latest-summary.json").read_text())["path"]
                gaps.append([a - b for a, b in zip(_times(ours), _times(folder / "bare.json"), strict=True)])
        wall50, wall99, first50, first99 = (1000 * statistics.median(column) for column in zip(*gaps, strict=True))
        figure = f"latency {wall50:+.2f} ms at p50, {wall99:+.2f} at p99; first token {first50:+.2f}, {first99:+.2f}"
        met = max(abs(wall50), abs(first50)) <= 1 and max(abs(wall99), abs(first99)) <= 5
        report(f"Timings at concurrency {concurrency}, less a bare client's", figure, "1 ms, 5 ms", met)


def _times(path: Path) -> list[float]:
    rows = json.loads(path.read_text())["results"]
    spreads = [percentiles(row[name] for row in rows) for name in ("wall_s", "ttft_s")]
    return [seconds for spread in spreads if spread for seconds in (spread.p50, spread.p99)]


def rows(folder: Path, runs: int) -> None:
    suite = quiz(folder, 2000)
    with endpoint() as url:
        options = ("--local", 2, "--concurrency", 16, "--no-stream", "--repeats")
        small, large = (fleet_bench(suite, url, *options, repeats) for repeats in (5, 50))
        times = medians({"small": small, "large": large}, runs, once=["large"])
        own, _ = large.mebibytes()
    figure = f"{times['large']:.1f} s, against {times['small']:.1f} s for 20,000; controller {own:.0f} MiB"
    report("200,000 rows", figure, "linear; 500 MiB", times["large"] <= 10 * times["small"] and own < 500)


def start(folder: Path, runs: int) -> None:
    seconds = medians({"help": Command([BIN / "fleet", "--help"])}, max(runs, 11))["help"]
    report("`fleet --help`", f"{seconds:.3f} s", "0.2 s", seconds < 0.2)
