"""Grading one attempt from its journal, and finding what must be asked again when that fails."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from agent_runner.protocol import LIMITS, row_kind
from fleet.core import Attempt, Modality
from fleet.files import write_atomic
from fleet.results.journal import Journal, is_outage
from fleet.results.rows import RowError
from fleet.wire.evidence import Ungraded
from fleet.wire.jobs import digest
from fleet.wire.reply import Reply
from fleet.wire.requests import CodeRequest, HttpRequest

Question = HttpRequest | CodeRequest
"""A request that grading makes, such as a judge's."""


def setup_key(agent: str, part: int | str) -> str:
    return f"{agent}|setup|{part}"


def is_download(question: Question) -> bool:
    return isinstance(question, HttpRequest) and question.json is None and question.form is None


def is_for_agent(request: Question) -> bool:
    """Whether it goes to the agent's own model, rather than to a grader, a sandbox or an address from a reply."""
    return isinstance(request, HttpRequest) and request.model is None and not is_download(request)


class Unanswered(Ungraded):
    """A request has no final reply yet. `questions` are those of grading's own requests that are open, by key."""

    def __init__(self, replies: Sequence[Reply | None], questions: dict[str, Question]) -> None:
        fault = next((reply.fault for reply in replies if reply and is_outage(reply)), None)
        super().__init__(fault.kind if fault else "not_run", fault.message if fault else "")
        self.questions = questions


class JournalEvidence:
    """The `Evidence` for one attempt, read from its host's journal."""

    def __init__(
        self,
        attempt: Attempt,
        keys: Sequence[str],
        setup_keys: Sequence[str],
        journal: Journal,
        folder: Path,
        at_hand: Mapping[str, Reply],
    ) -> None:
        """`at_hand` has replies that were journalled a moment ago, which saves reading them back."""
        self.attempt = attempt
        self.keys = keys
        self.setup_keys = setup_keys
        self.folder = folder
        self.last_asked: list[str] = []
        self._journal = journal
        self._found = [at_hand.get(key) or journal.get(key) for key in keys]
        self.replies = [reply for reply in self._found if reply]
        self.is_valid = all(reply and not reply.fault for reply in self._found)

    @property
    def has_setup(self) -> bool:
        return all(map(self._journal.is_final, self.setup_keys))

    def require_replies(self) -> None:
        if not self.is_valid:
            _require_final(self._found, {})

    def setup_replies(self) -> Sequence[Reply]:
        return _require_final([self._journal.get(key) for key in self.setup_keys], {})

    def ask_setup(self, *requests: HttpRequest) -> Sequence[Reply]:
        return self._ask([setup_key(self.attempt.agent, digest(request)) for request in requests], requests)

    def ask(self, *requests: Question) -> Sequence[Reply]:
        replies = self._ask([self.attempt.key(digest(request)) for request in requests], requests)
        for request, reply in zip(requests, replies, strict=True):
            if reply.fault and isinstance(request, HttpRequest):  # A grader's limit is not the agent's failure.
                remedy = "If it does so again, grade with another model: fleet regrade --suite FILE"
                message = f"{request.model or 'the endpoint'} cannot grade this: {reply.fault.message}. {remedy}"
                raise Ungraded("grader", message)
        return replies

    def saved(self, reply: Reply) -> Path:
        path = self._journal.artifacts / reply.artifact.sha256 if reply.artifact else None
        if path is None or not path.is_file():
            raise Ungraded("evidence", "the saved reply is missing from the run folder", evidence_complete=False)
        return path

    def keep(self, content: bytes, suffix: str) -> str:
        path = self._journal.artifacts / (hashlib.sha256(content).hexdigest() + suffix)
        if not path.exists():
            write_atomic(path, content)
        return path.relative_to(self.folder).as_posix()

    def _ask(self, keys: list[str], requests: Sequence[Question]) -> list[Reply]:
        self.last_asked = keys
        questions = {key: one for key, one in zip(keys, requests, strict=True) if not self._journal.is_final(key)}
        return _require_final([self._journal.get(key) for key in keys], questions)


def _require_final(found: Sequence[Reply | None], questions: dict[str, Question]) -> list[Reply]:
    final = [reply for reply in found if reply and not is_outage(reply)]
    if len(final) < len(found):
        raise Unanswered(found, questions)
    return final


def grade_attempt(modality: Modality[Any], evidence: JournalEvidence) -> dict[str, Any]:
    """The fields of the attempt's row that state its verdict. Raises `Ungraded`."""
    evidence.require_replies()
    for reply in evidence.replies:
        if reply.fault and reply.fault.kind in LIMITS:
            error = RowError(kind=row_kind(reply.fault.kind), message=reply.fault.message)
            return {"status": "failed", "passed": False, "reward": 0.0, "error": error}
    grade = modality.grade(evidence.attempt.case, evidence)
    return {
        "status": "passed" if grade.passed else "failed",
        "passed": grade.passed,
        "reward": grade.reward,
        "response": grade.response,
        "checks": grade.checks,
        "error": grade.limit,
        **grade.fields,
    }


def keys_to_retry(modality: Modality[Any], evidence: JournalEvidence) -> Sequence[str]:
    """The keys of replies that look valid but cannot be graded, such as an unreadable judge's."""
    try:
        grade_attempt(modality, evidence)
    except Unanswered as why:
        if evidence.is_valid and not evidence.has_setup:  # Set-up is sent only ahead of an attempt's own requests.
            return evidence.keys
        # An address in a reply may have expired, and then only a new answer can bring a new one.
        return evidence.keys if why.kind == "rejected" and any(map(is_download, why.questions.values())) else ()
    except Ungraded as why:
        if why.kind == "check":  # The fault lies on the controller's side, so asking again cannot help.
            return ()
        if why.kind in ("judge", "grader"):
            return evidence.last_asked
        return [*(evidence.setup_keys if why.kind == "setup" else ()), *evidence.keys, *evidence.last_asked]
    return ()
