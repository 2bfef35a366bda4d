"""The ledger: for each run, the hosts and sandboxes that may still hold something of it.

A run's controller keeps its entry locked. The kernel drops that lock however the controller ends, so an entry that can
be locked belongs to a dead one.
"""

import logging
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from pydantic import ValidationError

from fleet.errors import InputError
from fleet.files import file_lock, state_dir, sync_to_disk, write_atomic
from fleet.record import Record
from fleet.results.cleanup import HostCleanup

log = logging.getLogger(__name__)

_ENTRY = "entry.json"


class LedgerEntry(Record):
    folder: str | None = None
    """The run folder. Until there is one no case has been sent, so there is nothing worth collecting."""
    hosts: dict[str, int | None]
    """Each host's VMID, by name."""
    sandboxes: frozenset[int] = frozenset()
    """Those that may be dirty, or still leased."""


class RunLock:
    """One run's entry, while this controller holds it."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / _ENTRY
        self.entry = LedgerEntry(hosts={})
        try:
            self.entry = LedgerEntry.model_validate_json(self._path.read_bytes())
        except FileNotFoundError:
            pass
        except ValidationError:  # `fleet resume` still finds what that run left, from its own configuration.
            log.warning("%s is damaged, so what its run left is not cleaned up", self._path)
        self._inherited_hosts = set(self.entry.hosts)
        self.abandoned_sandboxes = self.entry.sandboxes
        """Those that an earlier controller left, and that nobody has looked into since."""

    def record_use(self, hosts: Mapping[str, int | None], sandboxes: Collection[int], folder: Path | None) -> None:
        """Call this before the run uses these machines, or changes its `folder`."""
        where = str(folder.absolute()) if folder else None
        hosts = {**self.entry.hosts, **hosts}
        self._save(LedgerEntry(folder=where, hosts=hosts, sandboxes=self.entry.sandboxes.union(sandboxes)))
        if folder:
            sync_to_disk(self._path, self._path.parent, self._path.parent.parent)

    def record_cleanup(
        self, reports: Sequence[HostCleanup], sandboxes: Collection[int], dirty: Collection[int] = ()
    ) -> None:
        """Drop the hosts that were found clean or never used, and the session's `sandboxes` unless they are `dirty`."""
        clean = {report.host: report.clean for report in reports}
        hosts = {
            host: vmid
            for host, vmid in self.entry.hosts.items()
            if not clean.get(host, host not in self._inherited_hosts)
        }
        left = self.entry.sandboxes.difference(sandboxes).union(dirty, self.abandoned_sandboxes)
        self._save(LedgerEntry(folder=self.entry.folder if hosts or left else None, hosts=hosts, sandboxes=left))

    def _save(self, entry: LedgerEntry) -> None:
        write_atomic(self._path, entry.model_dump_json())
        self.entry = entry


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Keep other controllers off a run's folder, or off its entry in the ledger."""
    with ExitStack() as stack:
        try:
            stack.enter_context(file_lock(folder))
        except BlockingIOError:
            raise InputError(f"Another fleet is at work on {folder}. Wait for it, or stop it.") from None
        yield


@contextmanager
def lock_run(run_id: str) -> Iterator[RunLock]:
    """An entry that lists nothing is removed at the end."""
    folder = _ledger() / run_id
    folder.mkdir(parents=True, exist_ok=True)
    with exclusive(folder):
        lock = RunLock(folder)
        try:
            yield lock
        finally:
            if not (lock.entry.folder or lock.entry.hosts or lock.entry.sandboxes):
                shutil.rmtree(folder, ignore_errors=True)


def listed_runs() -> list[str]:
    """The ids of the runs that a controller is at work on, or has left something of."""
    return sorted(path.parent.name for path in _ledger().glob(f"*/{_ENTRY}"))


def _ledger() -> Path:
    return state_dir() / "runs"
