"""Processor time to load and to grade a text suite of 20,000 cases: python benchmarks/grading.py"""

import json
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

from fleet.modalities import load_suite, modality_for
from fleet.results.config import Profile, Settings
from fleet.wire.reply import Reply

CASES = 20_000


def case(n):
    checks = [
        {"expected_contains": [str(2 * n)]},
        {"expected_number": 2 * n},
        {"expected_all_contains": ["twice", "is"], "forbidden_contains": ["sorry"]},
        {"regex_match": r"is \d+\.$"},
    ]
    return {"id": f"case-{n}", "prompt": f"What is twice {n}?", "max_tokens": 50, "category": "sums", **checks[n % 4]}


def attempt(n):
    choice = {"message": {"content": f"Let me work that out. Twice {n} is {2 * n}."}, "finish_reason": "stop"}
    return SimpleNamespace(replies=[Reply(body={"choices": [choice]})])


def main():
    with tempfile.TemporaryDirectory() as name:
        path = Path(name) / "suite.json"
        path.write_text(json.dumps([case(n) for n in range(CASES)]))
        started = time.process_time()
        suite = load_suite(path)
        print(f"load {CASES:,} cases: {time.process_time() - started:.2f} s")
        modality = modality_for(suite)(suite, Profile(), Settings(), Path(name))
        attempts = [attempt(n) for n in range(CASES)]
        started = time.process_time()
        passed = sum(modality.grade(*pair).passed for pair in zip(suite.cases, attempts, strict=True))
        print(f"grade them: {time.process_time() - started:.2f} s; {passed:,} passed")


if __name__ == "__main__":
    main()
