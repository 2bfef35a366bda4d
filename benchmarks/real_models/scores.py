"""Running the shipped suites through `fleet bench`, one table row each."""

import json
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.real_models.stack import MODELS


@dataclass(frozen=True)
class Trial:
    suite: str
    model: str
    stt_model: str | None = None

    @property
    def models(self) -> set[str]:
        return {self.model, self.stt_model or self.model}


VISION = ("ocr", "basic", "ui", "diagram", "ticket-attachments", "document-classification")
# The image generation suites are missing because no model for them is small enough.
TRIALS = (
    *(Trial(suite, model) for suite in ("basic-reasoning", "code-generation") for model in ("chat", "tools")),
    Trial("tool-calling", "tools"),
    *(Trial(f"vision-{name}", "vision") for name in VISION),
    Trial("embeddings-retrieval", "embed"),
    Trial("embeddings-retrieval-canonical", "embed"),
    Trial("stt-basic", "stt"),
    Trial("tts-basic", "tts", stt_model="stt"),
)


def print_scores(trials: Sequence[Trial], env: Mapping[str, str], out: Path) -> int:
    """Print a Markdown table, and return the worst exit status."""
    worst = 0
    print("| Suite | Model | Passed | Errors | Seconds per case |\n|---|---|---|---|---|", flush=True)
    for trial in trials:
        command = [str(Path(sys.executable).with_name("fleet")), "bench", "--local", "1", "--json", "--out", str(out)]
        command += ["--suite", trial.suite, "--model", trial.model]
        command += ["--stt-model", trial.stt_model] if trial.stt_model else []
        finished = subprocess.run(command, env=env, stdout=subprocess.PIPE, text=True, check=False)
        worst = max(worst, finished.returncode)
        result = json.loads(finished.stdout or "{}")
        if "passed" in result:
            score = f"{result['passed']} of {result['total_tests']} ({result['pass_rate']:.0f}%)"
            seconds = "" if result["avg_wall_s"] is None else f"{result['avg_wall_s']:.2f}"
            cells = f"{score} | {result['errors']} | {seconds}"
        else:
            cells = f"not run (exit {finished.returncode}) | |"
        print(f"| `{trial.suite}` | {MODELS[trial.model]} | {cells} |", flush=True)
    return worst
