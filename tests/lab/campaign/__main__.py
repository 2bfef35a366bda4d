"""tests/lab/run -- python -m tests.lab.campaign --rounds 200 --seed 1

Labs that are given the same --record share the rounds between them.
"""

import argparse
import fcntl
import json
import os
import sys
import tempfile
from collections import Counter
from dataclasses import asdict
from pathlib import Path

from tests.lab.campaign.mishaps import MISHAPS
from tests.lab.campaign.plan import draw
from tests.lab.campaign.rounds import Undisturbed, play, run_undisturbed
from tests.lab.control import Lab


def undisturbed(lab, kind, record):
    with (record / f"undisturbed {kind}.json").open("a+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        if not os.fstat(file.fileno()).st_size:
            json.dump(asdict(run_undisturbed(lab, kind)), file)
        file.seek(0)
        return Undisturbed(**json.load(file))


def campaign(seed, numbers, record):
    lab = Lab()
    for number in numbers:
        path, plan = record / f"round {seed} {number}.json", draw(seed, number)
        try:
            path.touch(exist_ok=False)
        except FileExistsError:
            continue
        outcome = play(lab, plan, undisturbed(lab, plan.kind, record))
        path.write_text(json.dumps(asdict(outcome), indent=1))
        strikes = ", ".join(
            f"{s.mishap} ({s.phase if s.mishap in outcome.landed else 'missed'})" for s in plan.first + plan.second
        )
        line = f"{number}: {plan.kind}; {strikes}; exits {outcome.exits}; {outcome.seconds} s"
        print("\n  FAILED: ".join([line, *dict.fromkeys(outcome.problems)]), flush=True)
        if outcome.problems:
            print(outcome.log, flush=True)


def summarise(record):
    """Of every round in the record, whichever lab played it. Gives the number that failed."""
    texts = [path.read_text() for path in record.glob("round *.json")]
    rounds = [json.loads(text) for text in texts if text]
    tried = Counter(strike["mishap"] for one in rounds for strike in one["plan"]["first"] + one["plan"]["second"])
    landed = Counter(mishap for one in rounds for mishap in one["landed"])
    print(f"\n{'Mishap':24} Tried  Landed")
    for mishap in filter(tried.get, MISHAPS):
        print(f"{mishap:24} {tried[mishap]:5} {landed[mishap]:7}")
    print("Kinds:", dict(Counter(one["plan"]["kind"] for one in rounds)))
    print("First exit codes:", dict(Counter(one["exits"][0] for one in rounds)))
    for name, what in (("hint_s", "the resume command"), ("stop_s", "the end")):
        if times := sorted(seconds for one in rounds for seconds in one[name]):
            print(f"From a signal to {what}: median {times[len(times) // 2]} s, most {times[-1]} s, of {len(times)}")
    failed = sum(bool(one["problems"]) for one in rounds)
    print(f"{len(rounds)} rounds; a mishap landed in {sum(bool(one['landed']) for one in rounds)}; {failed} failed")
    if "" in texts:
        print(f"{texts.count('')} more were begun by another lab, and have not ended")
    return failed


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.lab.campaign", description=__doc__)
    parser.add_argument("--rounds", type=int, default=25)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", type=int, nargs="+", metavar="N", help="play just these rounds")
    parser.add_argument("--record", type=Path, metavar="DIR", help="keep each round's outcome and output here")
    options = parser.parse_args()
    if "LAB_ADDRESS" not in os.environ:
        parser.error("run it in the lab: tests/lab/run -- python -m tests.lab.campaign")
    with tempfile.TemporaryDirectory() as scratch:
        record = options.record or Path(scratch)
        record.mkdir(parents=True, exist_ok=True)
        campaign(options.seed, options.only or range(options.rounds), record)
        sys.exit(1 if summarise(record) else 0)


if __name__ == "__main__":
    main()
