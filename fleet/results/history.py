"""The runs in a results folder, grouped by the command that made them."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import dropwhile, islice
from pathlib import Path
from typing import Any

from pydantic import AwareDatetime

from fleet.record import Record

CONFIG = "config.json"

_ONE_COMMAND = timedelta(seconds=0.5)
"""Format 1 stamped all of a command's runs in one loop, microseconds apart. No whole command is as quick as this."""
_RECENT_COMMANDS = 20


class RunHeader(Record):
    """The fields that identify a run. Both its `config.json` and its result have them, except the last two."""

    schema_version: int
    run_id: str
    command_id: str | None = None
    label: str | None = None
    timestamp: AwareDatetime
    suite: str
    regraded_from: str | None = None
    settings: dict[str, Any]
    selection: dict[str, Any] | None = None
    overrides: dict[str, Any] | None = None


@dataclass(frozen=True)
class ListedRun:
    folder: Path
    started: datetime
    header: RunHeader | None
    """None if neither the configuration nor the result can be read. `started` is then from the folder's name."""
    written_ns: int = 0
    """When the header's file was written. It orders the runs that were started in the same millisecond."""

    def is_of_suite(self, suite: str) -> bool:
        """`suite` is the suite's file name, with or without its suffix."""
        names = (self.header.suite, Path(self.header.suite).stem) if self.header else ()
        return suite in (self.folder.parent.name, *names)


def result_path(folder: Path) -> Path:
    """The merged result, which is stored beside its run folder."""
    return folder.with_name(folder.name + ".json")


def commands(out: Path, last_day: Path | None = None) -> Iterator[list[ListedRun]]:
    """Each command's runs in the order in which they were made, the newest command first.

    A run that cannot be identified is listed alone. Days are read only as they are needed, from `last_day` back.
    """
    pending: list[list[ListedRun]] = []
    for day in sorted(out.glob("????-??-??"), reverse=True):
        if last_day and day > last_day:
            continue
        listed = [run for folder in day.glob("*/*/") if (run := _listed(folder))]
        pending = _by_command([*listed, *(run for command in pending for run in command)])
        # A command that has a run on this day may have begun on the day before.
        while pending and pending[-1][0].folder.parents[1] != day:
            yield pending.pop()
    yield from reversed(pending)


def suites_left_out(folders: Sequence[Path]) -> tuple[str, ...]:
    """The suites that recent commands ran under the label of the command that made `folders`, and that it did not run.

    Commands with other labels may lie between, as when two sides take turns at each suite.
    """
    last_day = max(folder.parents[1] for folder in folders)
    history = commands(last_day.parent, last_day)
    from_own = dropwhile(lambda command: all(run.folder not in folders for run in command), history)
    runs = [(run.folder, run.header) for command in islice(from_own, 1 + _RECENT_COMMANDS) for run in command]
    own = {header.suite: header.label for folder, header in runs if header and folder in folders}
    return tuple(sorted({header.suite for _, header in runs if header and header.label in own.values()} - own.keys()))


def _listed(folder: Path) -> ListedRun | None:
    files = [path for path in (folder / CONFIG, result_path(folder)) if os.path.isfile(path)]
    if not files:
        return None  # The configuration is written last, so this folder is not a run yet.
    for path in files:
        with suppress(OSError, ValueError):
            header = RunHeader.model_validate_json(path.read_bytes())
            return ListedRun(folder, header.timestamp, header, path.stat().st_mtime_ns)
    try:
        started = datetime.strptime(folder.name[-15:], "%Y%m%d_%H%M%S").replace(tzinfo=UTC)
    except ValueError:
        started = datetime.fromtimestamp(folder.stat().st_mtime, UTC)
    # The name drops the fraction of a second. Rounding up keeps the run ahead of others from the same command.
    return ListedRun(folder, started + timedelta(seconds=1), None)


def _by_command(runs: Iterable[ListedRun]) -> list[list[ListedRun]]:
    """Oldest first."""
    groups: dict[str | Path, list[ListedRun]] = {}
    recent: list[ListedRun] = []
    keys: dict[Path, str | Path] = {}
    for run in sorted(runs, key=lambda run: (run.started, run.written_ns, run.folder)):
        recent = [other for other in recent if run.started - other.started <= _ONE_COMMAND]
        sibling = next((other for other in recent if _same_format_1_command(run.header, other.header)), None)
        own = (run.header and run.header.command_id) or run.folder
        keys[run.folder] = keys[sibling.folder] if sibling else own
        groups.setdefault(keys[run.folder], []).append(run)
        recent.append(run)
    return list(groups.values())


def _same_format_1_command(one: RunHeader | None, other: RunHeader | None) -> bool:
    """Format 1 has no `command_id`, but runs that began together with the same options came from one command."""
    if one is None or other is None:
        return False
    if any(run.schema_version > 1 or run.command_id or run.regraded_from for run in (one, other)):
        return False
    # Resuming a run may store its options again with newer fields, and a result does not hold them all.
    options = ((one.settings, other.settings), (one.selection, other.selection), (one.overrides, other.overrides))
    return one.label == other.label and all(
        mine[name] == theirs[name] for mine, theirs in options if mine and theirs for name in mine.keys() & theirs
    )
