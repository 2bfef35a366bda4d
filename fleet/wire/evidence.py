"""What grading may look at: one attempt's replies, and answers to further questions."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

from fleet.wire.reply import Reply
from fleet.wire.requests import CodeRequest, HttpRequest


class Ungraded(Exception):
    """The attempt cannot be graded, through no fault of the agent. Its row is an error, and resume tries again."""

    def __init__(self, kind: str, message: str, **fields: Any) -> None:
        super().__init__(message)
        self.kind = kind
        self.message = message
        self.fields = fields
        """Further fields for the error row."""


class Evidence(Protocol):
    @property
    def replies(self) -> Sequence[Reply]:
        """One for each of the attempt's requests, in their order."""
        ...

    @property
    def folder(self) -> Path:
        """The run folder."""
        ...

    def setup_replies(self) -> Sequence[Reply]:
        """One for each of the modality's set-up requests. Raises `Ungraded` if any is missing or is an outage.

        A reply that ran into one of the model's limits is returned, with its `fault`.
        """
        ...

    def ask_setup(self, *requests: HttpRequest) -> Sequence[Reply]:
        """Like `ask`, for more set-up: the agent's own model is asked, once for all of its attempts."""
        ...

    def ask(self, *requests: HttpRequest | CodeRequest) -> Sequence[Reply]:
        """Replies to further requests, such as a judge's or a sandbox's.

        If the journal lacks any, this raises a private exception: the run then makes the requests and grades the
        attempt again. Raises `Ungraded` for an outage. Code that failed or ran out of time is a valid reply.
        """
        ...

    def saved(self, reply: Reply) -> Path:
        """The file that holds the body of a reply to a request with `save`."""
        ...

    def keep(self, content: bytes, suffix: str) -> str:
        """Store a derived file among the host's artifacts, and give its path relative to the run folder."""
        ...
