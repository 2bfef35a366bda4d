"""Each sample answer gets its verdict from a real run.

Usage: check_answers.py DATA, with the samples in DATA/../cases/answers.json. Code runs in bubblewrap.
"""

import json
import sys
from pathlib import Path

from check_grading import wrong_verdicts


def main(data):
    examples = json.loads((data.parent / "cases" / "answers.json").read_text())
    wrong = wrong_verdicts(examples, stream=True, where={"local": 1})
    print(*wrong, f"{len(examples) - len(wrong)} of {len(examples)} verdicts are right", sep="\n")
    return 1 if wrong or not examples else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve()))
