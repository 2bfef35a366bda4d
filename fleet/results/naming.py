"""Finding the run folders that a name stands for. docs/comparing.md lists the forms of a name."""

import os
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from fleet.errors import InputError
from fleet.results.history import CONFIG, ListedRun, commands

RESULTS = Path("results")

_LATEST = "latest"
_LATEST_FILE = "latest-summary.json"
_STEPS_BACK = re.compile(r"(.+)~([0-9]{1,9})", re.DOTALL)


class UnknownRun(InputError):
    """No run has this name."""


def locate(run: str | Path, out: Path = RESULTS) -> Path:
    """The one run folder that `run` names. Here `latest` is the newest run, even if its command made several."""
    folders = locate_all(run, out)
    if len(folders) > 1 and str(run) != _LATEST and Path(run).name != _LATEST_FILE:
        listed = "".join(f"\n  {folder}" for folder in folders[-20:])
        example = "by its folder" if os.path.isdir(run) else f"as in {run}:{folders[-1].parent.name}"
        raise InputError(f"{run} covers {len(folders)} runs, and only one can be used here. Name it {example}.{listed}")
    return folders[-1]


def locate_all(run: str | Path, out: Path = RESULTS) -> list[Path]:
    """Every run folder that `run` names, oldest first. Labels and `latest` are looked up in `out`."""
    path = Path(os.path.expanduser(run))
    if os.path.isfile(path):
        if path.name == _LATEST_FILE:
            return [one.folder for one in _look_up(_LATEST, path.parent)]
        return [path.with_suffix("")]
    if os.path.isdir(path):
        folder = path.resolve() if path.name in ("", "..") else path
        if (folder / CONFIG).is_file() or (folder / "manifest.json").is_file():
            return [folder]
        if inside := [one.folder for command in reversed(list(commands(path))) for one in command]:
            return inside
    return [one.folder for one in _look_up(str(run), out)]


def _look_up(name: str, out: Path) -> list[ListedRun]:
    head, colon, suite = name.partition(":")
    if head == _LATEST and colon:
        # This counts among the runs of that suite, whichever commands made them.
        suite, steps = _split_steps(suite)
        of_suite = ([run for run in command if run.is_of_suite(suite)] for command in commands(out))
        return _nth(name, out, filter(None, of_suite), steps)
    label, steps = _split_steps(head)
    if label == _LATEST:
        return _of_suite(name, _nth(name, out, commands(out), steps), suite if colon else None)
    return _labelled(name, out)


def _labelled(name: str, out: Path) -> list[ListedRun]:
    """By a label, or else by a run's id or its folder's name."""
    history = list(commands(out))
    runs = [run for command in history for run in command]
    labels = {run.header.label for run in runs if run.header}
    for label, steps, suite in _readings(name):
        if label in labels:
            # A run that cannot be identified may have this label too.
            possible = (command for command in history if not command[0].header or command[0].header.label == label)
            return _of_suite(name, _nth(name, out, possible, steps), suite)
    for run in runs:
        if name in (run.folder.name, run.header and run.header.run_id):
            return [run]
    damaged = [f" {run.folder / CONFIG} is damaged, so its label is unknown." for run in runs if not run.header]
    raise UnknownRun(_no_run(name, out) + "".join(damaged[:3]))


def _readings(name: str) -> Iterator[tuple[str, int, str | None]]:
    """Each way to read `name` as (label, commands back, suite). A label may hold `:`, so the longest comes first."""
    yield name, 0, None
    yield *_split_steps(name), None
    for colon in reversed([match.start() for match in re.finditer(":", name)]):
        yield *_split_steps(name[:colon]), name[colon + 1 :]


def _split_steps(name: str) -> tuple[str, int]:
    """`before~2` is ("before", 2), and `before` is ("before", 0)."""
    match = _STEPS_BACK.fullmatch(name)
    return (match[1], int(match[2])) if match else (name, 0)


def _nth(name: str, out: Path, candidates: Iterable[list[ListedRun]], steps: int) -> list[ListedRun]:
    """The command `steps` back from the newest of `candidates`."""
    newest = list(islice(candidates, steps + 1))
    for run, *_ in newest:
        if run.header is None:
            raise InputError(
                f"{run.folder / CONFIG} is damaged, so fleet cannot tell which runs {name!r} means. "
                "Restore that file, remove its run folder, or name runs by their paths."
            )
    if not newest:
        raise UnknownRun(_no_run(name, out))
    if len(newest) <= steps:
        raise UnknownRun(f"No run {name!r}: the oldest such command in {out} is ~{len(newest) - 1}.")
    return newest[-1]


def _of_suite(name: str, command: list[ListedRun], suite: str | None) -> list[ListedRun]:
    if chosen := [run for run in command if suite is None or run.is_of_suite(suite)]:
        return chosen
    suites = ", ".join(run.folder.parent.name for run in command)
    raise UnknownRun(f"No run {name!r}: that command ran only {suites}. An earlier command is named as LABEL~1:SUITE.")


def _no_run(name: str, out: Path) -> str:
    return (
        f"No run {name!r}: it is not a result file, a run folder or a results folder, and nothing in {out} matches it. "
        "Give a path, `latest`, a label or LABEL:SUITE, and --out if the results are elsewhere."
    )
