"""What fleet writes on a sandbox: its tags, and two lines of its description.

A rollback reverts tags but keeps the description, so the lease lives there. A clone inherits both, so the lines
name the VMID that they were written for.
"""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from urllib.parse import quote, unquote

SANDBOX, MADE, ADOPTED = "fleet-sandbox", "fleet-made", "fleet-adopted"
TAGS = frozenset({SANDBOX, MADE, ADOPTED})

_SANDBOX_LINE = re.compile(r"^fleet-sandbox: vmid=([0-9]{1,9})(?: from=(\S+))?( unfinished)?[ \t\r]*$\n?", re.M)
_LEASE_LINE = re.compile(r"^fleet-lease: holder=(\S+) until=(\S+) id=([0-9a-f]{16})[ \t\r]*$\n?", re.M)


@dataclass(frozen=True, slots=True)
class Claim:
    id: str
    holder: str
    until: float

    @property
    def expiry(self) -> str:
        return datetime.fromtimestamp(self.until, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


@dataclass(frozen=True, slots=True)
class Notes:
    vmid: int | None = None
    source: str | None = None
    """The template that it was made from."""
    unfinished: bool = False
    """Written by the request that creates it, and removed once it has been logged in to and snapshotted."""
    claim: Claim | None = None


def read_notes(description: str) -> Notes:
    line = _SANDBOX_LINE.search(description)
    if not line:
        return Notes()
    return Notes(int(line[1]), unquote(line[2]) if line[2] else None, bool(line[3]), _read_claim(description))


def _read_claim(description: str) -> Claim | None:
    line = _LEASE_LINE.search(description)
    try:
        return Claim(line[3], unquote(line[1]), datetime.fromisoformat(line[2]).timestamp()) if line else None
    except ValueError:
        return None


def write_notes(description: str, notes: Notes) -> str:
    """The description with fleet's lines replaced, and the user's own text kept."""
    own = _LEASE_LINE.sub("", _SANDBOX_LINE.sub("", description)).strip("\n")
    source = f" from={_word(notes.source)}" if notes.source else ""
    parts = [own, f"fleet-sandbox: vmid={notes.vmid}{source}{' unfinished' if notes.unfinished else ''}"]
    if claim := notes.claim:
        parts.append(f"fleet-lease: holder={_word(claim.holder)} until={claim.expiry} id={claim.id}")
    return "\n\n".join(filter(None, parts))


def _word(text: str) -> str:
    return quote(text, safe="@:/")
