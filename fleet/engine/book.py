"""One run in its folder: its journals and sittings, and the result that follows from them."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from fleet.engine.locks import hold
from fleet.engine.sitting import Sitting
from fleet.errors import InputError
from fleet.files import write_atomic
from fleet.modalities import load_suite, modality_for
from fleet.results.config import RunConfig
from fleet.results.journal import Journal, host_folder
from fleet.results.stored import CONFIG, load_config
from fleet.suite.model import Suite

MOST_ROWS = 2_000_000


def new_identity() -> dict[str, str]:
    """A new run's `run_id` and `timestamp`."""
    now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return {"run_id": secrets.token_hex(8), "timestamp": now}


def write_config(folder: Path, config: RunConfig) -> None:
    write_atomic(folder / CONFIG, config.model_dump_json(indent=2) + "\n")


def frozen_suite(folder: Path, config: RunConfig) -> Suite[Any]:
    suite = load_suite(folder / "suite" / config.suite, config.schema_version)
    if suite.sha256 != config.suite_sha256:
        raise InputError(f"The frozen suite in {folder} has been changed. Restore it, or start a new run.")
    return suite


class Book:
    def __init__(self, folder: Path, config: RunConfig, suite: Suite[Any], scratch: Path) -> None:
        self.folder = folder
        self.config = config
        if config.settings.cases is not None:
            suite = replace(suite, cases=[case for case in suite.cases if case.id in config.settings.cases])
        self.suite = suite
        self._scratch = scratch
        hosts = dict.fromkeys(agent.host for agent in config.agents)
        self.journals = {host: Journal(host_folder(folder, host)) for host in hosts}
        self.began_with_replies = False
        self.places = range(len(suite.cases) * config.settings.repeats)
        self.sittings = self.sit()

    def sit(self) -> list[Sitting]:
        kind, settings = modality_for(self.suite), self.config.settings
        sittings = [
            Sitting(a, kind(self.suite, a.profile, settings, self._scratch), self.journals[a.host], self.folder)
            for a in self.config.agents
        ]
        for sitting in sittings:
            sitting.places = self.places
        return sittings

    def deal(self, able: Sequence[Sitting]) -> None:
        """Share a sharded suite out: an attempt stays with whoever answered it, and the rest go round `able`."""
        if not self.config.settings.shard:
            return
        hands: dict[Sitting, list[int]] = {sitting: [] for sitting in self.sittings}
        turn = 0
        for place in self.places:
            holder = self._answerer(place, any_reply=not able)
            if holder is None:
                takers = able or self.sittings
                holder, turn = takers[turn % len(takers)], turn + 1
            hands[holder].append(place)
        for sitting, places in hands.items():
            sitting.places = places

    def _answerer(self, place: int, any_reply: bool) -> Sitting | None:
        """A lost host's answer may be collected after another host has answered in its place. The later one stands."""
        graded = [sitting for sitting in self.sittings if place in sitting.spool]
        holders = graded or [s for s in self.sittings if s.journal.is_settled(s.key(place, 0)) and s.is_answered(place)]
        if not holders and any_reply:
            holders = [s for s in self.sittings if s.journal.get(s.key(place, 0))]
        if len(holders) > 1:
            holders.sort(key=lambda s: getattr(s.journal.get(s.key(place, 0)), "started", None) or 0, reverse=True)
        return holders[0] if holders else None

    def reopen_errors(self) -> None:
        """Have the replies asked again that led to error rows although they looked sound."""
        self.deal(())
        for sitting in self.sittings:
            if keys := dict.fromkeys(key for place in sitting.places for key in sitting.doubted(place)):
                sitting.journal.void(keys)
        self.sittings = self.sit()  # A modality may remember what it made of the voided replies.

    def grade_journals(self) -> None:
        """Grade what the journals already hold."""
        self.began_with_replies = True
        self.deal(())
        for sitting in self.sittings:
            sitting.settle(sitting.places)

    def close(self) -> None:
        for journal in self.journals.values():
            journal.close()


@contextmanager
def open_book(folder: Path, scratch: Path) -> Iterator[Book]:
    """A stored run, which no other controller can open meanwhile."""
    with hold(folder):
        config = load_config(folder)
        book = Book(folder, config, frozen_suite(folder, config), scratch)
        try:
            yield book
        finally:
            book.close()
