"""Replies that other tools have misgraded get their verdicts from a real run, streamed and not.

Usage: check_grading.py DATA, with the replies in DATA/../cases/grading.json. Code runs in bubblewrap, and in the
lab's sandboxes too.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))

import fleet  # noqa: E402
from tests.support.endpoint import Say, ScriptedEndpoint  # noqa: E402


def wrong_verdicts(examples, stream, where):
    # The system message tells the endpoint which reply is due, and leaves a sample's own prompt as it is.
    cases = [
        {"id": one["name"], "prompt": "Well?", "system": f"Sample <{n}>", **one["case"]}
        for n, one in enumerate(examples)
    ]
    with (
        ScriptedEndpoint(bind=os.environ.get("LAB_ADDRESS", "127.0.0.1")) as server,
        tempfile.TemporaryDirectory() as out,
    ):
        for n, one in enumerate(examples):
            server.script(Say(**one["reply"]), when=f"Sample <{n}>")
        Path(out, "cases.json").write_text(json.dumps(cases))
        run = fleet.bench(Path(out, "cases.json"), endpoint=server.url, stream=stream, out=out, **where)
        pairs = zip(examples, run.rows, strict=True)
        return [f"{row.id}: {row.status}, not {one['status']}" for one, row in pairs if row.status != one["status"]]


def main(data):
    examples = json.loads((data.parent / "cases" / "grading.json").read_text())
    in_lab = "LAB_ADDRESS" in os.environ
    where = {"vmids": 200, "sandboxes": "205-206"} if in_lab else {"local": 1}
    wrong = [line for stream in (True, False) for line in wrong_verdicts(examples, stream, where)]
    print(*wrong, f"{where}: {2 * len(examples) - len(wrong)} of {2 * len(examples)} verdicts are right", sep="\n")
    again = not in_lab and subprocess.call([ROOT / "tests/lab/run", "--", sys.executable, __file__, data])
    return 1 if wrong or again or not examples else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve()))
