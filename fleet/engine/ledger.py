"""Which hosts may still hold something of a run, and fetching and removing it once the run's controller is dead."""

import shutil
import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain
from pathlib import Path

from fleet.engine.book import Book, open_book
from fleet.engine.closing import seal, write_results
from fleet.engine.locks import hold
from fleet.engine.site import Site
from fleet.engine.threads import each
from fleet.errors import HostLost, InputError
from fleet.files import state_dir, write_atomic
from fleet.hosts.runner_client import RunnerClient, StoppedEarly
from fleet.hosts.session_folder import remove_dead_sessions
from fleet.record import Record
from fleet.results.cleanup import Cleanup, HostCleanup
from fleet.results.journal import NOTE, Journal, host_folder
from fleet.results.stored import CONFIG
from fleet.sandbox.machine import Machine

_ENTRY = "entry.json"


class _Entry(Record):
    folder: str | None
    """The run folder. Until there is one no case has been sent, so there is nothing worth collecting."""
    hosts: dict[str, int | None]
    sandboxes: frozenset[int] = frozenset()
    """Those that may be dirty, or still leased."""


class Claim:
    """A run's entry in the ledger. Its lock tells others that the run's controller lives."""

    def __init__(self, place: Path) -> None:
        self._place = place
        path = place / _ENTRY
        self.entry = _Entry.model_validate_json(path.read_bytes()) if path.exists() else _Entry(folder=None, hosts={})
        self._inherited = set(self.entry.hosts)
        self.abandoned = self.entry.sandboxes
        """The sandboxes that an earlier controller left, and that nobody has looked into since."""

    def expect(self, site: Site, folder: Path | None = None) -> None:
        """The run is about to use the site's machines, and to change what is in `folder`."""
        hosts, sandboxes = {**self.entry.hosts, **traceable(site)}, self.entry.sandboxes.union(site.sandboxes)
        self._save(_Entry(folder=str(folder.absolute()) if folder else None, hosts=hosts, sandboxes=sandboxes))

    def settle(self, reports: Sequence[HostCleanup], held: Collection[int], untidy: Collection[int] = ()) -> None:
        """Keep what was not found clean, and what an earlier controller left unaccounted for.

        `held` are the session's sandboxes, and `untidy` those of them that it leaves dirty or leased.
        """
        found = {report.host: report.clean for report in reports}
        hosts = {h: vmid for h, vmid in self.entry.hosts.items() if not found.get(h, h not in self._inherited)}
        sandboxes = self.entry.sandboxes.difference(held).union(untidy, self.abandoned)
        self._save(_Entry(folder=self.entry.folder if hosts or sandboxes else None, hosts=hosts, sandboxes=sandboxes))

    def _save(self, entry: _Entry) -> None:
        write_atomic(self._place / _ENTRY, entry.model_dump_json())
        self.entry = entry


@contextmanager
def claim(run_id: str) -> Iterator[Claim]:
    place = state_dir() / "runs" / run_id
    place.mkdir(parents=True, exist_ok=True)
    with hold(place):
        held = Claim(place)
        try:
            yield held
        finally:
            if not (held.entry.folder or held.entry.hosts or held.entry.sandboxes):
                shutil.rmtree(place, ignore_errors=True)


def traceable(site: Site) -> dict[str, int | None]:
    """The hosts on which a run may leave something. A sandbox's next reset removes all."""
    return {name: site.hosts[name].vmid for name in site.shells if not site.hosts[name].is_sandbox}


def is_claimed(run_id: str) -> bool:
    """Whether a controller is at work on the run, or has left something of it behind."""
    return (state_dir() / "runs" / run_id / _ENTRY).exists()


def salvage(runner: RunnerClient, journal: Journal | None, stop: threading.Event) -> None:
    """Collect every batch in a runner's folder. One that is still at work is followed, unless `stop` is set."""
    for batch in runner.handshake()["batches"]:
        with suppress(StoppedEarly):
            for reply in chain.from_iterable(runner.collect(batch, stop, journal.artifacts if journal else None)):
                # Only attempts' keys hold a bar. A host cannot write the controller's notes.
                if journal and "|" in reply.key and not reply.key.startswith(NOTE):
                    journal.append(reply)


def recover_sandboxes(site: Site, left: Claim, book: Book | None, stop: threading.Event) -> None:
    """Collect what a run left in the site's sandboxes, and take over the duty to reset them."""

    def collect(machine: Machine) -> None:
        # What is in a sandbox can speak only for the agent that had it last.
        lent = [(at, journal) for journal in journals for at in journal.notes(f"lent|{machine.name}")]
        if book and lent:
            with suppress(HostLost):
                salvage(RunnerClient(machine, book.config.run_id), max(lent, key=lambda loan: loan[0])[1], stop)

    # A trial is steered by its controller, so one that was cut short has nothing to give.
    journals = list(book.journals.values()) if book and book.config.modality != "task" else []
    if left.abandoned.intersection(site.sandboxes):
        each(collect, site.as_found, site.stop)
        site.owes_resets = True
        left.abandoned -= set(site.sandboxes)


def reap(site: Site) -> None:
    """Collect and clean up after dead controllers, on the hosts that this session reaches."""
    remove_dead_sessions()
    for place in sorted((state_dir() / "runs").glob(f"*/{_ENTRY}")):
        # Its controller lives, or its folder is damaged or full. Either way what is on the hosts must stay.
        with suppress(InputError, OSError), claim(place.parent.name) as left:
            entry = left.entry
            hosts = [h for h, vmid in entry.hosts.items() if h in site.shells and site.hosts[h].vmid == vmid]
            boxes = entry.sandboxes.intersection(site.sandboxes)
            if hosts or boxes or not (entry.hosts or entry.sandboxes):
                _reap_run(site, place.parent.name, left, hosts, boxes)


def _reap_run(site: Site, run_id: str, left: Claim, hosts: list[str], boxes: Collection[int]) -> None:
    now = threading.Event()
    now.set()
    folder = Path(left.entry.folder) if left.entry.folder else None
    with ExitStack() as stack:
        book = None
        if folder and (folder / CONFIG).is_file():
            book = stack.enter_context(open_book(folder, site.ansible.scratch))
        elif folder:  # It was moved or removed. A journal is never destroyed unread, even so.
            folder = state_dir() / "salvaged" / run_id

        def collect(host: str) -> None:
            journal = book.journals.get(host) if book else Journal(host_folder(folder, host)) if folder else None
            try:
                salvage(site.runner(run_id, host), journal, now)
            except HostLost as error:
                site.lose(host, str(error))
            else:
                reports.append(site.runner(run_id, host).clean())
            finally:
                if journal and not book:
                    journal.close()

        reports: list[HostCleanup] = []
        each(collect, hosts, site.stop)
        recover_sandboxes(site, left, book, now)
        if hosts and not (reports or boxes):
            return
        if book:
            write_results(book)
            seal(book, Cleanup(hosts=tuple(reports)))
    left.settle(reports, boxes)
    if places := [*(report.host for report in reports), *(f"sandbox {vmid}" for vmid in boxes)]:
        kept = f" What it had obtained is in {folder}." if folder else ""
        site.say(f"Cleaned up after an earlier run on {', '.join(sorted(places))}.{kept}")
