"""Other servers' ways of failing get their verdicts from a real run.

Usage: check_replies.py DATA, with the replies in DATA/../cases/replies.json.
"""

import json
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))

import fleet  # noqa: E402
from tests.support.endpoint import Say, ScriptedEndpoint  # noqa: E402


def reply_of(sample):
    if "events" not in sample:
        return Say(status=sample["http"], body=sample["body"])
    events = (event if isinstance(event, str) else json.dumps(event) for event in sample["events"])
    body = "".join(f"data: {event}\n\n" for event in events).encode()
    return Say(status=sample["http"], body=body, headers={"content-type": "text/event-stream"})


def case_of(number, sample):
    case = {"id": sample["name"], "prompt": f"Question <{number}>", **sample["case"]}
    if "tool_call" in case:
        case["tools"] = [{"type": "function", "function": {"name": case["tool_call"]["name"]}}]
    return case


def wrong_verdicts(samples, stream):
    with ScriptedEndpoint() as server, tempfile.TemporaryDirectory() as out:
        for number, sample in enumerate(samples):
            server.script(reply_of(sample), when=f"Question <{number}>")
        Path(out, "cases.json").write_text(json.dumps([case_of(*numbered) for numbered in enumerate(samples)]))
        run = fleet.bench(Path(out, "cases.json"), endpoint=server.url, stream=stream, out=out, local=1)
        for sample, row in zip(samples, run.rows, strict=True):
            kind = row.error.kind if row.error else None
            if row.status != sample["status"] or kind != sample.get("kind", kind) or kind == "not_run":
                yield f"{row.id}: {row.status} ({kind}), not {sample['status']}"


def main(data):
    samples = json.loads((data.parent / "cases" / "replies.json").read_text())
    wrong = [line for stream in (True, False) for line in wrong_verdicts(samples, stream)]
    print(*wrong, f"{2 * len(samples) - len(wrong)} of {2 * len(samples)} verdicts are right", sep="\n")
    return 1 if wrong or not samples else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve()))
