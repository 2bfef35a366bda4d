"""Making a run folder, and writing results into it."""

import json
import re
from collections.abc import Iterable
from datetime import datetime, timedelta
from itertools import count
from pathlib import Path

from fleet.files import atomic, new_folder, write_atomic
from fleet.results.stored import result_path
from fleet.results.summary import Summary

LATEST = "latest-summary.json"


def new_run_folder(out: Path, suite: Path, started: datetime) -> Path:
    """A run that starts in the same second as another takes the next second that is free."""
    stem = re.sub(r"[^\w.-]+", "-", suite.name if suite.is_dir() else suite.stem).lstrip(".") or "suite"
    seconds = (started + timedelta(seconds=later) for later in count())
    return new_folder(out / f"{started:%Y-%m-%d}" / stem, (f"{stem}-{second:%Y%m%d_%H%M%S}" for second in seconds))


def write_result(path: Path, summary: Summary, rows: Iterable[bytes]) -> None:
    """The summary laid out for reading, then the rows, one to a line."""
    with atomic(path) as file:
        file.write(summary.model_dump_json(indent=2).removesuffix("\n}").encode() + b',\n  "results": [')
        separator = b"\n    "
        for row in rows:
            file.write(separator + row)
            separator = b",\n    "
        file.write(b"\n  ]\n}\n")


def write_latest(folder: Path, summary: Summary) -> None:
    out = folder.parents[2]
    counts = ("total_tests", "passed", "errors", "truncated", "misformatted")
    copied = ("run_id", "suite", "model", "status", "measures", "pass_rate", *counts, "timestamp")
    latest = {
        "path": result_path(folder).relative_to(out).as_posix(),
        **{name: getattr(summary, name) for name in copied},
        "timings": {name: getattr(summary, name) for name in ("total_wall_s", "avg_wall_s", "avg_tps")},
    }
    write_atomic(out / LATEST, json.dumps(latest, indent=2) + "\n")
