"""`cleanup.json`: what was removed or reset, and whether a check found that it worked."""

from fleet.record import Record


class HostCleanup(Record):
    host: str
    clean: bool | None
    """Null when the host could not be asked."""
    removed: tuple[str, ...] = ()
    left: tuple[str, ...] = ()
    problem: str | None = None


class SandboxReset(Record):
    sandbox: str
    vmid: int | None
    method: str
    """`rollback`, `clone` or `bubblewrap`."""
    purpose: str
    started: float
    ended: float
    verified: bool
    """A marker planted before the reset was gone after it."""
    problem: str | None = None


class Cleanup(Record):
    hosts: tuple[HostCleanup, ...] = ()
    resets: tuple[SandboxReset, ...] = ()
