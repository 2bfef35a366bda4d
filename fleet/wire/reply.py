"""One line of a journal: the raw facts about one request."""

from typing import Any

from pydantic import Field

from fleet.record import Record


class Fault(Record):
    """Why a job gave no valid reply. `agent_runner.protocol` lists the kinds."""

    kind: str
    message: str


class Artifact(Record):
    """A saved body. Its file is named by its hash, in the host's `artifacts/`."""

    sha256: str = Field(pattern=r"^[0-9a-f]{64}$")
    bytes: int = Field(ge=0)


class Reply(Record):
    key: str = ""
    """Which request this answers."""
    id: str = ""
    """Unique to the line, so that collecting twice adds nothing."""
    started: float | None = None
    """Seconds since the epoch, by the clock of the machine that asked."""
    wall_s: float | None = None
    retries: int = 0
    fault: Fault | None = None

    status: int | None = None
    headers: dict[str, str] = Field(default_factory=dict)
    body: Any = None
    """Parsed JSON, with a stream folded into the unstreamed form; else the text."""
    artifact: Artifact | None = None
    ttft_s: float | None = None
    last_token_s: float | None = None
    reasoning_allowance: int = 0
    """Tokens that were added to the request's limit, for reasoning."""
    dropped: tuple[str, ...] = ()
    """Parameters that the server refused, and that were left out."""

    exit_code: int | None = None
    stdout: str | None = None
    stderr: str | None = None
    reached_end: bool | None = None
    """For code with a test: whether the test's last line ran."""
