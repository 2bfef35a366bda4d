"""Time every command and modality as a whole process, at a usual size and a large one: `python -m benchmarks.wide`.

The endpoint is scripted and answers at once, so the figures are fleet's own cost plus the script's. Each is one run.
With `--delay`, inside the lab, it times five agents with and without 50 ms added to each round trip.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile
from PIL import Image

from benchmarks.peers.measure import BIN, Command, endpoint, fleet_bench, quiz
from tests.support.endpoint import ScriptedEndpoint


def show(work, *commands):
    print(f"| {work} | " + " | ".join(f"{command.seconds():.2f} s" for command in commands) + " |", flush=True)


def fleet(*arguments):
    return Command([BIN / "fleet", *arguments])


def suite_of(folder, name, cases):
    path = folder / f"{name}.json"
    path.write_text(json.dumps(cases))
    return path


def modalities(folder):
    shipped = ("basic-reasoning", "vision-ocr", "embeddings-retrieval", "stt-basic", "tts-basic", "imagegen-basic")
    with ScriptedEndpoint(log=False) as server:
        bench = ("bench", "--local", 2, "--endpoint", server.learn(*shipped).url)
        for name in shipped:
            show(
                f"`{name}` on 2 agents; 10 repeats", *(fleet(*bench, "--suite", name, "--repeats", n) for n in (1, 10))
            )

        noise, suites = np.random.default_rng(1), []
        for side in (1000, 3200):
            for n in range(5):
                Image.fromarray(noise.integers(0, 256, (side, side, 3), np.uint8)).save(folder / f"{side}-{n}.png")
            cases = [{"prompt": "Well?", "image": f"{side}-{n}.png", "expected_contains": "OK"} for n in range(5)]
            suites.append(suite_of(folder, f"images-{side}", cases))
        show("5 images of 3 MB; of 31 MB", *(fleet(*bench, "--suite", suite) for suite in suites))

        suites = []
        for minutes in (6, 60):
            soundfile.write(folder / f"{minutes}.wav", noise.normal(0, 0.1, minutes * 60 * 16000), 16000)
            suites.append(suite_of(folder, f"audio-{minutes}", [{"audio": f"{minutes}.wav", "reference": "OK"}]))
        show(
            "6 minutes of audio in 30 s chunks; an hour",
            *(fleet(*bench, "--suite", s, "--chunk-seconds", 30) for s in suites),
        )


def text(folder):
    with endpoint(tokens=1000) as short, endpoint(tokens=10_000) as long:
        suite = quiz(folder, 30)
        show(
            "30 streamed answers of 1,000 tokens; of 10,000",
            *(fleet_bench(suite, u, "--local", 1) for u in (short, long)),
        )
    with endpoint() as url:
        more = [word for n in range(19) for word in ("--suite", shutil.copy(suite, folder / f"s{n}.json"))]
        show("2 suites in one run; 20", *(fleet_bench(suite, url, "--local", 2, *more[: 2 * n]) for n in (1, 19)))
        outs = [folder / "small", folder / "large"]
        for out, cases in zip(outs, (200, 2000), strict=True):
            fleet_bench(quiz(folder, cases), url, "--local", 5, "--out", out, "--label", "first").seconds()
        gate = ["gate", "--baseline", "first@local-1", "--candidate", "first@local-2", "--json"]
        for arguments in (["compare", "first"], ["report", "first"], ["verify", "first"], ["regrade", "first"]):
            show(f"`{arguments[0]}` of 1,000 rows; 10,000", *(fleet(*arguments, "--out", out) for out in outs))
        held = [Command(["sh", "-c", '"$@"; test $? = 1', "-", BIN / "fleet", *gate, "--out", out]) for out in outs]
        show("`gate` within 1,000 rows; 10,000", *held)
        show("`suite check` of 200 cases; 2,000", *(fleet("suite", "check", quiz(folder, n)) for n in (200, 2000)))

        outs = [folder / "hundred", folder / "thousand"]
        for out, runs in zip(outs, (100, 1000), strict=True):
            fleet_bench(quiz(folder, 10), url, "--local", 1, "--out", out, "--label", "oldest").seconds()
            (config,) = out.glob("*/*/*/config.json")
            oldest = json.loads(config.read_bytes())
            for n in range(runs - 1):
                day = f"2999-01-{n % 28 + 1:02}"
                later = out / day / "other" / f"other-{n}"
                later.mkdir(parents=True)
                own = {"label": f"run-{n}", "command_id": f"{n}", "timestamp": f"{day}T12:{n // 28:02}:00Z"}
                (later / config.name).write_text(json.dumps(oldest | own))
        show("`compare LABEL` among 100 runs; 1,000", *(fleet("compare", "oldest", "--out", out) for out in outs))


def delay(folder):
    from tests.lab.control import Lab

    with endpoint() as url:
        command = fleet_bench(quiz(folder, 10), url, "--vmids", "200-204")
        near = command.seconds()
        for vmid in range(200, 205):
            Lab().delay_network(vmid)
        print(f"| 10 cases on 5 containers; with 50 ms of delay | {near:.2f} s | {command.seconds():.2f} s |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        if "--delay" in sys.argv:
            delay(Path(scratch))
        else:
            print("| Work | Usual | Large |\n|---|--:|--:|")
            text(Path(scratch))
            modalities(Path(scratch))
