"""What fleet writes on a sandbox: its tags, two lines of its description, and a line in its snapshot's.

A rollback reverts tags but keeps the description, so the lease lives there. A clone inherits both, so the lines
name the VMID that they were written for.
"""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from urllib.parse import quote, unquote

SANDBOX, MADE, ADOPTED = "fleet-sandbox", "fleet-made", "fleet-adopted"
TAGS = frozenset({SANDBOX, MADE, ADOPTED})
TAKEN_STOPPED = "fleet took this snapshot with the container shut down."
"""A line of the clean snapshot's description. Snapshots without it are taken again, so its wording must not change."""

_SANDBOX_LINE = re.compile(r"^fleet-sandbox: vmid=([0-9]{1,9})(?: from=(\S+))?( unfinished)?[ \t\r]*$\n?", re.M)
_LEASE_LINE = re.compile(r"^fleet-lease: holder=(\S+) until=(\S+) id=([0-9a-f]{16})[ \t\r]*$\n?", re.M)


@dataclass(frozen=True, slots=True)
class LeaseRecord:
    """Who holds a sandbox's lease, and until when."""

    id: str
    holder: str
    until: float

    @property
    def expiry(self) -> str:
        return datetime.fromtimestamp(self.until, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


@dataclass(frozen=True, slots=True)
class SandboxNotes:
    """fleet's lines in a container's description, which Proxmox shows as its notes."""

    vmid: int | None = None
    source: str | None = None
    """The template that it was made from."""
    unfinished: bool = False
    """Set by the request that creates the container. Cleared once fleet has logged in and taken the snapshot."""
    lease: LeaseRecord | None = None


def read_notes(description: str) -> SandboxNotes:
    line = _SANDBOX_LINE.search(description)
    if not line:
        return SandboxNotes()
    return SandboxNotes(int(line[1]), unquote(line[2]) if line[2] else None, bool(line[3]), _read_lease(description))


def _read_lease(description: str) -> LeaseRecord | None:
    line = _LEASE_LINE.search(description)
    try:
        return LeaseRecord(line[3], unquote(line[1]), datetime.fromisoformat(line[2]).timestamp()) if line else None
    except ValueError:
        return None


def write_notes(description: str, notes: SandboxNotes) -> str:
    """The description with fleet's lines replaced, and the user's own text kept."""
    users_text = _LEASE_LINE.sub("", _SANDBOX_LINE.sub("", description)).strip("\n")
    source = f" from={_quoted(notes.source)}" if notes.source else ""
    parts = [users_text, f"fleet-sandbox: vmid={notes.vmid}{source}{' unfinished' if notes.unfinished else ''}"]
    if lease := notes.lease:
        parts.append(f"fleet-lease: holder={_quoted(lease.holder)} until={lease.expiry} id={lease.id}")
    return "\n\n".join(filter(None, parts))


def _quoted(text: str) -> str:
    return quote(text, safe="@:/")
