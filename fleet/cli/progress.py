"""Showing a run as it goes: bars on a terminal, an occasional line anywhere else."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from fleet.cli.output import console, plain, say
from fleet.core import Event, Listener, Message, Progress

_LINE_EVERY_S = 10
_MAX_BARS = 12


@contextmanager
def watching() -> Iterator[Listener]:
    if sys.stderr.isatty() and not logging.getLogger("fleet").handlers:  # Bars would draw over the lines of -v.
        with _bars() as listen:
            yield listen
    else:
        yield _Lines()


class _Lines:
    def __init__(self) -> None:
        self._shown: dict[tuple[str, str], tuple[float, Progress]] = {}

    def __call__(self, event: Event) -> None:
        if isinstance(event, Message):
            say(event.text)
            return
        now = time.monotonic()
        then, shown = self._shown.setdefault((event.run, event.agent), (now, event))
        if (event.answered == event.total != shown.answered or now - then >= _LINE_EVERY_S) and event != shown:
            self._shown[event.run, event.agent] = (now, event)
            say(f"{event.run}  {event.agent}: {event.answered}/{event.total} answered, {_score(event)} so far")


@contextmanager
def _bars() -> Iterator[Listener]:
    from rich.console import RenderableType
    from rich.live import Live
    from rich.progress_bar import ProgressBar
    from rich.spinner import Spinner
    from rich.table import Table

    latest: dict[tuple[str, str], Progress] = {}
    waiting = Spinner("dots", "Reaching the agents, and warming their models up")

    def picture() -> RenderableType:
        known = list(latest.values())
        shown = known if len(known) <= _MAX_BARS else sorted(known, key=_interest)[:_MAX_BARS]
        grid = Table.grid(padding=(0, 2))
        for one in shown:
            bar = ProgressBar(max(one.total, 1), one.answered, width=20)
            grid.add_row(plain(one.run), plain(one.agent), bar, f"{one.answered}/{one.total}", _score(one))
        if len(shown) < len(known):
            rest = f"{sum(one.answered for one in known)}/{sum(one.total for one in known)}"
            grid.add_row("", f"all {len(known)}", "", rest, f"{sum(one.passed for one in known)} passed")
        return grid if known else waiting

    with Live(console=console(stderr=True), get_renderable=picture, transient=True, redirect_stdout=False) as live:

        def listen(event: Event) -> None:
            if isinstance(event, Message):
                live.console.print(plain(event.text), soft_wrap=True)
            else:
                latest[event.run, event.agent] = event

        yield listen


def _score(progress: Progress) -> str:
    return f"{progress.passed} {'passed' if progress.measures == 'quality' else 'valid'}"


def _interest(one: Progress) -> tuple[bool, bool]:
    """Agents at work first, then those that wait, then those that are done."""
    return one.answered == one.total, one.answered == 0
