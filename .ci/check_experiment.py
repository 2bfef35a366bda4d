"""Run an experiment, and check its experiment.json against Agent QC's schema.

python .ci/check_experiment.py DATA [EXPERIMENT_FOLDER...]

DATA holds agentqc/qc-benchmark.schema.json. Folders, if given, are checked in place of a new experiment.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from jsonschema import Draft202012Validator

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.support.endpoint import Say, ScriptedEndpoint

PLAN = {
    "hypothesis": "The good model passes more cases.",
    "suites": ["basic-reasoning"],
    "baseline": {"model": "poor"},
    "change": {"model": "good"},
    "repeats": 1,
    "local": 1,
    "max_retries": 0,
    "qc": ["true"],
}


def run_experiment(scratch: Path) -> Path:
    """With an outage and a loop among the answers, so that every kind of trial is written."""
    (scratch / "plan.json").write_text(json.dumps(PLAN))
    cases = json.loads((Path(__file__).resolve().parents[1] / "suites/basic-reasoning.json").read_text())["cases"]
    with ScriptedEndpoint(models=["good", "poor"]) as server:
        server.learn("basic-reasoning")
        server.accuracy["poor"] = 0.5
        faults = {cases[3]["prompt"]: Say(fault="500"), cases[4]["prompt"]: Say(fault="loop")}
        server.script(lambda request: faults.get(request.prompt), model="poor", route="chat/completions")
        argv = ["experiment", scratch / "plan.json", "--endpoint", server.url, "--out", scratch, "--json"]
        done = subprocess.run([sys.executable, "-m", "fleet", *argv], capture_output=True, text=True, timeout=300)
    if not done.stdout:
        sys.exit(done.stderr)
    folder = Path(json.loads(done.stdout)["path"])
    statuses = {trial["status"] for trial in json.loads((folder / "experiment.json").read_text())["trials"]}
    if statuses != {"passed", "failed", "blocked", "exhausted"}:
        sys.exit(f"The experiment should have had four kinds of trial, and had {sorted(statuses)}.")
    return folder


def main(data: str, *folders: str) -> int:
    validator = Draft202012Validator(json.loads(Path(data, "agentqc/qc-benchmark.schema.json").read_text()))
    faults = 0
    with tempfile.TemporaryDirectory() as scratch:
        for folder in [*map(Path, folders)] or [run_experiment(Path(scratch))]:
            document = json.loads((folder / "experiment.json").read_text())
            problems = [f"{error.json_path}: {error.message[:200]}" for error in validator.iter_errors(document)]
            references = {path for trial in document["trials"] for path in trial["evidence_refs"]}
            problems += [f"{path} is missing" for path in references if not (folder / path).is_file()]
            print(
                f"{folder.name}: {len(document['trials'])} trials, {len(problems)} problems", *problems[:20], sep="\n"
            )
            faults += len(problems)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[1:] else __doc__)
